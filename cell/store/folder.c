/* What Paxos must remember goes to the journal, and all else to LevelDB. A large save, and any that
 * follows one, gets there by way of the spool. The mark says how far each had got. */
#include "cell/store/folder.h"

#include "cell/core/storage/layout.h"
#include "cell/store/journal.h"
#include "cell/store/mark.h"
#include "cell/store/spool.h"
#include "common/base/file.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOAD_PAGE_BYTES ((size_t)1 << 20)
#define LARGE_SAVE_BYTES ((size_t)256 << 10)
/* A merge rewrites about the whole state, so the spool is full only at this many times the state's
 * size, or else at the next. */
#define SPOOL_STATES 2
#define LEAST_SPOOL_BYTES ((uint64_t)16 << 20)
#define MERGE_STEP_BYTES ((uint64_t)1 << 20)

/* Of the spool's older file into LevelDB. */
struct merge {
    struct spool_reader *reader; /* NULL unless one is under way. */
    uint64_t last_save;
    uint64_t state_bytes;
};

struct folder {
    struct folder_problems problems;
    bool made; /* By folder_create, rather than found empty. */
    int descriptor;
    struct mark mark;
    struct journal *journal;
    struct buffer journaled; /* Its records, during the start. */
    struct database database;
    struct spool *spool; /* It has the saves after the database's last. */
    struct merge merge;
    uint64_t state_bytes;          /* As of the last save. */
    uint64_t database_state_bytes; /* As of the database's last. */
    uint64_t loaded_bytes;
};

struct folder_cursor {
    struct folder *folder;
    leveldb_iterator_t *iterator;
    struct spool_reader *reader;
    struct record spooled; /* The reader's next. */
    bool started;
    struct buffer prefix;
};

static char *journal_problem(struct folder *folder, const char *action, int error)
{
    if (error == JOURNAL_DAMAGED)
        return folder_damaged(folder->problems.path, "its journal is damaged");
    return error != 0 ? folder_unusable(&folder->problems, action, strerror(error)) : NULL;
}

static char *spool_problem(struct folder *folder, const char *action, int error)
{
    if (error == SPOOL_DAMAGED)
        return folder_damaged(folder->problems.path, "its spool is damaged");
    return error != 0 ? folder_unusable(&folder->problems, action, strerror(error)) : NULL;
}

static struct folder *allocate(const char *path)
{
    struct folder *folder = memory_allocate(sizeof *folder);
    *folder = (struct folder){.problems.path = text_copy(text_of(path)), .descriptor = -1};
    mark_init(&folder->mark, &folder->problems);
    database_init(&folder->database, path, &folder->problems);
    return folder;
}

void folder_close(struct folder *folder)
{
    database_free(&folder->database);
    if (folder->journal != NULL) journal_close(folder->journal);
    if (folder->merge.reader != NULL) spool_reader_close(folder->merge.reader);
    if (folder->spool != NULL) spool_close(folder->spool);
    buffer_free(&folder->journaled);
    mark_close(&folder->mark);
    if (folder->descriptor >= 0) close(folder->descriptor);
    free(folder->problems.path);
    free(folder);
}

/* LevelDB's own lock is dropped by any close of its file, so the folder itself is locked. */
static char *lock(struct folder *folder)
{
    folder->descriptor = open(folder->problems.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0 && errno == ENOENT) {
        return memory_format(
            "the data folder %s does not exist. If it was moved, or its disk is not mounted, put "
            "that right. If it is lost, replace this replica with `pawl cell replace`.",
            folder->problems.path);
    }
    if (folder->descriptor < 0) return folder_failed_call(&folder->problems, "open");
    if (flock(folder->descriptor, LOCK_EX | LOCK_NB) == 0) return NULL;
    if (errno != EWOULDBLOCK) return folder_failed_call(&folder->problems, "lock");
    folder->problems.may_pass = true;
    return memory_format("the data folder %s is in use by another pawld. Stop that one first.",
                         folder->problems.path);
}

static uint64_t last_save(const struct folder *folder)
{
    return MAX(folder->database.last_save, spool_last(folder->spool));
}

static char *open_journal(struct folder *folder)
{
    int error = journal_open(folder->descriptor, &folder->journaled, &folder->journal);
    if (error == 0 && journal_last(folder->journal) < folder->mark.frame)
        return folder_damaged(folder->problems.path,
                              "the latest writes are missing from its journal");
    return journal_problem(folder, "open", error);
}

/* Does nothing the second time. */
static const char *load_journaled(struct folder *folder, record_loader *load, void *context)
{
    const char *cause = NULL;
    struct bytes records = buffer_bytes(&folder->journaled);
    struct record record;
    while (cause == NULL && record_list_next(&records, &record))
        cause = load(context, record.key, record.value);
    buffer_free(&folder->journaled);
    return cause;
}

