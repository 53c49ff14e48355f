#include "sqlnode/catalog/format.h"

void quote_name(const char *name, struct buf *out)
{
    buf_put_byte(out, '`');
    for (; *name != '\0'; name++) {
        if (*name == '`')
            buf_put_byte(out, '`');
        buf_put_byte(out, (uint8_t)*name);
    }
    buf_put_byte(out, '`');
}

void format_column_names(const struct table *table, const size_t *columns, size_t count, const char *separator,
                         struct buf *out)
{
    for (size_t i = 0; i < count; i++) {
        buf_put_string(out, i > 0 ? separator : "");
        quote_name(table->columns[columns[i]].name, out);
    }
}

const char *reference_action_name(enum reference_action action)
{
    static const char *const names[] = {
        [REFERENCE_NO_ACTION] = "NO ACTION",
        [REFERENCE_RESTRICT] = "RESTRICT",
        [REFERENCE_CASCADE] = "CASCADE",
        [REFERENCE_SET_NULL] = "SET NULL",
    };
    return names[action];
}

void format_foreign_key(const struct table *table, const struct foreign_key *key, struct buf *out)
{
    buf_put_string(out, "CONSTRAINT ");
    quote_name(key->name, out);
    buf_put_string(out, " FOREIGN KEY (");
    format_column_names(table, key->columns, key->column_count, ", ", out);
    buf_put_string(out, ") REFERENCES ");
    if (!name_equal(key->parent.database, table->database)) {
        quote_name(key->parent.database, out);
        buf_put_byte(out, '.');
    }
    quote_name(key->parent.name, out);
    for (size_t i = 0; i < key->column_count; i++) {
        buf_put_string(out, i == 0 ? " (" : ", ");
        quote_name(key->parent_columns[i], out);
    }
    buf_put_byte(out, ')');
    if (key->on_delete != REFERENCE_NO_ACTION)
        buf_printf(out, " ON DELETE %s", reference_action_name(key->on_delete));
    if (key->on_update != REFERENCE_NO_ACTION)
        buf_printf(out, " ON UPDATE %s", reference_action_name(key->on_update));
}
