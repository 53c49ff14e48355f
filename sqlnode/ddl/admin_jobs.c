/* ADMIN SHOW DDL JOBS and ADMIN CANCEL DDL JOBS. */
#include "common/node/tso.h"
#include "sqlnode/ddl/admin.h"
#include "sqlnode/ddl/job.h"

#define ENDED_JOBS_SHOWN_DEFAULT 10

struct listing {
    struct report *report;
    uint64_t wanted_count;
    struct arena arena;
};

static const char *schema_state_of(const Catalog__Job *job)
{
    switch (job->phase) {
    case CATALOG__JOB__PHASE__DONE:
        return strncmp(job->type, "drop", 4) == 0 ? "none" : "public";
    case CATALOG__JOB__PHASE__UNDONE:
        return "none";
    case CATALOG__JOB__PHASE__ADDED_WRITE_ONLY:
        return "write reorganization";
    case CATALOG__JOB__PHASE__DROPPED_WRITE_ONLY:
        return "write only";
    default:
        return "delete only";
    }
}

static const char *state_of(const Catalog__Job *job)
{
    if (job->error_code != ERR_NONE)
        return job->ended_ts != 0 ? "rollback done" : "rollingback";
    return job->ended_ts != 0 ? "synced" : job->is_cancelled ? "cancelling" : "running";
}

static int report_job(void *owner, struct slice key, struct slice value, struct error *err)
{
    struct listing *listing = owner;
    struct report *report = listing->report;
    arena_reset(&listing->arena);
    const Catalog__Job *job = store_decode(&catalog__job__descriptor, value, &listing->arena, err);
    if (job == NULL)
        return -1;
    const struct database *database = schema_find_database(report->context->schema, job->database);
    report_number(report, job->id);
    report_text(report, job->database);
    report_text(report, job->table);
    report_text(report, job->type);
    report_text(report, schema_state_of(job));
    report_number(report, database != NULL ? database->id : 0);
    report_number(report, job->table_id);
    report_number(report, job->row_count);
    report_time(report, tso_ms(job->started_ts) / 1000);
    report_time(report, tso_ms(job->started_ts) / 1000);
    report_time(report, tso_ms(job->ended_ts) / 1000);
    report_text(report, state_of(job));
    report_text(report, job->error_message);
    return report->has_failed ? -1 : --listing->wanted_count == 0;
}

static int report_section(struct report *report, enum store_section section, uint64_t count, struct error *err)
{
    struct listing listing = {report, count};
    struct key_range records = store_range(section, 0, UINT64_MAX, &report->context->arena);
    int result = store_scan(report->context->txn, records, true, report_job, &listing, err);
    arena_fini(&listing.arena);
    return result;
}

int admin_show_jobs(struct report *report, uint64_t ended_count, struct error *err)
{
    REPORT_BEGIN(report, err, "#JOB_ID", "DB_NAME", "TABLE_NAME", "JOB_TYPE", "SCHEMA_STATE", "#SCHEMA_ID", "#TABLE_ID",
                 "#ROW_COUNT", "CREATE_TIME", "START_TIME", "END_TIME", "STATE", "COMMENTS");
    if (report->has_failed || report_section(report, SECTION_RUNNING_JOBS, UINT64_MAX, err) < 0 ||
        report_section(report, SECTION_ENDED_JOBS, ended_count > 0 ? ended_count : ENDED_JOBS_SHOWN_DEFAULT, err) < 0)
        report->has_failed = true;
    return report_end(report);
}

int admin_cancel_jobs(struct report *report, struct ast_numbers ids, struct error *err)
{
    REPORT_BEGIN(report, err, "#JOB_ID", "RESULT");
    for (size_t i = 0; i < ids.len && !report->has_failed; i++) {
        bool is_running, was_reversible;
        report->has_failed = job_cancel(report->context->services, ids.items[i], &is_running, &was_reversible, err) < 0;
        report_number(report, ids.items[i]);
        report_text(report, was_reversible ? "successful"
                            : is_running   ? "error: the job is almost finished, and can't be cancelled now"
                                           : "error: no such job is running");
    }
    return report_end(report);
}
