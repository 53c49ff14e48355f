/* How a parse fails. */
#include <stdio.h>

#include "sqlnode/parse/parser.h"

#define NEAR_CHARS_MAX 80

/* Also stands for the end of a DEFINER clause. */
#define DEFINITION "CREATE ALTER DROP CURRENT_USER"

/* SQL that MySQL has and Shoal lacks, known by the token where the grammar stops. */
static const struct missing_feature {
    const char *previous; /* the token before must be one of these; "" at the start, NULL for any */
    const char *words;
    const char *feature;
} missing_features[] = {
    {DEFINITION, "TRIGGER", "triggers"},
    {DEFINITION, "PROCEDURE FUNCTION", "stored routines"},
    {"", "CALL", "stored routines"},
    {DEFINITION, "EVENT", "events"},
    {")", "MATCH", "MATCH in a foreign key"},
    {NULL, "ARRAY", "multi-valued indexes"},
    {NULL, "FULLTEXT MATCH", "FULLTEXT indexes"},
    {NULL, "SPATIAL SRID", "spatial types"},
    {"INTO", "OUTFILE DUMPFILE", "writing files on the server"},
    {"CREATE DROP", "ROLE", "roles"},
    {"ROLE", NULL, "roles"},
    {"SET", "DEFAULT", "roles"},
    {"RENAME CREATE", "USER", "RENAME USER and SHOW CREATE USER"},
    {"SHOW", "PRIVILEGES", "SHOW PRIVILEGES"},
    {"CREATE ALTER DROP", "TABLESPACE SERVER LOGFILE RESOURCE UNDO INSTANCE", "this kind of object"},
    {"DISCARD IMPORT", NULL, "tablespaces"},
    {NULL, "SUBPARTITION", "subpartitions"},
    {"SHOW", "MASTER BINARY BINLOG REPLICA REPLICAS SLAVE RELAYLOG", "MySQL replication"},
    {"", "CHANGE PURGE RESET STOP BINLOG CLONE", "MySQL replication"},
    {"START", "REPLICA SLAVE GROUP_REPLICATION", "MySQL replication"},
    {"", "XA", "XA transactions"},
    {"", "HANDLER", "HANDLER"},
    {"", "HELP", "HELP"},
    {"", "REPAIR CHECKSUM", "REPAIR TABLE and CHECKSUM TABLE"},
    {"", "INSTALL UNINSTALL", "plugins"},
    {"", "SIGNAL RESIGNAL GET", "diagnostics statements"},
    {"", "SHUTDOWN RESTART", "stopping the server from SQL"},
    {"LOAD", "XML", "LOAD XML"},
};

void parser_fail(struct parser *p, enum error_code code, const char *format, ...)
{
    if (p->has_failed)
        return;
    p->has_failed = true;
    p->err->code = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(p->err->message, sizeof(p->err->message), format, arguments);
    va_end(arguments);
}

void parser_fail_at(struct parser *p, struct span span)
{
    if (p->has_failed)
        return;
    unsigned line = 1;
    for (size_t i = 0; i < span.start; i++)
        line += p->source[i] == '\n';
    struct slice near = slice_after(slice_of(p->source, p->source_len), span.start);
    near = charset_prefix(&charsets[CHARSET_UTF8MB4], near, NEAR_CHARS_MAX);
    size_t end = span.start + near.len;
    size_t public_end = parse_public_bytes(slice_of(p->source, end));
    near.len = public_end - MIN(span.start, public_end);
    parser_fail(p, ERR_PARSE,
                "You have an error in your SQL syntax; check the manual that corresponds to your MySQL server version "
                "for the right syntax to use near '%.*s%s' at line %u",
                SLICE_PRINTF(near), public_end < end ? HIDDEN_TEXT : "", line);
}

void parser_fail_too_deep(struct parser *p)
{
    parser_fail(p, ERR_STACK_OVERRUN, "The statement nests more than %d levels deep", AST_DEPTH_MAX);
}

void parser_unsupported(struct parser *p, const char *feature)
{
    parser_fail(p, ERR_NOT_SUPPORTED_YET, "This version of Shoal doesn't yet support '%s'", feature);
}

static bool is_met(const struct parser *p, const struct missing_feature *missing, struct span span)
{
    if (missing->words != NULL && word_position(parser_text(p, span), missing->words) < 0)
        return false;
    if (missing->previous == NULL)
        return true;
    if (missing->previous[0] == '\0')
        return p->token_count == 1;
    struct slice previous = parser_text(p, p->previous);
    return word_position(previous, missing->previous) >= 0 ||
           (slice_has_prefix(previous, SLICE_LITERAL("@")) && strcmp(missing->previous, DEFINITION) == 0);
}

void parser_refuse(struct parser *p, struct span span)
{
    for (size_t i = 0; i < ARRAY_LEN(missing_features); i++)
        if (is_met(p, &missing_features[i], span))
            parser_unsupported(p, missing_features[i].feature);
    parser_fail_at(p, span);
}
