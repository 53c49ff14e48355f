/* Privileges are checked as names are bound, so a plan that is good for its account needs no check when it runs. */
#include "sqlnode/plan/binder.h"

static const struct rights *current_rights(const struct binder *binder)
{
    return binder->view != NULL ? &binder->view->rights : &binder->planner.context->rights;
}

int require_privileges(struct binder *binder, unsigned needed, const char *database, const char *table)
{
    return rights_require_table(current_rights(binder), needed, database, table, binder->err);
}

int require_right_to_lock(struct binder *binder, const struct table *table)
{
    const struct rights *rights = current_rights(binder);
    if (rights_privileges(rights, table->database, table->name) & (PRIV_UPDATE | PRIV_DELETE | PRIV_LOCK_TABLES))
        return 0;
    return rights_refuse_table(rights, "SELECT with locking clause", table->name, binder->err);
}

int enter_view(struct binder *binder, const struct table *view, struct view_frame *frame)
{
    *frame = (struct view_frame){view, binder->view};
    return rights_within_view(current_rights(binder), &view->view, &frame->rights, binder->err);
}

void note_written_source(struct binder *binder, struct source *source)
{
    const struct table *table = source->table;
    source->is_write_only =
        table->owner == 0 && !(rights_privileges(current_rights(binder), table->database, table->name) & PRIV_SELECT);
}

int check_reads_of_written(struct binder *binder)
{
    const struct table *table = binder->planner.statement->wrongly_read_table;
    return table != NULL ? require_privileges(binder, PRIV_SELECT, table->database, table->name) : 0;
}
