#include "tests/unit/parse/print.h"

static const char operators[] = "OR AND XOR NOT = <=> <> < <= > >= IS-NULL IS-TRUE IS-FALSE BETWEEN IN LIKE REGEXP "
                                "MEMBER-OF | & ^ ~ << >> + - * / DIV % NEGATE";
static const char units[] = "- MICROSECOND SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR SECOND_MICROSECOND "
                            "MINUTE_MICROSECOND MINUTE_SECOND HOUR_MICROSECOND HOUR_SECOND HOUR_MINUTE "
                            "DAY_MICROSECOND DAY_SECOND DAY_MINUTE DAY_HOUR YEAR_MONTH";

void put_word(struct buf *out, const char *words, unsigned position)
{
    for (; position > 0 && strchr(words, ' ') != NULL; position--)
        words = strchr(words, ' ') + 1;
    buf_put(out, position == 0 ? slice_of(words, strcspn(words, " ")) : SLICE_LITERAL("?"));
}

void put_flag(struct buf *out, const char *label, bool is_set)
{
    if (is_set)
        buf_printf(out, " %s", label);
}

void put_text(struct buf *out, const char *label, const char *text)
{
    if (text != NULL)
        buf_printf(out, " %s=%s", label, text);
}

static void print_bytes(struct buf *out, struct slice bytes)
{
    buf_put_byte(out, '"');
    for (size_t i = 0; i < bytes.len; i++)
        buf_printf(out, bytes.data[i] >= ' ' && bytes.data[i] < 0x7f ? "%c" : "<%02x>", bytes.data[i]);
    buf_put_byte(out, '"');
}

void put_bytes(struct buf *out, const char *label, struct slice bytes)
{
    if (bytes.len == 0)
        return;
    buf_printf(out, " %s=", label);
    print_bytes(out, bytes);
}

void put_number(struct buf *out, const char *label, uint64_t number)
{
    if (number != 0)
        buf_printf(out, " %s=%lu", label, number);
}

void put_names(struct buf *out, const char *label, struct ast_names names)
{
    for (size_t i = 0; i < names.len; i++)
        buf_printf(out, "%s%s%s%s", i == 0 ? " " : "", i == 0 ? label : "", i == 0 ? "=" : ",", names.items[i]);
}

void put_table(struct buf *out, const char *label, struct ast_table_name table)
{
    if (table.database != NULL)
        buf_printf(out, " %s=%s.%s", label, table.database, table.name != NULL ? table.name : "");
    else
        put_text(out, label, table.name);
}

void put_tables(struct buf *out, const char *label, struct ast_table_names tables)
{
    EACH (table, tables)
        put_table(out, label, *table);
}

void put_expr(struct buf *out, const char *label, const struct ast_expr *expr)
{
    if (expr == NULL)
        return;
    buf_printf(out, " %s=", label);
    print_expr(out, expr);
}

void put_exprs(struct buf *out, const char *label, struct ast_exprs exprs)
{
    if (exprs.len == 0)
        return;
    buf_printf(out, " %s=[", label);
    EACH (expr, exprs) {
        print_expr(out, *expr);
        buf_put_byte(out, ' ');
    }
    out->data[out->len - 1] = ']';
}

void put_rows(struct buf *out, const char *label, struct ast_rows rows)
{
    EACH (row, rows) {
        put_flag(out, "empty-row", row->len == 0);
        put_exprs(out, label, *row);
    }
}

void put_orders(struct buf *out, struct ast_orders orders)
{
    EACH (order, orders)
        put_expr(out, order->is_descending ? "desc" : "asc", order->expr);
}

void put_limit(struct buf *out, struct ast_limit limit)
{
    put_expr(out, "limit", limit.count);
    put_expr(out, "offset", limit.offset);
}

void put_query(struct buf *out, const struct ast_query *query)
{
    if (query == NULL)
        return;
    buf_put_byte(out, ' ');
    print_query(out, query);
}

void put_with(struct buf *out, const struct ast_with *with)
{
    put_flag(out, "recursive", with->is_recursive);
    EACH (cte, with->ctes) {
        put_text(out, "with", cte->name);
        put_names(out, "columns", cte->columns);
        put_query(out, cte->query);
    }
}