/* Finds out whether any save is lost, before the core can see the effects of that. */
static char *open_spool(struct folder *folder)
{
    int error = spool_open(folder->descriptor, folder->database.last_save, folder->mark.save,
                           &folder->spool);
    if (error == SPOOL_DAMAGED)
        return folder_damaged(folder->problems.path, "its latest writes are missing");
    return spool_problem(folder, "open", error);
}

static const char *load_page(struct folder *folder, struct bytes page, record_loader *load,
                             void *context)
{
    const char *cause = NULL;
    for (struct record record; cause == NULL && record_list_next(&page, &record);) {
        if (database_key_is_number(record.key)) continue;
        if (folder->journaled.size > 0 && bytes_compare(record.key, KEY_OF(KEY_INCARNATION)) >= 0)
            cause = load_journaled(folder, load, context);
        if (cause == NULL) cause = load(context, record.key, record.value);
    }
    return cause;
}

struct page_read {
    struct folder_cursor *cursor;
    struct buffer page;
    bool last;
    char *problem;
};

static void *read_page(void *argument)
{
    struct page_read *read = argument;
    read->page.size = 0;
    read->problem = folder_cursor_read(read->cursor, LOAD_PAGE_BYTES, &read->page, &read->last);
    return NULL;
}

/* Another thread reads and checks each page while this one loads the page before. */
static char *load_all(struct folder *folder, record_loader *load, void *context)
{
    struct page_read read = {folder_cursor_open(folder, (struct bytes){0})};
    struct buffer page = {0};
    const char *cause = NULL;
    read_page(&read);
    for (bool last = false; !last && cause == NULL && read.problem == NULL;) {
        struct buffer spare = page;
        page = read.page;
        read.page = spare;
        last = read.last;
        pthread_t thread;
        bool ahead = !last && pthread_create(&thread, NULL, read_page, &read) == 0;
        folder->loaded_bytes += page.size;
        cause = load_page(folder, buffer_bytes(&page), load, context);
        if (ahead) pthread_join(thread, NULL);
        if (!ahead && !last) read_page(&read);
    }
    buffer_free(&page);
    buffer_free(&read.page);
    folder_cursor_close(read.cursor);
    if (read.problem != NULL) return read.problem;
    if (cause == NULL) cause = load_journaled(folder, load, context);
    return cause != NULL ? folder_damaged(folder->problems.path, cause) : NULL;
}

static char *load_locked(struct folder *folder, record_loader *load, void *context)
{
    char *problem = mark_open(&folder->mark, folder->descriptor);
    if (problem == NULL) problem = open_journal(folder);
    if (problem == NULL) problem = database_open(&folder->database, folder->descriptor);
    if (problem == NULL) problem = open_spool(folder);
    if (problem == NULL) problem = load_all(folder, load, context);
    return problem;
}

char *folder_read_copy(const char *copy, const char *original, record_loader *load, void *context)
{
    struct folder *folder = allocate(copy);
    char *problem = lock(folder);
    free(folder->problems.path);
    folder->problems.path = text_copy(text_of(original));
    if (problem == NULL) problem = load_locked(folder, load, context);
    folder_close(folder);
    return problem;
}

char *folder_open(const char *path, record_loader *load, void *context, struct folder **opened,
                  bool *may_pass)
{
    struct folder *folder = allocate(path);
    char *problem = lock(folder);
    if (problem == NULL) problem = load_locked(folder, load, context);
    if (problem == NULL) problem = database_on_loaded(&folder->database, folder->loaded_bytes);
    if (problem == NULL) {
        folder->mark.frame = journal_last(folder->journal);
        problem = mark_set(&folder->mark, &folder->mark.save, last_save(folder));
    }
    *may_pass = folder->problems.may_pass;
    if (problem != NULL) {
        folder_close(folder);
        return problem;
    }
    *opened = folder;
    return NULL;
}

static char *require_empty(struct folder *folder)
{
    DIR *listing = opendir(folder->problems.path);
    if (listing == NULL) return folder_failed_call(&folder->problems, "read");
    const struct dirent *entry = NULL;
    bool empty = true;
    while (empty && (entry = readdir(listing)) != NULL)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    closedir(listing);
    if (empty) return NULL;
    return memory_format("the folder %s is not empty, so it was not formatted. Choose a new one.",
                         folder->problems.path);
}

