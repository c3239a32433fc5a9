/* What Paxos must remember goes to the journal, and all else to LevelDB. A large save, and any that
 * follows one, gets there by way of the spool.
 *
 * LevelDB can lose the end or the middle of its log without a word. So saves are numbered, and each
 * puts a record with its own number and erases its predecessor's: a hole leaves two such records.
 * The mark has the last numbers that were reported durable, the journal's too, which exposes a lost
 * end. It is not synced, as it may lag but must never lead. */
#include "cell/store/folder.h"

#include "cell/core/storage/layout.h"
#include "cell/store/compaction.h"
#include "cell/store/journal.h"
#include "cell/store/spool.h"
#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <leveldb/c.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK_FILE "mark"
#define DIARY_FILE DATABASE_FOLDER "/LOG"
#define CURRENT_FILE DATABASE_FOLDER "/CURRENT"
#define MAX_DIARY_BYTES (1 << 20)
#define KEY_BATCH '#'
/* Two of these can be in memory at once. */
#define WRITE_BUFFER_BYTES ((size_t)2 << 20)
#define LEVELS 7
#define OPEN_FILES 74 /* The fewest that LevelDB allows. It keeps that many tables mapped. */
#define BLOCK_BYTES ((size_t)32 << 10)
#define LOAD_PAGE_BYTES ((size_t)1 << 20)
#define KEEP_BATCH_BYTES ((size_t)256 << 10)
#define WORTH_UNMAPPING_BYTES ((uint64_t)4 << 20)
#define LARGE_SAVE_BYTES ((size_t)256 << 10)
/* A merge rewrites about the whole state, so the spool is full only at this many times the state's
 * size, or else at the next. */
#define SPOOL_STATES 2
#define LEAST_SPOOL_BYTES ((uint64_t)16 << 20)
#define MERGE_STEP_BYTES ((uint64_t)1 << 20)

struct mark {
    uint64_t batch; /* All big-endian. */
    uint64_t frame;
    uint64_t checksum;
};

/* Of the spool's older file into LevelDB. */
struct merge {
    struct spool_reader *reader; /* NULL unless one is under way. */
    uint64_t last_batch;
    uint64_t state_bytes;
};

struct folder {
    char *path;
    char *database_path;
    bool made; /* By folder_create, rather than found empty. */
    int descriptor;
    int database_descriptor;
    int mark_descriptor;
    pthread_mutex_t mark_mutex;
    struct mark mark;
    struct journal *journal;
    struct buffer journaled; /* Its records, during the start. */
    struct spool *spool;
    struct merge merge;
    leveldb_t *database;
    leveldb_writeoptions_t *synced;
    leveldb_writebatch_t *batch;
    uint64_t last_batch;           /* In LevelDB. The spool has any later ones. */
    uint64_t state_bytes;          /* As of the last save. */
    uint64_t database_state_bytes; /* As of `last_batch`. */
    uint64_t loaded_bytes;
    struct compaction compaction;
    atomic_bool may_pass; /* The last problem was the system's, and not the data's. */
    bool seemed_to_lack;  /* The last inspection missed one of LevelDB's files. */
};

struct folder_cursor {
    struct folder *folder;
    leveldb_iterator_t *iterator;
    struct spool_reader *reader;
    struct record spooled; /* The reader's next. */
    bool started;
    struct buffer prefix;
};

/* It is overwritten in place. A write that is cut short spoils one copy, and leaves the other with
 * either the new numbers or the last that anyone was told of. */
struct mark_file {
    struct mark copies[2];
};

char *folder_damaged(const char *path, const char *cause)
{
    return memory_format(
        "the data folder %s cannot be used: %s. Replace this replica with `pawl cell replace`. Do "
        "not format it again or put back an older copy: it would forget what it has promised.",
        path, cause);
}

static char *unusable(struct folder *folder, const char *action, const char *cause)
{
    folder->may_pass = true;
    return memory_format("cannot %s the data folder %s: %s. Free some space, or repair the disk or "
                         "the permissions, and try again; nothing acknowledged has been lost.",
                         action, folder->path, cause);
}

static char *failed_call(struct folder *folder, const char *action)
{
    return unusable(folder, action, strerror(errno));
}

static char *journal_problem(struct folder *folder, const char *action, int error)
{
    if (error == JOURNAL_DAMAGED) return folder_damaged(folder->path, "its journal is damaged");
    return error != 0 ? unusable(folder, action, strerror(error)) : NULL;
}

