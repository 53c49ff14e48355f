/* Syntax trees as text for scripts. Only the parts that are present are shown. */
#pragma once

#include "common/base/buf.h"
#include "sqlnode/parse/ast.h"

void print_statement(struct buf *out, const struct ast_statement *statement);

/* Shared by the printer's files. Each that takes a label starts with a space, and prints nothing for an absent part. */

void print_expr(struct buf *out, const struct ast_expr *expr);
void print_type(struct buf *out, const struct ast_type *type);
void print_query(struct buf *out, const struct ast_query *query);
void print_from(struct buf *out, const struct ast_from *from);

/* The word at `position` of those between spaces. */
void put_word(struct buf *out, const char *words, unsigned position);
void put_flag(struct buf *out, const char *label, bool is_set);
void put_text(struct buf *out, const char *label, const char *text);
void put_bytes(struct buf *out, const char *label, struct slice bytes);
void put_number(struct buf *out, const char *label, uint64_t number);
void put_names(struct buf *out, const char *label, struct ast_names names);
void put_table(struct buf *out, const char *label, struct ast_table_name table);
void put_tables(struct buf *out, const char *label, struct ast_table_names tables);
void put_expr(struct buf *out, const char *label, const struct ast_expr *expr);
void put_exprs(struct buf *out, const char *label, struct ast_exprs exprs);
void put_rows(struct buf *out, const char *label, struct ast_rows rows);
void put_orders(struct buf *out, struct ast_orders orders);
void put_limit(struct buf *out, struct ast_limit limit);
void put_with(struct buf *out, const struct ast_with *with);
void put_query(struct buf *out, const struct ast_query *query);

#define EACH(item, vec) \
    for (__typeof__((vec).items[0]) *item = (vec).items; item != NULL && item < (vec).items + (vec).len; item++)
