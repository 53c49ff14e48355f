/* The databases and tables of one schema version. A schema never changes, so all loops share it, and what it holds
 * lives as long as a reference to it. Nothing here yields.
 *
 * Names keep the case in which they were given, and match in any case. Stored expressions are SQL text, to be parsed
 * as utf8mb4 under the default sql_mode. The numbers of these enums are stored in the catalog. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/types/value.h"

#define NAME_CHARS_MAX 64
#define TABLE_COLUMNS_MAX 1017
#define TABLE_INDEXES_MAX 64
#define TABLE_PARTITIONS_MAX 8192
#define INDEX_PARTS_MAX 16
#define INDEX_KEY_BYTES_MAX 3072
#define SHARD_BITS_MAX 15

#define INFORMATION_SCHEMA "information_schema"
#define ROW_ID_NAME "_tidb_rowid"
#define ROW_ID_COLUMN_ID 0
#define PRIMARY_KEY_NAME "PRIMARY"

/* How far a schema change has brought a part of a table (Rae et al., "Online, Asynchronous Schema Change in F1").
 * Queries use only what is public; table/writer.h keeps up the rest. */
enum element_state {
    STATE_PUBLIC = 0,
    STATE_WRITE_ONLY = 1,
    STATE_DELETE_ONLY = 2,
};

enum default_kind {
    DEFAULT_NONE = 0, /* NULL if the column is nullable; otherwise it has no default */
    DEFAULT_CONSTANT = 1,
    DEFAULT_NOW = 2,
    DEFAULT_EXPRESSION = 3,
    DEFAULT_SEQUENCE = 4,
};

enum column_visibility {
    COLUMN_VISIBLE = 0,
    COLUMN_INVISIBLE = 1,  /* `*` leaves it out, and so does an INSERT that lists no columns */
    COLUMN_INDEX_PART = 2, /* generated for an index on an expression; no name reaches it, and it follows the others */
};

struct table_name {
    const char *database;
    const char *name;
};

struct column {
    const char *name;
    const char *comment;
    uint32_t id; /* names it in stored rows; never reused within the table */
    enum element_state state;
    enum column_visibility visibility;
    struct type type;

    enum default_kind default_kind;
    struct value default_value;
    const char *default_expression;
    struct table_name default_sequence;
    struct value absent_value; /* what a row holds that was written before the column was added */
    bool is_now_on_update;

    /* Of a generated column, or NULL. Virtual ones are stored too, so readers need not tell them from any other. */
    const char *generation_expression;
    bool is_declared_stored;

    /* While a schema change runs. */
    uint32_t source_column_id;    /* not 0: this column will replace that one, and holds its values in a new type */
    const char *source_time_zone; /* in which every writer converts them, to or from TIMESTAMP; otherwise NULL */
    bool refuses_null;            /* it is about to become NOT NULL */
};

struct index_part {
    size_t column;         /* a position in the table's columns */
    uint32_t prefix_chars; /* 0: the whole value */
    bool is_descending;    /* only shown: keys always ascend, and are scanned in either direction */
};

struct index {
    const char *name;
    const char *comment;
    uint32_t id; /* never reused within the table */
    enum element_state state;
    const struct index_part *parts;
    size_t part_count;
    bool is_primary;
    bool is_unique;
    bool is_clustered; /* its keys are those of the rows */
    bool is_invisible; /* kept up and enforced, but not for the planner */
    bool is_implicit;  /* made for a foreign key, and dropped when another index can serve that */
    uint8_t shard_bits;
};

struct check_constraint {
    const char *name;
    const char *expression;
    enum element_state state;
    bool is_enforced;
};

enum reference_action {
    REFERENCE_NO_ACTION = 0,
    REFERENCE_RESTRICT = 1,
    REFERENCE_CASCADE = 2,
    REFERENCE_SET_NULL = 3,
};

/* The parent goes by name, since it need not exist while foreign_key_checks is off. */
struct foreign_key {
    const char *name;
    enum element_state state;
    size_t column_count;
    const size_t *columns; /* positions */
    struct table_name parent;
    const char *const *parent_columns;
    enum reference_action on_delete;
    enum reference_action on_update;
};

enum partition_method {
    PARTITION_NONE = 0,
    PARTITION_RANGE = 1,
    PARTITION_LIST = 2,
    PARTITION_HASH = 3,
    PARTITION_KEY = 4,
};