static char *spool_problem(struct folder *folder, const char *action, int error)
{
    if (error == SPOOL_DAMAGED) return folder_damaged(folder->path, "its spool is damaged");
    return error != 0 ? unusable(folder, action, strerror(error)) : NULL;
}

static struct folder *allocate(const char *path)
{
    struct folder *folder = memory_allocate(sizeof *folder);
    *folder = (struct folder){.path = text_copy(text_of(path)),
                              .database_path = memory_format("%s/" DATABASE_FOLDER, path),
                              .descriptor = -1,
                              .database_descriptor = -1,
                              .mark_descriptor = -1,
                              .mark_mutex = PTHREAD_MUTEX_INITIALIZER,
                              .synced = leveldb_writeoptions_create(),
                              .batch = leveldb_writebatch_create()};
    leveldb_writeoptions_set_sync(folder->synced, true);
    return folder;
}

static void close_database(struct folder *folder)
{
    compaction_stop(&folder->compaction);
    if (folder->database != NULL) leveldb_close(folder->database);
    folder->database = NULL;
}

void folder_close(struct folder *folder)
{
    close_database(folder);
    if (folder->journal != NULL) journal_close(folder->journal);
    if (folder->merge.reader != NULL) spool_reader_close(folder->merge.reader);
    if (folder->spool != NULL) spool_close(folder->spool);
    buffer_free(&folder->journaled);
    leveldb_writeoptions_destroy(folder->synced);
    leveldb_writebatch_destroy(folder->batch);
    if (folder->mark_descriptor >= 0) close(folder->mark_descriptor);
    if (folder->database_descriptor >= 0) close(folder->database_descriptor);
    if (folder->descriptor >= 0) close(folder->descriptor);
    free(folder->database_path);
    free(folder->path);
    free(folder);
}

/* LevelDB's own lock is dropped by any close of its file, so the folder itself is locked. */
static char *lock(struct folder *folder)
{
    folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0 && errno == ENOENT) {
        return memory_format(
            "the data folder %s does not exist. If it was moved, or its disk is not mounted, put "
            "that right. If it is lost, replace this replica with `pawl cell replace`.",
            folder->path);
    }
    if (folder->descriptor < 0) return failed_call(folder, "open");
    if (flock(folder->descriptor, LOCK_EX | LOCK_NB) == 0) return NULL;
    if (errno != EWOULDBLOCK) return failed_call(folder, "lock");
    folder->may_pass = true;
    return memory_format("the data folder %s is in use by another pawld. Stop that one first.",
                         folder->path);
}

/* Returns LevelDB's error, for leveldb_free. */
static char *open_database(struct folder *folder, bool create, bool paranoid)
{
    leveldb_options_t *options = leveldb_options_create();
    leveldb_options_set_create_if_missing(options, create);
    leveldb_options_set_error_if_exists(options, create);
    leveldb_options_set_paranoid_checks(options, paranoid);
    leveldb_options_set_compression(options, leveldb_no_compression);
    leveldb_options_set_write_buffer_size(options, WRITE_BUFFER_BYTES);
    leveldb_options_set_max_open_files(options, OPEN_FILES);
    leveldb_options_set_block_size(options, BLOCK_BYTES);
    char *error = NULL;
    folder->database = leveldb_open(options, folder->database_path, &error);
    leveldb_options_destroy(options);
    return error;
}

static bool starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

/* Frees LevelDB's error. Only what LevelDB found wrong or missing is damage. It reports a table
 * that was cut short as an I/O error, with the text of EINVAL. */
static char *database_problem(struct folder *folder, const char *action, char *error)
{
    if (error == NULL) return NULL;
    bool is_damage = !starts_with(error, "IO error") || strstr(error, strerror(EINVAL)) != NULL;
    char *problem =
        is_damage ? folder_damaged(folder->path, error) : unusable(folder, action, error);
    leveldb_free(error);
    return problem;
}

/* A paranoid open refuses a torn last record, which a power cut can leave. A lenient one drops it,
 * and anything else in the log that is unreadable; the batch numbers then tell which it was. */
static char *recover_database(struct folder *folder)
{
    /* LevelDB reports any failure to reach this file as its absence. */
    if (faccessat(folder->descriptor, CURRENT_FILE, R_OK, AT_EACCESS) != 0 && errno != ENOENT)
        return failed_call(folder, "open");
    char *error = open_database(folder, false, true);
    if (error != NULL && starts_with(error, "Corruption")) {
        leveldb_free(error);
        error = open_database(folder, false, false);
        close_database(folder);
        if (error == NULL) error = open_database(folder, false, true);
    }
    return database_problem(folder, "open", error);
}

