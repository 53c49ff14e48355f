#include "tests/unit/parse/print.h"

/* ---- Writes ---- */

static void put_assignments(struct buf *out, struct ast_assignments assignments)
{
    EACH (assignment, assignments) {
        put_table(out, "set", (struct ast_table_name){assignment->column.table, assignment->column.name});
        put_expr(out, "to", assignment->value);
    }
}

static void put_insert(struct buf *out, const struct ast_insert *insert)
{
    put_flag(out, "replace", insert->is_replace);
    put_flag(out, "ignore", insert->is_ignore);
    put_table(out, "table", insert->table);
    put_names(out, "partitions", insert->partitions);
    EACH (column, insert->columns)
        put_text(out, "column", column->name);
    put_rows(out, "row", insert->rows);
    put_query(out, insert->query);
    put_text(out, "as", insert->row_alias);
    put_names(out, "aliases", insert->column_aliases);
    put_assignments(out, insert->on_duplicate);
}

#define PUT_WRITE(out, write) \
    do { \
        put_flag(out, "ignore", (write)->is_ignore); \
        put_with(out, &(write)->with); \
        print_from(out, (write)->from); \
        put_expr(out, "where", (write)->where); \
        put_orders(out, (write)->order_by); \
        put_limit(out, (write)->limit); \
    } while (0)

static void put_load_data(struct buf *out, const struct ast_load_data *load)
{
    put_bytes(out, "file", load->file);
    put_flag(out, "replace", load->is_replace);
    put_flag(out, "ignore", load->is_ignore);
    put_table(out, "table", load->table);
    put_names(out, "partitions", load->partitions);
    put_text(out, "charset", load->charset);
    put_bytes(out, "field-end", load->field_end);
    put_bytes(out, "enclosure", load->enclosure);
    put_bytes(out, "escape", load->escape);
    put_bytes(out, "line-start", load->line_start);
    put_bytes(out, "line-end", load->line_end);
    put_number(out, "skip", load->skipped_lines);
    put_exprs(out, "targets", load->targets);
    put_assignments(out, load->assignments);
}

/* ---- Definitions ---- */

static void put_options(struct buf *out, struct ast_options options)
{
    EACH (option, options) {
        put_flag(out, "force", option->is_forced);
        buf_put_byte(out, ' ');
        put_word(
            out,
            "charset collation comment engine encryption row-format index-type attributes tuning auto-increment "
            "auto-id-cache auto-random-base shard-row-id-bits pre-split-regions shard-bits visible clustered global "
            "start restart increment minvalue maxvalue cache cycle",
            option->kind);
        if (option->kind < AST_OPTION_AUTO_INCREMENT)
            buf_printf(out, "=%s", option->text != NULL ? option->text : "DEFAULT");
        else if (option->kind < AST_OPTION_START)
            buf_printf(out, "=%lu", option->number);
        else if (!option->has_no_value)
            buf_printf(out, "=%ld", option->signed_number);
    }
}

static void put_constraint(struct buf *out, const struct ast_constraint *constraint)
{
    buf_put_string(out, " (");
    put_word(out, "primary unique index foreign check", constraint->kind);
    put_flag(out, "conditional", constraint->if_not_exists);
    put_text(out, "name", constraint->name);
    put_text(out, "index", constraint->index_name);
    EACH (part, constraint->parts) {
        put_text(out, "on", part->column);
        put_expr(out, "on", part->expr);
        put_number(out, "prefix", part->prefix_length);
        put_flag(out, "desc", part->is_descending);
    }
    put_options(out, constraint->options);
    put_table(out, "references", constraint->reference.table);
    put_names(out, "columns", constraint->reference.columns);
    put_number(out, "on-delete", constraint->reference.on_delete);
    put_number(out, "on-update", constraint->reference.on_update);
    put_expr(out, "that", constraint->check);
    put_flag(out, "enforced", constraint->is_enforced);
    buf_put_byte(out, ')');
}

static void put_default(struct buf *out, struct ast_default value)
{
    put_expr(out, value.is_parenthesized ? "default-expression" : "default", value.expr);
}

static void put_column(struct buf *out, const struct ast_column *column)
{
    buf_printf(out, " (%s ", column->name);
    print_type(out, &column->type);
    put_flag(out, column->nullability == AST_NULL_ALLOWED ? "null" : "not-null", column->nullability);
    put_default(out, column->default_value);
    put_expr(out, "on-update", column->on_update);
    put_expr(out, column->is_stored ? "stored" : "virtual", column->generated);
    put_flag(out, "invisible", column->is_invisible);
    put_flag(out, "auto-increment", column->is_auto_increment);
    put_flag(out, "auto-random", column->is_auto_random);
    for (size_t i = 0; i < column->auto_random_argument_count; i++)
        buf_printf(out, ":%u", column->auto_random_arguments[i]);
    put_text(out, "comment", column->comment);
    put_number(out, "constraints", column->constraints.len);
    buf_put_byte(out, ')');
}

