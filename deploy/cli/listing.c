#include "deploy/cli/listing.h"

#include <glib.h>
#include <inttypes.h>

#include "common/base/assert.h"
#include "common/types/json.h"

#define COLUMN_GAP 2

static void add(struct listing *listing, const char *shown, const char *json)
{
    VEC_PUSH(listing->arena, &listing->cells,
             (struct listing_cell){arena_printf(listing->arena, "%s", shown[0] != '\0' ? shown : "-"), json});
}

void listing_add_text(struct listing *listing, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    struct buf quoted = {0}, shown = {0};
    json_quote(slice_of_string(valid), &quoted);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            buf_printf(&shown, "\\x%02x", g_utf8_get_char(at));
        else
            buf_put(&shown, slice_of(at, (size_t)(g_utf8_next_char(at) - at)));
    }
    add(listing, buf_string(&shown), arena_string(listing->arena, buf_slice(&quoted)));
    buf_fini(&quoted);
    buf_fini(&shown);
}

void listing_add_number(struct listing *listing, uint64_t number)
{
    const char *digits = arena_printf(listing->arena, "%" PRIu64, number);
    add(listing, digits, digits);
}

void listing_add_bytes(struct listing *listing, uint64_t bytes)
{
    static const char units[] = "KMGTPE";
    const char *digits = arena_printf(listing->arena, "%" PRIu64, bytes);
    double scaled = (double)bytes / 1024;
    size_t unit = 0;
    for (; scaled >= 1024; unit++)
        scaled /= 1024;
    add(listing, bytes < 1024 ? digits : arena_printf(listing->arena, "%.1f%c", scaled, units[unit]), digits);
}

void listing_add_numbers(struct listing *listing, const uint64_t *numbers, size_t count)
{
    const char *joined = "";
    for (size_t i = 0; i < count; i++)
        joined = arena_printf(listing->arena, "%s%s%" PRIu64, joined, i > 0 ? "," : "", numbers[i]);
    add(listing, joined, arena_printf(listing->arena, "[%s]", joined));
}

static void print_json(const struct listing *listing, FILE *out)
{
    fputc('[', out);
    for (size_t i = 0; i < listing->cells.len; i++) {
        size_t column = i % listing->column_count;
        const char *before = column > 0 ? ", " : i > 0 ? ",\n  {" : "\n  {";
        fprintf(out, "%s\"%s\": %s%s", before, listing->columns[column], listing->cells.items[i].json,
                column + 1 == listing->column_count ? "}" : "");
    }
    fputs(listing->cells.len > 0 ? "\n]\n" : "]\n", out);
}

static void print_padded(const struct listing *listing, const long *widths, size_t column, const char *text, FILE *out)
{
    if (column + 1 == listing->column_count)
        fprintf(out, "%s\n", text);
    else
        fprintf(out, "%s%*s", text, (int)(widths[column] - g_utf8_strlen(text, -1)) + COLUMN_GAP, "");
}

static void print_table(const struct listing *listing, FILE *out)
{
    size_t count = listing->column_count;
    long *widths = ARENA_ARRAY(listing->arena, long, count);
    for (size_t i = 0; i < listing->cells.len; i++)
        widths[i % count] = MAX(widths[i % count], g_utf8_strlen(listing->cells.items[i].shown, -1));
    for (size_t i = 0; i < count; i++) {
        g_autofree char *heading = g_ascii_strup(listing->columns[i], -1);
        widths[i] = MAX(widths[i], (long)strlen(heading));
        print_padded(listing, widths, i, heading, out);
    }
    for (size_t i = 0; i < listing->cells.len; i++)
        print_padded(listing, widths, i % count, listing->cells.items[i].shown, out);
}

void listing_print(const struct listing *listing, bool as_json, FILE *out)
{
    ASSERT(listing->cells.len % listing->column_count == 0);
    if (as_json)
        print_json(listing, out);
    else
        print_table(listing, out);
}