/* Opening renames and deletes files, and syncs no directory. */
static char *sync_names(struct folder *folder)
{
    folder->database_descriptor = open(folder->database_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->database_descriptor < 0 || fsync(folder->database_descriptor) != 0 ||
        fsync(folder->descriptor) != 0)
        return failed_call(folder, "sync");
    return NULL;
}

static uint64_t mark_checksum(const struct mark *mark)
{
    return htobe64(hash_checksum(bytes_of(mark, offsetof(struct mark, checksum))));
}

static struct mark_file mark_file_of(const struct folder *folder)
{
    struct mark mark = folder->mark;
    mark.checksum = mark_checksum(&mark);
    return (struct mark_file){{mark, mark}};
}

static char *read_mark(struct folder *folder, struct mark *mark)
{
    folder->mark_descriptor = openat(folder->descriptor, MARK_FILE, O_RDWR | O_CLOEXEC);
    if (folder->mark_descriptor < 0 && errno == ENOENT)
        return folder_damaged(folder->path, "it was never formatted, or has lost its file `mark`");
    if (folder->mark_descriptor < 0) return failed_call(folder, "open");
    struct mark_file file;
    ssize_t size = pread(folder->mark_descriptor, &file, sizeof file, 0);
    if (size < 0) return failed_call(folder, "read");
    for (size_t i = 0; i < (size_t)size / sizeof *mark; i++) {
        *mark = file.copies[i];
        if (mark->checksum == mark_checksum(mark)) return NULL;
    }
    return folder_damaged(folder->path, "its file `mark` is damaged");
}

static uint64_t last_save(const struct folder *folder)
{
    return MAX(folder->last_batch, spool_last(folder->spool));
}

/* Sets one of the mark's numbers, and writes it unless the folder has yet to be committed. */
static char *write_mark(struct folder *folder, uint64_t *field, uint64_t number)
{
    pthread_mutex_lock(&folder->mark_mutex);
    *field = htobe64(number);
    struct mark_file file = mark_file_of(folder);
    ssize_t size = sizeof file;
    if (folder->mark_descriptor >= 0) size = pwrite(folder->mark_descriptor, &file, sizeof file, 0);
    pthread_mutex_unlock(&folder->mark_mutex);
    if (size == sizeof file) return NULL;
    return size < 0 ? failed_call(folder, "write to") : unusable(folder, "write to", "short write");
}

