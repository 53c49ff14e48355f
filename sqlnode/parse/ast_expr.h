/* Syntax trees of expressions and types. See ast.h for the conventions. */
#pragma once

#include "common/base/arena.h"
#include "common/types/type.h"

struct ast_expr;
struct ast_query;

struct ast_exprs VEC_OF(struct ast_expr *);
struct ast_rows VEC_OF(struct ast_exprs);
struct ast_names VEC_OF(const char *);
struct ast_strings VEC_OF(struct slice);

struct ast_table_name {
    const char *database; /* NULL: the current one */
    const char *name;
};

struct ast_table_names VEC_OF(struct ast_table_name);

struct ast_column_name {
    const char *database;
    const char *table;
    const char *name; /* NULL in AST_STAR */
};

/* A type as written, with synonyms resolved and nothing checked: BOOL is TINYINT(1), FLOAT(30) is DOUBLE, VARBINARY and
 * BLOB have the character set "binary", NCHAR has "utf8mb3". A number too large for its field is UINT32_MAX.
 * In CAST, SIGNED and UNSIGNED are TYPE_BIGINT, and CHAR and BINARY are TYPE_VARCHAR. */
struct ast_type {
    enum type_id id;
    bool has_length; /* always, for TYPE_TEXT: TINYTEXT is 255, TEXT 65535, and so on */
    bool has_scale;  /* the n of TIME(n), DATETIME(n) and TIMESTAMP(n) is a scale */
    uint32_t length;
    uint32_t scale;
    bool is_length_in_characters; /* TEXT(n) or BLOB(n): the smallest of the family that holds n characters */
    bool is_unsigned;             /* ZEROFILL implies it */
    bool is_zerofill;
    bool has_binary_collation; /* CHAR(n) BINARY: the _bin collation of its character set */
    const char *charset;
    const char *collation;
    struct ast_strings members; /* of ENUM and SET, in UTF-8 */
};

enum ast_literal_kind {
    AST_LITERAL_NULL,
    AST_LITERAL_BOOL,    /* `number` is 0 or 1 */
    AST_LITERAL_INTEGER, /* `number`; a minus sign is an operator. Past 2^64 - 1 it is AST_LITERAL_DECIMAL */
    AST_LITERAL_DECIMAL, /* `bytes` is the text */
    AST_LITERAL_DOUBLE,  /* `real`, which is finite; `bytes` is the text */
    AST_LITERAL_STRING,  /* `bytes` under `collation`; they need not be valid in it */
    AST_LITERAL_HEX,     /* `bytes`, decoded. With an introducer, this and the next are AST_LITERAL_STRING */
    AST_LITERAL_BITS,
    AST_LITERAL_DATE, /* DATE 'bytes', unchecked; likewise the next two */
    AST_LITERAL_TIME,
    AST_LITERAL_TIMESTAMP,
};

struct ast_literal {
    enum ast_literal_kind kind;
    bool has_introducer;
    struct slice bytes;
    union {
        uint64_t number;
        double real;
        const struct collation *collation; /* the connection's, or the default of the introducer's character set */
    };
};

/* The negated forms (NOT IN, NOT LIKE, NOT BETWEEN, IS NOT NULL...) are AST_OP_NOT around the plain ones. */
enum ast_operator {
    AST_OP_OR, /* two or more arguments; likewise AND */
    AST_OP_AND,
    AST_OP_XOR,
    AST_OP_NOT,
    AST_OP_EQ,
    AST_OP_NULL_SAFE_EQ,
    AST_OP_NE,
    AST_OP_LT,
    AST_OP_LE,
    AST_OP_GT,
    AST_OP_GE,
    AST_OP_IS_NULL, /* also IS UNKNOWN */
    AST_OP_IS_TRUE,
    AST_OP_IS_FALSE,
    AST_OP_BETWEEN,   /* value, low, high */
    AST_OP_IN,        /* value, then the list */
    AST_OP_LIKE,      /* value, pattern, and the ESCAPE if there is one */
    AST_OP_REGEXP,    /* value, pattern */
    AST_OP_MEMBER_OF, /* value, array */
    AST_OP_BIT_OR,
    AST_OP_BIT_AND,
    AST_OP_BIT_XOR,
    AST_OP_BIT_NOT,
    AST_OP_SHIFT_LEFT,
    AST_OP_SHIFT_RIGHT,
    AST_OP_ADD,
    AST_OP_SUBTRACT,
    AST_OP_MULTIPLY,
    AST_OP_DIVIDE,
    AST_OP_INT_DIVIDE,
    AST_OP_MODULO, /* also MOD(a, b) */
    AST_OP_NEGATE,
};