static void put_partitions(struct buf *out, struct ast_partitions partitions)
{
    EACH (partition, partitions) {
        put_text(out, "partition", partition->name);
        put_exprs(out, partition->values == AST_VALUES_IN ? "in" : "below", partition->exprs);
        put_options(out, partition->options);
    }
}

static void put_partitioning(struct buf *out, const struct ast_partitioning *partitioning)
{
    if (partitioning == NULL)
        return;
    buf_put_string(out, " (by-");
    put_word(out, "range list hash key", partitioning->method);
    put_flag(out, "linear", partitioning->is_linear);
    put_expr(out, "of", partitioning->expr);
    put_names(out, "columns", partitioning->columns);
    if (partitioning->has_count)
        buf_printf(out, " count=%lu", partitioning->count);
    put_partitions(out, partitioning->partitions);
    buf_put_byte(out, ')');
}

static void put_create_table(struct buf *out, const struct ast_create_table *create)
{
    put_flag(out, "temporary", create->is_temporary);
    put_table(out, "table", create->table);
    put_table(out, "like", create->like);
    EACH (column, create->columns)
        put_column(out, *column);
    EACH (constraint, create->constraints)
        put_constraint(out, *constraint);
    put_options(out, create->options);
    put_partitioning(out, create->partitioning);
    put_flag(out, "ignore", create->is_ignore);
    put_flag(out, "replace", create->is_replace);
    put_query(out, create->query);
}

static void put_alter(struct buf *out, const struct ast_alter *change)
{
    buf_put_string(out, " (");
    put_word(
        out,
        "add-column change-column drop-column rename-column column-default column-visible column-random "
        "add-constraint drop-index "
        "drop-foreign-key drop-check drop-constraint rename-index index-options check-enforced rename-table options "
        "convert keys algorithm lock force add-partition drop-partition truncate-partition coalesce-partition "
        "reorganize-partition exchange-partition remove-partitioning partition-by",
        change->kind);
    put_flag(out, "conditional", change->is_conditional);
    put_text(out, "name", change->name);
    put_text(out, "to", change->new_name);
    put_flag(out, "on", change->is_on);
    if (change->column != NULL)
        put_column(out, change->column);
    put_flag(out, "first", change->is_first);
    put_text(out, "after", change->after);
    put_default(out, change->default_value);
    if (change->constraint != NULL)
        put_constraint(out, change->constraint);
    put_options(out, change->options);
    put_table(out, "table", change->table);
    put_names(out, "names", change->names);
    put_partitions(out, change->partitions);
    put_number(out, "count", change->count);
    put_partitioning(out, change->partitioning);
    buf_put_byte(out, ')');
}

static void put_view(struct buf *out, const struct ast_view *view)
{
    put_table(out, "name", view->name);
    put_flag(out, "or-replace", view->or_replace);
    put_flag(out, "alter", view->is_alter);
    put_text(out, "algorithm", view->algorithm);
    put_text(out, "definer", view->definer.name);
    put_text(out, "host", view->definer.host);
    put_flag(out, "invoker", view->is_invoker_security);
    put_names(out, "columns", view->columns);
    put_bytes(out, "text", view->query->text);
    put_number(out, "check-option", view->check_option);
}

static void put_definition(struct buf *out, const struct ast_statement *statement)
{
    switch (statement->kind) {
    case AST_CREATE_DATABASE ... AST_DROP_DATABASE:
        put_text(out, "name", statement->database.name);
        put_options(out, statement->database.options);
        break;
    case AST_CREATE_TABLE:
        put_create_table(out, statement->create_table);
        break;
    case AST_ALTER_TABLE:
        put_table(out, "table", statement->alter_table.table);
        EACH (change, statement->alter_table.changes)
            put_alter(out, *change);
        break;
    case AST_RENAME_TABLE:
        EACH (rename, statement->renames) {
            put_table(out, "from", rename->from);
            put_table(out, "to", rename->to);
        }
        break;
    case AST_CREATE_VIEW:
        put_view(out, statement->view);
        break;
    case AST_CREATE_SEQUENCE:
    case AST_ALTER_SEQUENCE:
        put_table(out, "name", statement->sequence.name);
        put_options(out, statement->sequence.options);
        break;
    case AST_SPLIT:
        put_table(out, "table", statement->split->table);
        put_names(out, "partitions", statement->split->partitions);
        put_text(out, "index", statement->split->index);
        put_rows(out, "at", statement->split->points);
        put_exprs(out, "low", statement->split->low);
        put_exprs(out, "high", statement->split->high);
        put_number(out, "regions", statement->split->region_count);
        break;
    case AST_ADMIN:
        put_word(out, ":check-table :check-index :show-jobs :cancel-jobs", statement->admin->kind);
        put_tables(out, "table", statement->admin->tables);
        put_text(out, "index", statement->admin->index);
        put_number(out, "count", statement->admin->job_count);
        put_expr(out, "where", statement->admin->where);
        EACH (id, statement->admin->job_ids)
            put_number(out, "job", *id);
        break;
    default:
        put_tables(out, "name", statement->tables);
    }
}

