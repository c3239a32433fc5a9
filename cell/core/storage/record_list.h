/* cell/core/storage/record_list.h: puts and erases laid end to end. A batch for the store, a page
 * of a scan, a part of a snapshot and the body of a backup all take this form:
 *
 *     key size (4 bytes), value size (4 bytes; all ones for an erase), key, value, checksum (8)
 *
 * Numbers are big-endian. The checksum is XXH3 of all that precedes it in the record. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/records.h"

#define RECORD_CHECKSUM_SIZE 8

struct record {
    struct bytes key;
    struct bytes value; /* Its checksum follows it in the list. */
    bool erased;
};

void record_list_put(struct buffer *list, struct bytes key, struct bytes value);
/* Takes the first record off `list`. False at the end; and, leaving `list` not empty, if that
 * record is cut short or fails its checksum. */
bool record_list_next(struct bytes *list, struct record *record);
/* How many bytes its first record claims to take; or, if too few are there to say, more than that.
 */
uint64_t record_list_first_size(struct bytes list);
/* The checksum of a record that record_list_next gave. */
uint64_t record_checksum(const struct record *record);

/* A sink that appends to `list`, with `prefix` before each key. It borrows both. */
struct record_writer {
    struct record_sink sink;
    struct buffer *list;
    struct bytes prefix;
};

struct record_writer record_writer(struct buffer *list, struct bytes prefix);