static char *open_journal(struct folder *folder, uint64_t marked)
{
    int error = journal_open(folder->descriptor, &folder->journaled, &folder->journal);
    if (error == 0 && journal_last(folder->journal) < marked)
        return folder_damaged(folder->path, "the latest writes are missing from its journal");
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

static leveldb_iterator_t *create_iterator(const struct folder *folder, struct bytes first)
{
    leveldb_readoptions_t *options = leveldb_readoptions_create();
    leveldb_readoptions_set_verify_checksums(options, true);
    leveldb_readoptions_set_fill_cache(options, false);
    leveldb_iterator_t *iterator = leveldb_create_iterator(folder->database, options);
    leveldb_readoptions_destroy(options);
    leveldb_iter_seek(iterator, first.size > 0 ? (const char *)first.data : "", first.size);
    return iterator;
}

/* Empty past the last. */
static struct bytes iterator_key(const leveldb_iterator_t *iterator)
{
    struct bytes key = {0};
    if (leveldb_iter_valid(iterator))
        key.data = (const void *)leveldb_iter_key(iterator, &key.size);
    return key;
}

/* An iterator steps over a bad block and stays valid. */
static char *iterator_problem(struct folder *folder, const leveldb_iterator_t *iterator)
{
    char *error = NULL;
    leveldb_iter_get_error(iterator, &error);
    return database_problem(folder, "read", error);
}

static bool is_batch_key(struct bytes key)
{
    return key.size == 1 + sizeof(uint64_t) && key.data[0] == KEY_BATCH;
}

/* Finds out whether any save is lost, before the core can see the effects of that. */
static char *open_saves(struct folder *folder, uint64_t marked)
{
    leveldb_iterator_t *iterator = create_iterator(folder, KEY_OF(KEY_BATCH));
    size_t count = 0;
    for (; is_batch_key(iterator_key(iterator)); leveldb_iter_next(iterator), count++)
        folder->last_batch = buffer_read_u64(iterator_key(iterator).data + 1);
    char *problem = iterator_problem(folder, iterator);
    leveldb_iter_destroy(iterator);
    if (problem != NULL) return problem;
    if (count > 1)
        return folder_damaged(folder->path, "writes are missing from the middle of its log");
    int error = spool_open(folder->descriptor, folder->last_batch, marked, &folder->spool);
    if (error == SPOOL_DAMAGED)
        return folder_damaged(folder->path, "its latest writes are missing");
    return spool_problem(folder, "open", error);
}

static const char *load_page(struct folder *folder, struct bytes page, record_loader *load,
                             void *context)
{
    const char *cause = NULL;
    for (struct record record; cause == NULL && record_list_next(&page, &record);) {
        if (is_batch_key(record.key)) continue;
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
    return cause != NULL ? folder_damaged(folder->path, cause) : NULL;
}

static char *load_locked(struct folder *folder, record_loader *load, void *context)
{
    struct mark mark = {0};
    char *problem = read_mark(folder, &mark);
    if (problem == NULL) problem = open_journal(folder, be64toh(mark.frame));
    if (problem == NULL) problem = recover_database(folder);
    if (problem == NULL) problem = sync_names(folder);
    if (problem == NULL) problem = open_saves(folder, be64toh(mark.batch));
    if (problem == NULL) problem = load_all(folder, load, context);
    return problem;
}

char *folder_read_copy(const char *copy, const char *original, record_loader *load, void *context)
{
    struct folder *folder = allocate(copy);
    char *problem = lock(folder);
    free(folder->path);
    folder->path = text_copy(text_of(original));
    if (problem == NULL) problem = load_locked(folder, load, context);
    folder_close(folder);
    return problem;
}

/* LevelDB keeps the tables that it has read mapped, where they count as this process's memory. */
static char *unmap_tables(struct folder *folder)
{
    if (folder->loaded_bytes < WORTH_UNMAPPING_BYTES) return NULL;
    close_database(folder);
    char *problem = database_problem(folder, "open", open_database(folder, false, true));
    if (problem != NULL) return problem;
    return fsync(folder->database_descriptor) == 0 ? NULL : failed_call(folder, "sync");
}

char *folder_open(const char *path, record_loader *load, void *context, struct folder **opened,
                  bool *may_pass)
{
    struct folder *folder = allocate(path);
    char *problem = lock(folder);
    if (problem == NULL) problem = load_locked(folder, load, context);
    if (problem == NULL) problem = unmap_tables(folder);
    if (problem == NULL) {
        folder->mark.frame = htobe64(journal_last(folder->journal));
        problem = write_mark(folder, &folder->mark.batch, last_save(folder));
    }
    *may_pass = folder->may_pass;
    if (problem != NULL) {
        folder_close(folder);
        return problem;
    }
    compaction_start(&folder->compaction, folder->database, folder->loaded_bytes);
    *opened = folder;
    return NULL;
}

static char *require_empty(struct folder *folder)
{
    DIR *listing = opendir(folder->path);
    if (listing == NULL) return failed_call(folder, "read");
    const struct dirent *entry = NULL;
    bool empty = true;
    while (empty && (entry = readdir(listing)) != NULL)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    closedir(listing);
    if (empty) return NULL;
    return memory_format("the folder %s is not empty, so it was not formatted. Choose a new one.",
                         folder->path);
}

char *folder_create(const char *path, struct folder **created)
{
    struct folder *folder = allocate(path);
    folder->made = mkdir(path, S_IRWXU) == 0;
    char *problem = folder->made || errno == EEXIST ? lock(folder) : failed_call(folder, "make");
    if (problem == NULL) problem = require_empty(folder);
    if (problem != NULL) {
        folder_close(folder);
        return problem;
    }
    char *error = open_database(folder, true, true);
    if (error != NULL) problem = unusable(folder, "make", error);
    leveldb_free(error);
    if (problem == NULL)
        problem =
            journal_problem(folder, "make", journal_create(folder->descriptor, &folder->journal));
    if (problem == NULL) problem = sync_names(folder);
    if (problem == NULL) problem = open_saves(folder, 0);
    if (problem != NULL) folder_discard(folder);
    if (problem == NULL) *created = folder;
    return problem;
}

char *folder_commit(struct folder *folder)
{
    struct mark_file file = mark_file_of(folder);
    char *path = memory_format("%s/" MARK_FILE, folder->path);
    int error = file_write(path, bytes_of(&file, sizeof file), S_IRUSR | S_IWUSR);
    free(path);
    if (error == 0) error = file_sync_parent(folder->path);
    return error == 0 ? NULL : unusable(folder, "write to", strerror(error));
}

/* Whatever this cannot remove has no mark, and so can never be started. */
void folder_discard(struct folder *folder)
{
    close_database(folder);
    unlinkat(folder->descriptor, MARK_FILE, 0);
    journal_remove(folder->descriptor);
    leveldb_options_t *options = leveldb_options_create();
    char *error = NULL;
    leveldb_destroy_db(options, folder->database_path, &error);
    leveldb_free(error);
    leveldb_options_destroy(options);
    if (folder->made) rmdir(folder->path);
    folder_close(folder);
}

char *folder_write(struct folder *folder, struct bytes batch)
{
    char *problem = journal_problem(folder, "write to", journal_write(folder->journal, batch));
    if (problem != NULL) return problem;
    return write_mark(folder, &folder->mark.frame, journal_last(folder->journal));
}

static void add_record(struct folder *folder, const struct record *record)
{
    const char *key = (const char *)record->key.data;
    if (record->erased)
        leveldb_writebatch_delete(folder->batch, key, record->key.size);
    else
        leveldb_writebatch_put(folder->batch, key, record->key.size,
                               (const char *)record->value.data,
                               record->value.size + RECORD_CHECKSUM_SIZE);
}

static void add_records(struct folder *folder, struct bytes records)
{
    for (struct record record; record_list_next(&records, &record);) add_record(folder, &record);
    INVARIANT(records.size == 0);
}

static void add_number(struct folder *folder, uint64_t number)
{
    struct buffer records = {0};
    struct record_writer writer = record_writer(&records, KEY_OF(KEY_BATCH));
    uint64_t numbers[] = {htobe64(folder->last_batch), htobe64(number)};
    writer.sink.erase(&writer.sink, bytes_of(&numbers[0], sizeof numbers[0]));
    writer.sink.put(&writer.sink, bytes_of(&numbers[1], sizeof numbers[1]), (struct bytes){0});
    add_records(folder, buffer_bytes(&records));
    buffer_free(&records);
    folder->last_batch = number;
}

static char *write_database(struct folder *folder, size_t size)
{
    char *error = NULL;
    leveldb_write(folder->database, folder->synced, folder->batch, &error);
    if (size > KEEP_BATCH_BYTES) {
        leveldb_writebatch_destroy(folder->batch);
        folder->batch = leveldb_writebatch_create();
    } else {
        leveldb_writebatch_clear(folder->batch);
    }
    /* A compaction that met a damaged table fails the writes after it. */
    if (error != NULL) return database_problem(folder, "write to", error);
    /* The write may have gone to a new log file, whose name LevelDB does not sync. */
    return fsync(folder->database_descriptor) == 0 ? NULL : failed_call(folder, "sync");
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
        add_records(folder, batch);
        add_number(folder, number);
        folder->database_state_bytes = state_bytes;
        problem = write_database(folder, batch.size);
    }
    return problem != NULL ? problem : write_mark(folder, &folder->mark.batch, number);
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

/* Moves what is in LevelDB's log to a table, by compacting a range that holds no key. */
static void flush_database(struct folder *folder)
{
    leveldb_compact_range(folder->database, "\x80", 1, "\x80", 1);
}

/* A merge's writes have no numbers: those would make each of its tables overlap all before it. The
 * first flush takes them out of the log, where a hole would go unseen. The second puts the number
 * in a table, so a manifest that loses their tables loses the number too. */
static char *end_merge(struct folder *folder)
{
    struct merge merge = folder->merge;
    folder->merge = (struct merge){0};
    spool_reader_close(merge.reader);
    flush_database(folder);
    add_number(folder, merge.last_batch);
    folder->database_state_bytes = merge.state_bytes;
    char *problem = write_database(folder, 0);
    if (problem != NULL) return problem;
    flush_database(folder);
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
        if (record.key.size > 0) add_record(folder, &record);
    } while (record.key.size > 0 && spool_reader_bytes(reader) < until);
    char *problem = write_database(folder, MERGE_STEP_BYTES);
    return problem == NULL && record.key.size == 0 ? end_merge(folder) : problem;
}

char *folder_merge(struct folder *folder, uint64_t bytes, enum merge_when when)
{
    struct merge *merge = &folder->merge;
    uint64_t full_bytes = MAX(SPOOL_STATES * folder->state_bytes, LEAST_SPOOL_BYTES);
    bool is_due = spool_is_full(folder->spool, full_bytes) ||
                  (when == MERGE_IF_BEGUN && spool_is_merging(folder->spool)) ||
                  (when == MERGE_IF_ANY && folder_has_spool(folder));
    if (!is_due) return NULL;
    if (merge->reader == NULL) {
        merge->reader = spool_read_oldest(folder->spool, &merge->last_batch);
        merge->state_bytes = folder->state_bytes;
    }
    uint64_t until = spool_reader_bytes(merge->reader) + bytes;
    char *problem = NULL;
    while (problem == NULL && merge->reader != NULL && spool_reader_bytes(merge->reader) < until)
        problem = merge_step(folder);
    return problem;
}

static uint64_t count_tables(struct folder *folder, int level)
{
    char *name = memory_format("leveldb.num-files-at-level%d", level);
    char *files = leveldb_property_value(folder->database, name);
    uint64_t count = files != NULL ? strtoull(files, NULL, 10) : 0;
    leveldb_free(files);
    free(name);
    return count;
}

/* False too if the folder cannot be listed just now. */
static bool database_lacks_files(struct folder *folder)
{
    uint64_t tables = 0;
    for (int level = 0; level < LEVELS; level++) tables += count_tables(folder, level);
    DIR *listing = opendir(folder->database_path);
    if (listing == NULL) return false;
    uint64_t tables_found = 0;
    bool has_log = false;
    bool has_manifest = false;
    bool has_current = false;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        tables_found += fnmatch("*.ldb", entry->d_name, 0) == 0;
        has_log |= fnmatch("*.log", entry->d_name, 0) == 0;
        has_manifest |= starts_with(entry->d_name, "MANIFEST-");
        has_current |= strcmp(entry->d_name, "CURRENT") == 0;
    }
    closedir(listing);
    return tables_found < tables || !has_log || !has_manifest || !has_current;
}