/* ---- Expressions ---- */

void print_type(struct buf *out, const struct ast_type *type)
{
    put_word(out,
             "null tinyint smallint mediumint int bigint bit decimal float double char varchar text enum set date time "
             "datetime timestamp year json",
             type->id);
    if (type->has_length)
        buf_printf(out, " %s=%u", type->is_length_in_characters ? "characters" : "length", type->length);
    if (type->has_scale)
        buf_printf(out, " scale=%u", type->scale);
    put_flag(out, "unsigned", type->is_unsigned);
    put_flag(out, "zerofill", type->is_zerofill);
    put_flag(out, "bin", type->has_binary_collation);
    put_text(out, "charset", type->charset);
    put_text(out, "collate", type->collation);
    EACH (member, type->members)
        put_bytes(out, "member", *member);
}

static void print_literal(struct buf *out, const struct ast_literal *literal)
{
    if (literal->kind == AST_LITERAL_NULL || literal->kind == AST_LITERAL_BOOL) {
        put_word(out, "FALSE TRUE NULL", literal->kind == AST_LITERAL_NULL ? 2 : (unsigned)literal->number);
    } else if (literal->kind == AST_LITERAL_INTEGER) {
        buf_printf(out, "%lu", literal->number);
    } else if (literal->kind == AST_LITERAL_DOUBLE) {
        buf_printf(out, "double:%g", literal->real);
    } else {
        if (literal->kind != AST_LITERAL_STRING)
            put_word(out, "- - - decimal: - - hex: bits: date: time: timestamp:", literal->kind);
        else if (literal->collation != COLLATION_DEFAULT || literal->has_introducer)
            buf_printf(out, "%s%s:", literal->has_introducer ? "_" : "", literal->collation->name);
        print_bytes(out, literal->bytes);
    }
}

static void put_unit(struct buf *out, enum ast_unit unit)
{
    if (unit == AST_UNIT_NONE)
        return;
    buf_put_byte(out, ' ');
    put_word(out, units, unit);
}

static void put_bound(struct buf *out, const struct ast_bound *bound)
{
    put_word(out, ":first :preceding :current :following :last", bound->kind);
    put_expr(out, "by", bound->offset);
    put_unit(out, bound->unit);
}

static void put_window(struct buf *out, const struct ast_window *window)
{
    buf_put_string(out, " (window");
    put_text(out, "name", window->name);
    put_text(out, "base", window->base);
    put_exprs(out, "partition", window->partition_by);
    put_orders(out, window->order_by);
    if (window->frame != AST_FRAME_NONE) {
        buf_put_string(out, window->frame == AST_FRAME_ROWS ? " rows" : " range");
        put_bound(out, &window->start);
        buf_put_string(out, " to");
        put_bound(out, &window->end);
    }
    buf_put_byte(out, ')');
}

static void print_head(struct buf *out, const struct ast_expr *expr)
{
    if (expr->kind == AST_OPERATOR) {
        put_word(out, operators, expr->op);
    } else if (expr->kind == AST_CALL) {
        buf_put_string(out, expr->call->name);
        put_flag(out, "distinct", expr->call->is_distinct);
        put_unit(out, expr->call->unit);
    } else if (expr->kind == AST_ASSIGN_VARIABLE) {
        buf_printf(out, "@%s:=", expr->variable.name);
    } else if (expr->kind == AST_CAST) {
        buf_put_string(out, "cast:");
        print_type(out, expr->type);
    } else {
        put_word(out, "- - - - default inserted - - - - - case - convert collate row subquery exists any all",
                 expr->kind);
    }
    if (expr->kind == AST_CONVERT || expr->kind == AST_COLLATE)
        buf_printf(out, ":%s", expr->name);
    if (expr->kind == AST_CASE)
        buf_printf(out, "%s%s", expr->has_operand ? "-of" : "", expr->has_else ? "-else" : "");
    if (expr->kind == AST_ANY || expr->kind == AST_ALL)
        put_word(out, operators, expr->subquery.op);
}

