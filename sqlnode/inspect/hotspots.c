/* information_schema.HOTSPOTS. */
#include "sqlnode/hotspot/hotspots.h"
#include "sqlnode/inspect/system_table.h"

static const struct column hotspot_columns[] = {
    NAME_COLUMN("TABLE_SCHEMA"),        NAME_COLUMN("TABLE_NAME"), NAME_COLUMN("INDEX_NAME"), SIGNED_COLUMN("STORE_ID"),
    SIGNED_COLUMN("WRITES_PER_SECOND"), NAME_COLUMN("CAUSE"),      STATEMENT_COLUMN("FIX"),
};

static struct value text_or_null(const char *text)
{
    return text_value(text[0] != '\0' ? text : NULL);
}

static int produce_hotspots(struct inquiry *inquiry)
{
    struct context *context = inquiry->context;
    struct hotspots hotspots = {0};
    if (hotspots_find(context->services, context->schema, &inquiry->arena, &hotspots, inquiry->err) < 0)
        return -1;
    for (size_t i = 0; i < hotspots.len; i++) {
        const Pd__Hotspot *hotspot = hotspots.items[i];
        if (rights_see_table(&context->rights, hotspot->database, hotspot->table) &&
            INQUIRY_EMIT(inquiry, text_value(hotspot->database), text_value(hotspot->table),
                         text_or_null(hotspot->index), value_of_uint(hotspot->store_id),
                         value_of_uint(hotspot->writes_per_s), text_value(hotspot->cause),
                         text_or_null(hotspot->fix)) < 0)
            return -1;
    }
    return 0;
}

const struct system_table hotspot_tables[] = {
    {SYSTEM_TABLE("HOTSPOTS", hotspot_columns), .produce = produce_hotspots},
    {{0}},
};