enum ast_unit {
    AST_UNIT_NONE,
    AST_UNIT_MICROSECOND,
    AST_UNIT_SECOND,
    AST_UNIT_MINUTE,
    AST_UNIT_HOUR,
    AST_UNIT_DAY,
    AST_UNIT_WEEK,
    AST_UNIT_MONTH,
    AST_UNIT_QUARTER,
    AST_UNIT_YEAR,
    AST_UNIT_SECOND_MICROSECOND,
    AST_UNIT_MINUTE_MICROSECOND,
    AST_UNIT_MINUTE_SECOND,
    AST_UNIT_HOUR_MICROSECOND,
    AST_UNIT_HOUR_SECOND,
    AST_UNIT_HOUR_MINUTE,
    AST_UNIT_DAY_MICROSECOND,
    AST_UNIT_DAY_SECOND,
    AST_UNIT_DAY_MINUTE,
    AST_UNIT_DAY_HOUR,
    AST_UNIT_YEAR_MONTH,
};

struct ast_order {
    struct ast_expr *expr;
    bool is_descending;
};

struct ast_orders VEC_OF(struct ast_order);

enum ast_frame_kind { AST_FRAME_NONE, AST_FRAME_ROWS, AST_FRAME_RANGE };

enum ast_bound_kind {
    AST_BOUND_UNBOUNDED_PRECEDING,
    AST_BOUND_PRECEDING,
    AST_BOUND_CURRENT_ROW,
    AST_BOUND_FOLLOWING,
    AST_BOUND_UNBOUNDED_FOLLOWING,
};

struct ast_bound {
    enum ast_bound_kind kind;
    struct ast_expr *offset;
    enum ast_unit unit; /* of INTERVAL offset unit */
};

struct ast_window {
    const char *name; /* in a WINDOW clause */
    const char *base; /* OVER base, or (base ...) */
    struct ast_exprs partition_by;
    struct ast_orders order_by;
    enum ast_frame_kind frame;
    struct ast_bound start;
    struct ast_bound end; /* CURRENT ROW where only a start is written */
};

/* ERROR, DEFAULT `value`, or with neither NULL. */
struct ast_json_fallback {
    bool is_error;
    struct ast_expr *value;
};

/* What JSON_VALUE, or a column of JSON_TABLE, makes of what its path finds. */
struct ast_json_result {
    struct ast_type *type; /* NULL without RETURNING */
    struct ast_json_fallback on_empty;
    struct ast_json_fallback on_error;
};