char *folder_check_presence(struct folder *folder)
{
    /* A listing can miss a file while LevelDB replaces it, but hardly twice in a row. */
    bool lacked = folder->seemed_to_lack;
    folder->seemed_to_lack = database_lacks_files(folder);
    if ((lacked && folder->seemed_to_lack) ||
        file_has_gone(AT_FDCWD, folder->path, folder->descriptor) ||
        file_has_gone(folder->descriptor, DATABASE_FOLDER, folder->database_descriptor) ||
        file_has_gone(folder->descriptor, MARK_FILE, folder->mark_descriptor) ||
        journal_has_gone(folder->journal, folder->descriptor) || spool_has_gone(folder->spool))
        return memory_format("the data folder %s, or a file in it, was deleted, moved or replaced "
                             "while this replica ran. If it was moved, put it back. Otherwise "
                             "replace this replica with `pawl cell replace`.",
                             folder->path);
    return NULL;
}

uint64_t folder_tidy(struct folder *folder)
{
    if (folder->merge.reader == NULL)
        compaction_review(&folder->compaction, folder->database_state_bytes);
    struct stat diary;
    if (fstatat(folder->descriptor, DIARY_FILE, &diary, 0) == 0 &&
        diary.st_size > MAX_DIARY_BYTES) {
        int emptied = openat(folder->descriptor, DIARY_FILE, O_WRONLY | O_TRUNC | O_CLOEXEC);
        if (emptied >= 0) close(emptied);
    }
    return count_tables(folder, 0);
}

struct folder_cursor *folder_cursor_open(struct folder *folder, struct bytes prefix)
{
    struct folder_cursor *cursor = memory_allocate(sizeof *cursor);
    *cursor =
        (struct folder_cursor){folder, create_iterator(folder, prefix), spool_read(folder->spool)};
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
        struct bytes key = iterator_key(cursor->iterator);
        bool in_database = is_in_view(cursor, key);
        bool in_spool = is_in_view(cursor, spooled->key);
        *last = !in_database && !in_spool;
        if (*last || page->size > bytes) return iterator_problem(cursor->folder, cursor->iterator);
        int order =
            in_database && in_spool ? bytes_compare(key, spooled->key) : in_spool - in_database;
        if (order < 0 && !copy_record(cursor, key, page))
            return folder_damaged(cursor->folder->path, "a record fails its checksum");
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
