/* cell/store/folder.h: an open data folder: its lock, journal, spool, LevelDB and high-water mark.
 * Every call blocks. One thread may call folder_write while another makes the other calls. A call
 * that can fail returns NULL, or a message for the caller to free. */
#pragma once

#include "cell/store/database.h"

struct folder;
struct folder_cursor;

/* Returns NULL, or what is wrong with the record. */
typedef const char *record_loader(void *context, struct bytes key, struct bytes value);

/* Locks the folder and gives `load` every record in key order. It refuses one that has lost
 * anything that a write had reported durable. The message names the folder and the remedy.
 * `may_pass` is set if the fault was the system's and not the data's: another try may succeed. */
char *folder_open(const char *path, record_loader *load, void *context, struct folder **opened,
                  bool *may_pass);
/* Opens, loads and closes a copy of the folder `original`, which is what its messages name. */
char *folder_read_copy(const char *copy, const char *original, record_loader *load, void *context);
void folder_close(struct folder *folder);

/* Begins a new one at a path that is absent or empty. Until it is committed, it cannot be opened;
 * discarding closes it and leaves the path as it was. */
char *folder_create(const char *path, struct folder **created);
/* Adds records of any kind to one that is not yet committed. */
char *folder_fill(struct folder *folder, struct bytes records);
char *folder_commit(struct folder *folder);
void folder_discard(struct folder *folder);

/* These apply a record list durably, as the `write` and `save` effects of replica.h must. After a
 * failure, only close the folder. `state_bytes` is about how large the state then is. */
char *folder_write(struct folder *folder, struct bytes batch);
char *folder_save(struct folder *folder, struct bytes batch, bool may_spool, uint64_t state_bytes);

enum merge_when {
    MERGE_IF_FULL,  /* The spool has no room for new runs. */
    MERGE_IF_BEGUN, /* That, or a merge is unfinished. */
    MERGE_IF_ANY,
};

/* Merges about `bytes` of the spool into LevelDB. */
char *folder_merge(struct folder *folder, uint64_t bytes, enum merge_when when);
bool folder_has_spool(const struct folder *folder);
/* Fails if files have been deleted under us: writes to them would still succeed, and be lost. */
char *folder_check_presence(struct folder *folder);
/* Bounds LevelDB's dead records and its diary. Returns the number of level-0 files. */
uint64_t folder_tidy(struct folder *folder);

/* A fixed view of the saved records under a prefix. Close it before the folder. */
struct folder_cursor *folder_cursor_open(struct folder *folder, struct bytes prefix);
/* Appends records to `page` until it has passed `bytes`. */
char *folder_cursor_read(struct folder_cursor *cursor, size_t bytes, struct buffer *page,
                         bool *last);
void folder_cursor_close(struct folder_cursor *cursor);