char *folder_create(const char *path, struct folder **created)
{
    struct folder *folder = allocate(path);
    folder->made = mkdir(path, S_IRWXU) == 0;
    char *problem = folder->made || errno == EEXIST ? lock(folder)
                                                    : folder_failed_call(&folder->problems, "make");
    if (problem == NULL) problem = require_empty(folder);
    if (problem != NULL) {
        folder_close(folder);
        return problem;
    }
    problem = journal_problem(folder, "make", journal_create(folder->descriptor, &folder->journal));
    /* This syncs the journal's names too. */
    if (problem == NULL) problem = database_create(&folder->database, folder->descriptor);
    if (problem == NULL) problem = open_spool(folder);
    if (problem != NULL) folder_discard(folder);
    if (problem == NULL) *created = folder;
    return problem;
}

char *folder_commit(struct folder *folder)
{
    return mark_create(&folder->mark);
}

/* Whatever this cannot remove has no mark, and so can never be started. */
void folder_discard(struct folder *folder)
{
    mark_remove(folder->descriptor);
    journal_remove(folder->descriptor);
    database_destroy(&folder->database);
    if (folder->made) rmdir(folder->problems.path);
    folder_close(folder);
}

char *folder_write(struct folder *folder, struct bytes batch)
{
    char *problem = journal_problem(folder, "write to", journal_write(folder->journal, batch));
    if (problem != NULL) return problem;
    return mark_set(&folder->mark, &folder->mark.frame, journal_last(folder->journal));
}

bool folder_has_spool(const struct folder *folder)
{
    return spool_last(folder->spool) != 0;
}

char *folder_save(struct folder *folder, struct bytes batch, bool may_spool, uint64_t state_bytes)
{
    uint64_t number = last_save(folder) + 1;
    char *problem = NULL;
    folder->state_bytes = state_bytes;
    if (folder_has_spool(folder) || (may_spool && batch.size >= LARGE_SAVE_BYTES)) {
        problem = spool_problem(folder, "write to", spool_add(folder->spool, number, batch));
    } else {
        database_add_list(&folder->database, batch);
        database_add_number(&folder->database, number);
        folder->database_state_bytes = state_bytes;
        problem = database_write(&folder->database, batch.size);
    }
    return problem != NULL ? problem : mark_set(&folder->mark, &folder->mark.save, number);
}

char *folder_fill(struct folder *folder, struct bytes records)
{
    struct buffer journaled = {0};
    struct buffer saved = {0};
    struct record record;
    for (struct bytes rest = records; record_list_next(&rest, &record); records = rest)
        buffer_append(key_is_journaled(record.key) ? &journaled : &saved, records.data,
                      records.size - rest.size);
    INVARIANT(records.size == 0);
    char *problem = journaled.size > 0 ? folder_write(folder, buffer_bytes(&journaled)) : NULL;
    if (problem == NULL && saved.size > 0)
        problem = folder_save(folder, buffer_bytes(&saved), false, 0);
    buffer_free(&journaled);
    buffer_free(&saved);
    return problem;
}

/* A merge's writes have no numbers: those would make each of its tables overlap all before it. The
 * first flush takes them out of the log, where a hole would go unseen. The second puts the number
 * in a table, so a manifest that loses their tables loses the number too. */
static char *end_merge(struct folder *folder)
{
    struct merge merge = folder->merge;
    folder->merge = (struct merge){0};
    spool_reader_close(merge.reader);
    database_flush(&folder->database);
    database_add_number(&folder->database, merge.last_save);
    folder->database_state_bytes = merge.state_bytes;
    char *problem = database_write(&folder->database, 0);
    if (problem != NULL) return problem;
    database_flush(&folder->database);
    return spool_problem(folder, "write to", spool_drop_oldest(folder->spool));
}

/* Until a merge has ended, the spool hides all that it has written. So a crash may cut it short. */
static char *merge_step(struct folder *folder)
{
    struct spool_reader *reader = folder->merge.reader;
    uint64_t until = spool_reader_bytes(reader) + MERGE_STEP_BYTES;
    struct record record;
    do {
        int error = spool_reader_next(reader, &record);
        if (error != 0) return spool_problem(folder, "read", error);
        if (record.key.size > 0) database_add(&folder->database, &record);
    } while (record.key.size > 0 && spool_reader_bytes(reader) < until);
    char *problem = database_write(&folder->database, MERGE_STEP_BYTES);
    return problem == NULL && record.key.size == 0 ? end_merge(folder) : problem;
}

