/* tools/pawl/frame/input.h: what a command reads. Calls return an exit status and have reported any
 * failure; the caller frees the buffer either way. */
#pragma once

#include "common/base/buffer.h"

/* A VALUE operand: its own text, standard input for "-", and nothing for NULL. */
int input_value(const char *operand, struct buffer *value);
/* A FILE operand: that file, or standard input for "-". */
int input_file(const char *operand, size_t max_bytes, struct buffer *contents);