/* ---- The session's statements ---- */

static void put_show(struct buf *out, const struct ast_show *show)
{
    put_word(out,
             ":databases :tables :table-status :columns :index :create-database :create-table :create-view "
             ":create-sequence :regions :next-row-id :variables :status :warnings :errors :processlist :charsets "
             ":collations :engines :plugins :triggers :events :routines",
             show->kind);
    put_flag(out, "full", show->is_full);
    put_flag(out, "count", show->is_count);
    put_flag(out, show->scope == AST_SCOPE_GLOBAL ? "global" : "session", show->scope);
    put_table(out, "of", show->table);
    put_names(out, "partitions", show->partitions);
    put_text(out, "index", show->index);
    put_text(out, "like", show->like);
    put_expr(out, "where", show->where);
    put_limit(out, show->limit);
}

static void put_session_statement(struct buf *out, const struct ast_statement *statement)
{
    switch (statement->kind) {
    case AST_SET:
        EACH (setting, statement->settings) {
            put_flag(out, setting->scope == AST_SCOPE_GLOBAL ? "global" : "session", setting->scope);
            buf_put_byte(out, ' ');
            put_word(out, "@@ @ names: charset:", setting->kind);
            buf_put_string(out, setting->name != NULL ? setting->name : "DEFAULT");
            put_text(out, "collate", setting->collation);
            put_expr(out, "to", setting->value);
        }
        break;
    case AST_BEGIN:
        put_flag(out, statement->begin.read_only == AST_YES ? "read-only" : "read-write", statement->begin.read_only);
        put_flag(out, statement->begin.optimistic == AST_YES ? "optimistic" : "pessimistic",
                 statement->begin.optimistic);
        put_flag(out, "snapshot", statement->begin.has_consistent_snapshot);
        break;
    case AST_COMMIT:
    case AST_ROLLBACK:
        put_flag(out, "chain", statement->completion.chains);
        put_flag(out, "release", statement->completion.releases);
        break;
    case AST_LOCK_TABLES:
        EACH (lock, statement->table_locks) {
            put_table(out, lock->is_write ? "write" : "read", lock->table);
            put_text(out, "as", lock->alias);
        }
        break;
    case AST_KILL:
        put_expr(out, statement->kill.is_query_only ? "query" : "connection", statement->kill.id);
        break;
    case AST_PREPARE ... AST_DEALLOCATE:
        put_text(out, "name", statement->prepared.name);
        put_expr(out, "from", statement->prepared.source);
        put_names(out, "using", statement->prepared.variables);
        break;
    case AST_USE:
    case AST_SAVEPOINT ... AST_RELEASE_SAVEPOINT:
        put_text(out, "name", statement->name);
        break;
    default:
        break;
    }
}

void print_statement(struct buf *out, const struct ast_statement *statement)
{
    if (statement->kind == AST_SELECT)
        print_query(out, statement->query);
    else
        put_word(out,
                 "empty select insert update delete do explain load-data create-database alter-database drop-database "
                 "create-table alter-table drop-table rename-table truncate create-view drop-view create-sequence "
                 "alter-sequence drop-sequence split admin analyze show use set begin commit rollback savepoint "
                 "rollback-to release lock unlock kill prepare execute deallocate flush",
                 statement->kind);
    put_flag(out, "conditional", statement->is_conditional);
    put_flag(out, "temporary", statement->is_temporary);
    put_number(out, "max-ms", statement->max_execution_ms);
    put_names(out, "into", statement->into);
    switch (statement->kind) {
    case AST_INSERT:
        put_insert(out, statement->insert);
        break;
    case AST_UPDATE:
        PUT_WRITE(out, statement->update);
        put_assignments(out, statement->update->assignments);
        break;
    case AST_DELETE:
        put_tables(out, "target", statement->delete_->targets);
        PUT_WRITE(out, statement->delete_);
        break;
    case AST_DO:
        put_exprs(out, "all", statement->exprs);
        break;
    case AST_EXPLAIN:
        put_flag(out, "analyze", statement->explain.is_analyze);
        put_text(out, "format", statement->explain.format);
        buf_put_byte(out, ' ');
        print_statement(out, statement->explain.statement);
        break;
    case AST_LOAD_DATA:
        put_load_data(out, statement->load_data);
        break;
    case AST_CREATE_DATABASE ... AST_ANALYZE_TABLE:
        put_definition(out, statement);
        break;
    case AST_SHOW:
        put_show(out, statement->show);
        break;
    default:
        put_session_statement(out, statement);
    }
}
