/* What this program offers: character sets, collations, its one engine, and ways to log in. */
#include "sqlnode/inspect/system_table.h"

static const struct column character_sets_columns[] = {
    NAME_COLUMN("CHARACTER_SET_NAME"),
    NAME_COLUMN("DEFAULT_COLLATE_NAME"),
    VARCHAR_COLUMN("DESCRIPTION", 2048),
    UNSIGNED_COLUMN("MAXLEN"),
};

static int produce_charsets(struct inquiry *inquiry)
{
    for (const struct charset *charset = charsets; charset < charsets + CHARSET_COUNT; charset++) {
        if (INQUIRY_EMIT(inquiry, text_value(charset->name), text_value(charset->default_collation->name),
                         text_value(charset->description), value_of_uint(charset->character_bytes_max)) < 0)
            return -1;
    }
    return 0;
}

static const struct column collations_columns[] = {
    NAME_COLUMN("COLLATION_NAME"), NAME_COLUMN("CHARACTER_SET_NAME"), UNSIGNED_COLUMN("ID"),
    NAME_COLUMN("IS_DEFAULT"),     NAME_COLUMN("IS_COMPILED"),        UNSIGNED_COLUMN("SORTLEN"),
    NAME_COLUMN("PAD_ATTRIBUTE"),
};

static int produce_collations(struct inquiry *inquiry)
{
    for (const struct collation *collation = collations; collation < collations + COLLATION_COUNT; collation++) {
        if (INQUIRY_EMIT(inquiry, text_value(collation->name), text_value(collation->charset->name),
                         value_of_uint(collation->id),
                         text_value(collation == collation->charset->default_collation ? "Yes" : ""), text_value("Yes"),
                         value_of_uint(1), text_value(collation->pads_spaces ? "PAD SPACE" : "NO PAD")) < 0)
            return -1;
    }
    return 0;
}

static int produce_applicability(struct inquiry *inquiry)
{
    for (const struct collation *collation = collations; collation < collations + COLLATION_COUNT; collation++) {
        if (INQUIRY_EMIT(inquiry, text_value(collation->name), text_value(collation->charset->name)) < 0)
            return -1;
    }
    return 0;
}

static const struct column engines_columns[] = {
    NAME_COLUMN("ENGINE"),       NAME_COLUMN("SUPPORT"), NAME_COLUMN("COMMENT"),
    NAME_COLUMN("TRANSACTIONS"), NAME_COLUMN("XA"),      NAME_COLUMN("SAVEPOINTS"),
};

static int produce_engines(struct inquiry *inquiry)
{
    return INQUIRY_EMIT(inquiry, text_value("InnoDB"), text_value("DEFAULT"),
                        text_value("Shoal's replicated store, under the name that clients expect"), yes_or_no(true),
                        yes_or_no(false), yes_or_no(true));
}

static const struct column plugins_columns[] = {
    NAME_COLUMN("PLUGIN_NAME"),
    NAME_COLUMN("PLUGIN_VERSION"),
    NAME_COLUMN("PLUGIN_STATUS"),
    NAME_COLUMN("PLUGIN_TYPE"),
    NAME_COLUMN("PLUGIN_TYPE_VERSION"),
    NAME_COLUMN("PLUGIN_LIBRARY"),
    NAME_COLUMN("PLUGIN_LIBRARY_VERSION"),
    NAME_COLUMN("PLUGIN_AUTHOR"),
    TEXT_COLUMN("PLUGIN_DESCRIPTION"),
    NAME_COLUMN("PLUGIN_LICENSE"),
    NAME_COLUMN("LOAD_OPTION"),
};

static int produce_plugins(struct inquiry *inquiry)
{
    static const char *const plugins[][2] = {
        {"caching_sha2_password", "AUTHENTICATION"},
        {"mysql_native_password", "AUTHENTICATION"},
        {"InnoDB", "STORAGE ENGINE"},
    };
    for (size_t i = 0; i < ARRAY_LEN(plugins); i++) {
        if (INQUIRY_EMIT(inquiry, text_value(plugins[i][0]), text_value(SHOAL_VERSION), text_value("ACTIVE"),
                         text_value(plugins[i][1]), text_value(SHOAL_VERSION), VALUE_OF_NULL, VALUE_OF_NULL,
                         VALUE_OF_NULL, VALUE_OF_NULL, text_value("Apache-2.0"), text_value("FORCE")) < 0)
            return -1;
    }
    return 0;
}

const struct system_table server_tables[] = {
    {SYSTEM_TABLE("CHARACTER_SETS", character_sets_columns), .produce = produce_charsets},
    {SYSTEM_TABLE("COLLATIONS", collations_columns), .produce = produce_collations},
    {SYSTEM_TABLE_OF("COLLATION_CHARACTER_SET_APPLICABILITY", collations_columns, 2), .produce = produce_applicability},
    {SYSTEM_TABLE("ENGINES", engines_columns), .produce = produce_engines},
    {SYSTEM_TABLE("PLUGINS", plugins_columns), .produce = produce_plugins},
    {{0}},
};