/* Any function: scalar, aggregate or window. Neither its name nor its arguments are checked.
 * Functions with a syntax of their own come in these plain forms:
 *   COUNT(*)                                    COUNT()
 *   a + INTERVAL n u, ADDDATE(a, INTERVAL n u)  DATE_ADD(a, n) with `unit`; likewise DATE_SUB
 *   ADDDATE(a, n), TIMESTAMPADD(u, n, a)        DATE_ADD(a, n) with `unit`; likewise SUBDATE
 *   TIMESTAMPDIFF(u, a, b), EXTRACT(u FROM a)   TIMESTAMPDIFF(a, b), EXTRACT(a), with `unit`
 *   TRIM([BOTH | LEADING | TRAILING] r FROM s)  TRIM(s, r), TRIM_LEADING(s, r), TRIM_TRAILING(s, r); r is ' ' if left
 * out SUBSTRING(s FROM a FOR b), POSITION(a IN b) SUBSTRING(s, a, b), LOCATE(a, b) CHAR(a, b USING c) AST_CONVERT
 * around CHAR(a, b) GET_FORMAT(DATE, s)                         GET_FORMAT('DATE', s) c->p, c->>p JSON_EXTRACT(c, p),
 * with JSON_UNQUOTE around it a || b under PIPES_AS_CONCAT                CONCAT(a, b) a SOUNDS LIKE b SOUNDEX(a) =
 * SOUNDEX(b) CURRENT_TIMESTAMP, LOCALTIME[STAMP]         NOW(), with the precision if there is one CURRENT_DATE,
 * CURRENT_TIME, SCHEMA()        CURDATE(), CURTIME(), DATABASE() NEXT VALUE FOR s NEXTVAL(s), where s is an AST_COLUMN
 * whose `table` is the database */
struct ast_call {
    const char *name; /* in upper case */
    enum ast_unit unit;
    bool is_distinct;
    struct ast_window *over;
    struct ast_orders order_by;   /* of GROUP_CONCAT */
    struct ast_expr *separator;   /* likewise: a string literal, or NULL */
    struct ast_json_result *json; /* of JSON_VALUE */
};

enum ast_scope {
    AST_SCOPE_DEFAULT,
    AST_SCOPE_SESSION,
    AST_SCOPE_GLOBAL, /* also PERSIST */
};

enum ast_expr_kind {
    AST_LITERAL,         /* `literal` */
    AST_PARAMETER,       /* `parameter`, from 0 in the order of the text */
    AST_COLUMN,          /* `column` */
    AST_STAR,            /* `column`; only as a whole select item */
    AST_DEFAULT,         /* DEFAULT(c), with the AST_COLUMN as argument; with none, the keyword as a whole value */
    AST_INSERTED_VALUE,  /* VALUES(c), with the AST_COLUMN as argument */
    AST_USER_VARIABLE,   /* `variable.name`, as written */
    AST_ASSIGN_VARIABLE, /* @`variable.name` := argument */
    AST_SYSTEM_VARIABLE, /* `variable` */
    AST_OPERATOR,        /* `op` */
    AST_CALL,            /* `call` */
    AST_CASE,            /* arguments: the operand if `has_operand`, WHEN and THEN in pairs, ELSE if `has_else` */
    AST_CAST,            /* `type`; also CONVERT(a, type) and BINARY a */
    AST_CONVERT,         /* CONVERT(argument USING `name`) */
    AST_COLLATE,         /* argument COLLATE `name` */
    AST_ROW,             /* (a, b) or ROW(a, b) */
    AST_SUBQUERY,        /* `subquery.query` */
    AST_EXISTS,          /* likewise */
    AST_ANY,             /* argument `subquery.op` ANY (`subquery.query`); IN (query) is = ANY */
    AST_ALL,             /* likewise */
};

/* Parentheses and a unary plus leave no node. */
struct ast_expr {
    enum ast_expr_kind kind;
    uint32_t depth;    /* of the tree from here down, subqueries included */
    struct slice text; /* its source, without parentheses around it */
    struct ast_exprs args;
    union {
        struct ast_literal literal;
        size_t parameter;
        struct ast_column_name column;
        struct {
            const char *name;
            enum ast_scope scope;
        } variable;
        enum ast_operator op;
        struct ast_call *call;
        struct {
            bool has_operand;
            bool has_else;
        };
        struct ast_type *type;
        const char *name;
        struct {
            struct ast_query *query;
            enum ast_operator op;
        } subquery;
    };
};
