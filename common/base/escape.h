/* common/base/escape.h: makes any bytes safe to show on one line of a terminal or a log. Readable
 * UTF-8 is kept. Control characters, line separators, marks that reorder text and malformed bytes
 * become \n, \r, \t or \xNN. Backslashes are kept too, so escaping twice changes nothing. */
#pragma once

#include "common/base/buffer.h"

/* Appends, and keeps a terminator just past the buffer's size. */
void escape_append(struct buffer *buffer, struct text text);
/* A terminated copy, for the caller to free. */
char *escape_copy(struct text text);
