/* cell/store/database.h: a data folder's LevelDB. Every call blocks. A call that can fail returns
 * NULL, or a problem.
 *
 * LevelDB can lose the end or the middle of its log without a word. So saves are numbered, and each
 * puts a record with its own number and erases its predecessor's: a hole leaves two such records,
 * and a lost end leaves a number that is behind the mark. */
#pragma once

#include "cell/core/storage/record_list.h"
#include "cell/store/compaction.h"
#include "cell/store/problem.h"

#define DATABASE_FOLDER "leveldb"

struct database {
    struct folder_problems *problems;
    char *path;
    int descriptor; /* Of its folder. */
    leveldb_t *leveldb;
    leveldb_writeoptions_t *synced;
    leveldb_writebatch_t *batch;
    uint64_t last_save;
    struct compaction compaction;
    bool seemed_to_lack; /* The last inspection missed one of its files. */
};

/* For the data folder at `path`. Below, `folder` is that folder's descriptor. */
void database_init(struct database *database, const char *path, struct folder_problems *problems);
void database_free(struct database *database);
char *database_create(struct database *database, int folder);
/* Sets `last_save`, and refuses a log with a hole. */
char *database_open(struct database *database, int folder);
/* Call it once the records have been read, with their size. */
char *database_on_loaded(struct database *database, uint64_t loaded_bytes);
/* Closes it and deletes its files. */
void database_destroy(struct database *database);

/* These three fill the next write. */
void database_add(struct database *database, const struct record *record);
void database_add_list(struct database *database, struct bytes records);
void database_add_number(struct database *database, uint64_t save);
/* Durable and atomic. `size` is about that of what was added. */
char *database_write(struct database *database, size_t size);
/* Moves what is in LevelDB's log to a table. */
void database_flush(struct database *database);

/* Whether it, or one of its files, has been deleted or moved. Call it now and then. */
bool database_has_gone(struct database *database, int folder);
void database_trim_diary(const struct database *database);
uint64_t database_count_tables(const struct database *database, int level);

/* A fixed view from the key `first` on, for leveldb_iter_destroy. */
leveldb_iterator_t *database_iterate(const struct database *database, struct bytes first);
/* Empty past the last. */
struct bytes database_iterator_key(const leveldb_iterator_t *iterator);
/* An iterator steps over a bad block and stays valid, so ask this before trusting what it gave. */
char *database_iterator_problem(const struct database *database,
                                const leveldb_iterator_t *iterator);
/* Whether the record is a save's number, which is no part of the state. */
bool database_key_is_number(struct bytes key);