struct partition_value {
    struct value value;
    bool is_max; /* MAXVALUE */
};

struct partition {
    const char *name; /* NULL in a table without partitions */
    const char *comment;
    uint64_t id; /* the table id in its keys; in `next_partitioning`, 0 for one that may get no rows */
    /* Tuples of `partitioning.width` values, one after another: the bound of a range, or the members of a list. */
    const struct partition_value *values;
    size_t value_count;
    bool is_default; /* of a list */
};

/* Where rows are kept. A table without partitions has exactly one, so readers always loop over these. */
struct partitioning {
    enum partition_method method;
    const char *expression; /* NULL for KEY, RANGE COLUMNS and LIST COLUMNS */
    const size_t *columns;  /* the positions of those columns, or of the ones that the expression reads */
    size_t column_count;
    size_t width; /* 1 with an expression, else `column_count` */
    const struct partition *partitions;
    size_t partition_count;
};

/* Names a counter in pd; see autoid/autoid.h. */
struct counter {
    uint64_t id; /* 0: none */
    uint64_t generation;
};

enum auto_id_kind {
    AUTO_ID_NONE = 0,
    AUTO_ID_INCREMENT = 1,
    AUTO_ID_RANDOM = 2,
};

struct auto_id {
    enum auto_id_kind kind;
    size_t column;
    struct counter counter;
    uint8_t shard_bits; /* these two for AUTO_RANDOM */
    uint8_t range_bits;
};

struct view {
    const char *select; /* with `*` expanded; unqualified tables are in `default_database` */
    const char *default_database;
    const char *algorithm;
    const char *definer_user;
    const char *definer_host;
    const char *security;
    const char *client_charset;
    const char *connection_collation;
    const char *check_option; /* LOCAL, CASCADED or NULL; only shown, since nothing is written through a view */
    bool has_column_list;
};

struct sequence {
    int64_t start;
    int64_t increment;
    int64_t min;
    int64_t max;
    int64_t next_at_zero; /* the first value under this definition */
    uint64_t first_unit;  /* the counter's number for it */
    uint64_t overshoot;   /* how far past its end an earlier definition with this counter reaches */
    uint64_t cache;
    bool cycles;
    struct counter counter;
};

enum table_kind {
    TABLE_STORED = 0,
    TABLE_VIEW = 1, /* its columns have the names and types of the day it was made */
    TABLE_SEQUENCE = 2,
    TABLE_VIRTUAL = 3,
};

struct context;

/* Takes the rows of a virtual table, one value for each column, borrowed for the call. */
struct row_consumer {
    int (*row)(struct row_consumer *consumer, const struct value *values, struct error *err);

    /* Both are optional, and only save work. */
    const bool *wanted; /* for each column: whether the query reads it */
    /* False if the query refuses every row that has these values in the columns whose bits are in `known`. */
    bool (*admits)(struct row_consumer *consumer, const struct value *values, uint64_t known);
};

struct table {
    uint64_t id; /* stays through RENAME and TRUNCATE; keys use the ids of partitions */
    const char *database;
    const char *name;
    const char *comment;
    enum table_kind kind;
    const struct collation *collation;
    uint64_t schema_version; /* in which it last changed */
    uint64_t created_unix_s;
    /* Not 0 for a private table: the lease of the one session that sees it, and with which it ends. */
    uint64_t owner;
    bool is_staged;          /* private and found only by id, while CREATE TABLE ... SELECT fills it */
    bool has_inherited_rows; /* from a query or an exchange, so it has not simply begun empty */

    /* A row is an array of `column_count` values. The public columns come first, in the user's order, then those of a
     * running schema change, and last the hidden row id, if the table has one. */
    const struct column *columns;
    size_t column_count;
    size_t public_column_count;
    bool has_row_id;

    /* A clustered primary key is among these. Skip any that is not public. */
    const struct index *indexes;
    size_t index_count;
    /* The key of the rows: the clustered primary key, or else a nameless clustered index on the row id. */
    const struct index *handle;

    const struct check_constraint *checks;
    size_t check_count;
    const struct foreign_key *foreign_keys;
    size_t foreign_key_count;

    struct partitioning partitioning;
    /* While rows move between partitions: the layout that writers keep up as well. Otherwise it has no partitions. */
    struct partitioning next_partitioning;
    enum element_state next_partitioning_state;

