/* tools/pawl/frame/output.h: standard output. Nothing that came from a cell or a user can move a
 * terminal's cursor or forge a line. Output is buffered: the frame flushes it when the command
 * returns and fails the command if any of it could not be written. One thread at a time. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/words.h"

#include <jansson.h>

/* One line; the newline is added and control characters are escaped. */
__attribute__((format(printf, 1, 2))) void output_line(const char *format, ...);
/* A value on a line of its own, escaped where it is not printable UTF-8. */
void output_value_line(struct bytes value);
/* The exact bytes; but on a terminal, escaped apart from newlines and tabs, and ending a line. */
void output_contents(struct bytes contents);
/* One line of JSON. Takes over the reference. */
void output_json(json_t *value);
/* The same for an object whose last field, `key`, is a list too long to hold in memory. */
void output_json_list_begin(json_t *heading, const char *key);
void output_json_list_item(json_t *item, bool is_first);
void output_json_list_end(void);
/* For whatever follows: EXIT_DONE, or else a failure that has been reported and ends the command.
 */
int output_flush(void);
/* For whatever only prints what it follows: once the reader of a pipe has gone, ends the process as
 * its next write would, since that may never come. */
void output_end_with_reader(void);
/* Appends all later output to the buffer instead, until it is called with NULL. */
void output_divert(struct buffer *buffer);

/* Columns, aligned when printed. Zeroed, a table is empty and ready. */
struct table {
    char **rows;
    size_t count;
};

/* Tabs separate the cells, so pass anything that could hold a tab through `escaped` first. */
__attribute__((format(printf, 2, 3))) void table_row(struct table *table, const char *format, ...);
/* Prints it and frees it. */
void table_print(struct table *table);

/* A printable copy, for the caller to free. */
char *escaped(struct bytes bytes);
