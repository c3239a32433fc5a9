/* gateways/zookeeper/wire/jute.h: ZooKeeper's encoding. Numbers are big-endian. Bytes, text and
 * lists follow a 32-bit length, which is -1 for null. A frame is such a length and a record. */
#pragma once

#include "common/base/buffer.h"

/* Reading past the end, or a length that cannot be right, sets `failed`. Every later read then
 * gives zero, so a caller checks once. What it returns borrows from the input. */
struct jute_reader {
    struct bytes rest;
    bool failed;
};

bool jute_read_bool(struct jute_reader *reader);
int32_t jute_read_int(struct jute_reader *reader);
int64_t jute_read_long(struct jute_reader *reader);
/* Null has no `data`; empty has. */
struct bytes jute_read_bytes(struct jute_reader *reader);
struct text jute_read_text(struct jute_reader *reader);
/* A list's length, which is checked against the input that is left. Null counts as empty. */
size_t jute_read_count(struct jute_reader *reader, size_t least_item_bytes);

void jute_write_bool(struct buffer *out, bool value);
void jute_write_int(struct buffer *out, int32_t value);
void jute_write_long(struct buffer *out, int64_t value);
void jute_write_bytes(struct buffer *out, struct bytes bytes);
void jute_write_text(struct buffer *out, struct text text);
void jute_write_null(struct buffer *out);
/* Overwrites the number that was written at `offset`. */
void jute_rewrite_int(struct buffer *out, size_t offset, int32_t value);
/* The first returns what the second takes. */
size_t jute_begin_frame(struct buffer *out);
void jute_end_frame(struct buffer *out, size_t start);
