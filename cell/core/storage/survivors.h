/* cell/core/storage/survivors.h: makes a backup out of the records of a cell's stopped replicas. It
 * replays all that any of them accepted, as paxos/salvage.h describes. No I/O.
 *
 * A function that can fail returns NULL, or what is wrong as a constant phrase; after that only
 * survivors_destroy may be called. */
#pragma once

#include "common/base/buffer.h"

struct survivors;

struct survivors *survivors_create(void);
void survivors_destroy(struct survivors *survivors);
/* For each replica, in any order: load its records in key order, and then add it. */
const char *survivors_load(struct survivors *survivors, struct bytes key, struct bytes value);
const char *survivors_add(struct survivors *survivors);
/* Once, after the last. Appends a whole backup file. */
const char *survivors_merge(struct survivors *survivors, struct buffer *backup);