    struct auto_id auto_id;
    uint64_t auto_id_cache; /* 0 for the default */
    struct counter row_id_counter;
    uint8_t row_id_shard_bits;
    uint8_t row_id_shard_bits_max; /* the most that it ever had */
    uint8_t pre_split_bits;

    uint32_t last_column_id;
    uint32_t last_index_id;
    uint64_t job_id; /* of the schema change that is at work on it, or 0 */

    struct view view;
    struct sequence sequence;
    /* Of a virtual table. May yield. */
    int (*produce_rows)(struct context *context, const struct table *table, struct row_consumer *consumer,
                        struct error *err);
};

struct database {
    uint64_t id;
    const char *name;
    const struct collation *collation;
    bool is_virtual;
};

struct schema;

struct database_list VEC_OF(const struct database *);
struct table_list VEC_OF(const struct table *);

/* Any thread may take and release references. schema_release() accepts NULL. */
const struct schema *schema_retain(const struct schema *schema);
void schema_release(const struct schema *schema);

uint64_t schema_version(const struct schema *schema);

/* Each gives NULL if there is none. */
const struct database *schema_find_database(const struct schema *schema, const char *name);
const struct table *schema_find_table(const struct schema *schema, const char *database, const char *name);
const struct table *schema_find_table_by_id(const struct schema *schema, uint64_t id);
/* Among the temporary tables of `owner`, or if that is 0 among the tables that all sessions see. */
const struct table *schema_find_owned_table(const struct schema *schema, uint64_t owner, const char *database,
                                            const char *name);

/* As schema_find_table(), but NULL comes with ERR_NO_SUCH_TABLE, or with ERR_NO_DB if `database` is NULL. */
MUST_CHECK const struct table *schema_require_table(const struct schema *schema, const char *database, const char *name,
                                                    struct error *err);

/* In order of name. */
struct database_list schema_databases(const struct schema *schema, struct arena *arena);
struct table_list schema_tables(const struct schema *schema, const char *database, struct arena *arena);
/* Those of `owner`, or if that is 0 of all owners, one after another. schema_tables() has none of them. */
struct table_list schema_private_tables(const struct schema *schema, uint64_t owner, struct arena *arena);
/* The tables that have a foreign key to this one's name. */
struct table_list schema_child_tables(const struct schema *schema, const struct table *parent, struct arena *arena);

int name_compare(const char *a, const char *b);

static inline bool name_equal(const char *a, const char *b)
{
    return name_compare(a, b) == 0;
}

/* As LIKE, with a backslash for the escape. */
bool name_matches(const char *pattern, const char *name);

/* Each gives NULL if there is none, and finds only what is public. The row id counts as a column. */
const struct column *table_find_column(const struct table *table, const char *name);
const struct index *table_find_index(const struct table *table, const char *name);
const struct index *table_primary_key(const struct table *table);
const struct partition *table_find_partition(const struct table *table, const char *name);

/* The public columns that users have defined, which come first. */
size_t table_named_column_count(const struct table *table);

/* In any state. */
const struct column *table_find_column_by_id(const struct table *table, uint32_t id);
const struct index *table_find_index_by_id(const struct table *table, uint32_t id);

struct id_list VEC_OF(uint64_t);

/* Of all the partitions that may hold the table's rows, in either layout. */
struct id_list table_partition_ids(const struct table *table, struct arena *arena);

/* A public index whose first parts are these whole columns, or NULL. One that makes them unique is preferred. */
const struct index *table_index_led_by(const struct table *table, const size_t *columns, size_t count);

bool table_enforces_check(const struct table *table, const char *expression);
bool partitioning_has_column(const struct partitioning *partitioning, size_t column);
bool index_has_column(const struct index *index, size_t column);
bool index_has_whole_column(const struct index *index, size_t column);

static inline size_t column_position(const struct table *table, const struct column *column)
{
    return (size_t)(column - table->columns);
}

/* The `Key` of SHOW COLUMNS, which result sets carry as flags. */
enum column_key { COLUMN_KEY_NONE, COLUMN_KEY_MULTIPLE, COLUMN_KEY_UNIQUE, COLUMN_KEY_PRIMARY };

enum column_key table_column_key(const struct table *table, size_t column);
