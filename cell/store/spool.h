/* cell/store/spool.h: saves that are durable and have yet to reach LevelDB. A save of scattered
 * keys costs LevelDB a rewrite of each record at every level. Here it costs one write, as a *run*
 * of records in key order. Many runs are then merged into LevelDB together: in key order, and each
 * key once. docs/internals/storage.md has the format.
 *
 * Every call blocks, and one thread at a time may make them. Those that can fail return 0 or an
 * errno value; after a failure, only close. */
#pragma once

#include "cell/core/storage/record_list.h"

#include <errno.h>

/* A run that was reported durable is missing or altered. */
#define SPOOL_DAMAGED EBADMSG

struct spool;
struct spool_reader;

/* `folder` is a directory's descriptor, which must outlast the spool. Saves are numbered: LevelDB
 * holds those up to `merged`, and those up to `marked` were reported durable. A torn run after both
 * is dropped. */
int spool_open(int folder, uint64_t merged, uint64_t marked, struct spool **opened);
void spool_close(struct spool *spool);
/* Whether one of its files is no longer in the folder. */
bool spool_has_gone(const struct spool *spool);

/* Adds a record list atomically, and syncs it. Numbers rise by one while it is not empty. */
int spool_add(struct spool *spool, uint64_t number, struct bytes records);
/* The number of its newest run; zero if it is empty. */
uint64_t spool_last(const struct spool *spool);
/* Whether the file that takes new runs has that many bytes, or as many runs as a reader should have
 * to merge. */
bool spool_is_full(const struct spool *spool, uint64_t bytes);
/* Whether it has an older file, which takes no more runs. */
bool spool_is_merging(const struct spool *spool);

/* A fixed view of all its runs. Close it before the spool. */
struct spool_reader *spool_read(const struct spool *spool);
/* The same for the older of its files, which takes no more runs. The spool must not be empty.
 * `last` is set to the number of that file's newest run. */
struct spool_reader *spool_read_oldest(struct spool *spool, uint64_t *last);
/* Deletes that file. Its readers can go on. */
int spool_drop_oldest(struct spool *spool);

/* Gives the newest put or erase of the next key, which lasts until the next call. At the end the
 * key is empty. */
int spool_reader_next(struct spool_reader *reader, struct record *record);
/* How much of the runs it has gone through, replaced records included. */
uint64_t spool_reader_bytes(const struct spool_reader *reader);
void spool_reader_close(struct spool_reader *reader);