char *folder_merge(struct folder *folder, uint64_t bytes, enum merge_when when)
{
    struct merge *merge = &folder->merge;
    uint64_t full_bytes = MAX(SPOOL_STATES * folder->state_bytes, LEAST_SPOOL_BYTES);
    /* A merge that has paused resumes early, since both files stay on the disk until it ends. */
    if (spool_is_merging(folder->spool)) full_bytes /= 4;
    bool is_due = spool_is_full(folder->spool, full_bytes) ||
                  (when == MERGE_IF_BEGUN && spool_is_merging(folder->spool)) ||
                  (when == MERGE_IF_ANY && folder_has_spool(folder));
    if (!is_due) return NULL;
    if (merge->reader == NULL) {
        merge->reader = spool_read_oldest(folder->spool, &merge->last_save);
        merge->state_bytes = folder->state_bytes;
    }
    uint64_t until = spool_reader_bytes(merge->reader) + bytes;
    char *problem = NULL;
    while (problem == NULL && merge->reader != NULL && spool_reader_bytes(merge->reader) < until)
        problem = merge_step(folder);
    return problem;
}

char *folder_check_presence(struct folder *folder)
{
    if (database_has_gone(&folder->database, folder->descriptor) ||
        file_has_gone(AT_FDCWD, folder->problems.path, folder->descriptor) ||
        mark_has_gone(&folder->mark, folder->descriptor) ||
        journal_has_gone(folder->journal, folder->descriptor) || spool_has_gone(folder->spool))
        return memory_format("the data folder %s, or a file in it, was deleted, moved or replaced "
                             "while this replica ran. If it was moved, put it back. Otherwise "
                             "replace this replica with `pawl cell replace`.",
                             folder->problems.path);
    return NULL;
}

uint64_t folder_tidy(struct folder *folder)
{
    if (folder->merge.reader == NULL)
        compaction_review(&folder->database.compaction, folder->database_state_bytes);
    database_trim_diary(&folder->database);
    return database_count_tables(&folder->database, 0);
}

struct folder_cursor *folder_cursor_open(struct folder *folder, struct bytes prefix)
{
    struct folder_cursor *cursor = memory_allocate(sizeof *cursor);
    *cursor = (struct folder_cursor){folder, database_iterate(&folder->database, prefix),
                                     spool_read(folder->spool)};
    buffer_append(&cursor->prefix, prefix.data, prefix.size);
    return cursor;
}

static int skip_to_prefix(struct folder_cursor *cursor)
{
    int error = 0;
    do error = spool_reader_next(cursor->reader, &cursor->spooled);
    while (error == 0 && cursor->spooled.key.size > 0 &&
           bytes_compare(cursor->spooled.key, buffer_bytes(&cursor->prefix)) < 0);
    cursor->started = true;
    return error;
}

static bool is_in_view(const struct folder_cursor *cursor, struct bytes key)
{
    return key.size > 0 && bytes_start_with(key, buffer_bytes(&cursor->prefix));
}

static bool copy_record(const struct folder_cursor *cursor, struct bytes key, struct buffer *page)
{
    size_t size = 0;
    const char *value = leveldb_iter_value(cursor->iterator, &size);
    if (size < RECORD_CHECKSUM_SIZE) return false;
    size -= RECORD_CHECKSUM_SIZE;
    record_list_put(page, key, bytes_of(value, size));
    const uint8_t *checksum = page->data + page->size - RECORD_CHECKSUM_SIZE;
    return memcmp(checksum, value + size, RECORD_CHECKSUM_SIZE) == 0;
}

char *folder_cursor_read(struct folder_cursor *cursor, size_t bytes, struct buffer *page,
                         bool *last)
{
    const struct record *spooled = &cursor->spooled;
    int error = cursor->started ? 0 : skip_to_prefix(cursor);
    while (error == 0) {
        struct bytes key = database_iterator_key(cursor->iterator);
        bool in_database = is_in_view(cursor, key);
        bool in_spool = is_in_view(cursor, spooled->key);
        *last = !in_database && !in_spool;
        if (*last || page->size > bytes)
            return database_iterator_problem(&cursor->folder->database, cursor->iterator);
        int order =
            in_database && in_spool ? bytes_compare(key, spooled->key) : in_spool - in_database;
        if (order < 0 && !copy_record(cursor, key, page))
            return folder_damaged(cursor->folder->problems.path, "a record fails its checksum");
        if (order <= 0) leveldb_iter_next(cursor->iterator);
        if (order >= 0 && !spooled->erased) record_list_put(page, spooled->key, spooled->value);
        if (order >= 0) error = spool_reader_next(cursor->reader, &cursor->spooled);
    }
    return spool_problem(cursor->folder, "read", error);
}

void folder_cursor_close(struct folder_cursor *cursor)
{
    leveldb_iter_destroy(cursor->iterator);
    spool_reader_close(cursor->reader);
    buffer_free(&cursor->prefix);
    free(cursor);
}
