/* cell/store/journal.h: durable records that mostly die young and in order, as a log's do.
 * LevelDB would write each twice and then compact it; here it is written once, over bytes that the
 * file already has, which also makes the sync cheaper. docs/internals/storage.md has the format.
 *
 * Every call blocks, and one thread at a time may make them. Those that can fail return 0 or an
 * errno value; after a failure, only close the journal. */
#pragma once

#include "cell/core/storage/record_list.h"

#include <errno.h>

/* What journal_open returns when a file is gone, or a part of one that is still needed. */
#define JOURNAL_DAMAGED EBADMSG

struct journal;

/* `folder` is a directory's descriptor, which the caller syncs after these two. */
int journal_create(int folder, struct journal **created);
void journal_remove(int folder);
/* Appends the live records to `records`, in key order. A last write that is torn or missing is
 * dropped without a word: compare journal_last with a copy kept elsewhere. */
int journal_open(int folder, struct buffer *records, struct journal **opened);
void journal_close(struct journal *journal);

/* Whether one of its files is no longer in the folder. Any thread may ask, at any time. */
bool journal_has_gone(const struct journal *journal, int folder);

/* Applies a record list atomically, and syncs it. */
int journal_write(struct journal *journal, struct bytes records);
/* The number of writes that it has ever had. */
uint64_t journal_last(const struct journal *journal);