static void print_column(struct buf *out, struct ast_column_name column)
{
    if (column.database != NULL)
        buf_printf(out, "%s.", column.database);
    if (column.table != NULL)
        buf_printf(out, "%s.", column.table);
    buf_put_string(out, column.name != NULL ? column.name : "*");
}

void print_expr(struct buf *out, const struct ast_expr *expr)
{
    if (expr == NULL) {
        buf_put_string(out, "MAXVALUE");
    } else if (expr->kind == AST_LITERAL) {
        print_literal(out, &expr->literal);
    } else if (expr->kind == AST_PARAMETER) {
        buf_printf(out, "?%zu", expr->parameter);
    } else if (expr->kind == AST_COLUMN || expr->kind == AST_STAR) {
        print_column(out, expr->column);
    } else if (expr->kind == AST_USER_VARIABLE || expr->kind == AST_SYSTEM_VARIABLE) {
        put_word(out, "@ @@ @@session. @@global.", expr->kind == AST_USER_VARIABLE ? 0 : 1 + expr->variable.scope);
        buf_put_string(out, expr->variable.name);
    } else {
        buf_put_byte(out, '(');
        print_head(out, expr);
        EACH (argument, expr->args) {
            buf_put_byte(out, ' ');
            print_expr(out, *argument);
        }
        if (expr->kind >= AST_SUBQUERY)
            put_query(out, expr->subquery.query);
        if (expr->kind == AST_CALL) {
            put_orders(out, expr->call->order_by);
            put_expr(out, "separator", expr->call->separator);
            if (expr->call->over != NULL)
                put_window(out, expr->call->over);
        }
        buf_put_byte(out, ')');
    }
}

/* ---- Queries ---- */

void print_from(struct buf *out, const struct ast_from *from)
{
    buf_put_string(out, " (");
    put_word(out, "from derived json-table join left-join right-join",
             from->kind + (from->kind == AST_FROM_JOIN ? from->join : 0));
    put_flag(out, "natural", from->is_natural);
    put_flag(out, "straight", from->is_straight);
    put_flag(out, "lateral", from->is_lateral);
    put_table(out, "table", from->table);
    put_names(out, "partitions", from->partitions);
    put_query(out, from->query);
    put_expr(out, "document", from->document);
    put_text(out, "as", from->alias);
    put_names(out, "columns", from->columns);
    EACH (hint, from->hints) {
        put_word(out, ",use ,force ,ignore", hint->kind);
        put_word(out, ":all :join :order :group", hint->scope);
        put_names(out, "indexes", hint->indexes);
    }
    if (from->kind == AST_FROM_JOIN) {
        print_from(out, from->left);
        print_from(out, from->right);
    }
    put_expr(out, "on", from->on);
    put_names(out, "using", from->using_columns);
    buf_put_byte(out, ')');
}

static void put_select(struct buf *out, const struct ast_select *select)
{
    put_flag(out, "distinct", select->is_distinct);
    put_flag(out, "straight", select->is_straight_join);
    put_flag(out, "found-rows", select->calculates_found_rows);
    EACH (item, select->items) {
        buf_put_byte(out, ' ');
        print_expr(out, item->expr);
        put_text(out, "as", item->alias);
    }
    if (select->from != NULL)
        print_from(out, select->from);
    put_expr(out, "where", select->where);
    put_exprs(out, "group", select->group_by);
    put_flag(out, "rollup", select->has_rollup);
    put_expr(out, "having", select->having);
    EACH (window, select->windows)
        put_window(out, *window);
}

void print_query(struct buf *out, const struct ast_query *query)
{
    put_word(out, "{select {values {union {intersect {except {nested", query->kind);
    put_with(out, &query->with);
    if (query->select != NULL)
        put_select(out, query->select);
    put_rows(out, "row", query->rows);
    EACH (operand, query->operands) {
        put_flag(out, "all", operand->is_all);
        put_query(out, operand->query);
    }
    put_orders(out, query->order_by);
    put_limit(out, query->limit);
    EACH (locking, query->locking) {
        buf_put_string(out, locking->is_shared ? " share" : " update");
        put_word(out, ":wait :nowait :skip", locking->wait);
        put_tables(out, "of", locking->tables);
    }
    buf_put_byte(out, '}');
}
