#include "cell/store/database.h"

#include "cell/core/storage/layout.h"
#include "common/base/file.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIARY_FILE "LOG"
#define CURRENT_FILE "CURRENT"
#define MAX_DIARY_BYTES (1 << 20)
#define KEY_NUMBER '#'
/* Two of these can be in memory at once. */
#define WRITE_BUFFER_BYTES ((size_t)2 << 20)
#define LEVELS 7
#define OPEN_FILES 74 /* The fewest that LevelDB allows. It keeps that many tables mapped. */
#define BLOCK_BYTES ((size_t)32 << 10)
#define KEEP_BATCH_BYTES ((size_t)256 << 10)
#define WORTH_UNMAPPING_BYTES ((uint64_t)4 << 20)

static bool starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

/* Frees LevelDB's error. Only what LevelDB found wrong or missing is damage. It reports a table
 * that was cut short as an I/O error, with the text of EINVAL. */
static char *problem_of(const struct database *database, const char *action, char *error)
{
    if (error == NULL) return NULL;
    bool is_damage = !starts_with(error, "IO error") || strstr(error, strerror(EINVAL)) != NULL;
    char *problem = is_damage ? folder_damaged(database->problems->path, error)
                              : folder_unusable(database->problems, action, error);
    leveldb_free(error);
    return problem;
}

/* ---- Reading ---- */

leveldb_iterator_t *database_iterate(const struct database *database, struct bytes first)
{
    leveldb_readoptions_t *options = leveldb_readoptions_create();
    leveldb_readoptions_set_verify_checksums(options, true);
    leveldb_readoptions_set_fill_cache(options, false);
    leveldb_iterator_t *iterator = leveldb_create_iterator(database->leveldb, options);
    leveldb_readoptions_destroy(options);
    leveldb_iter_seek(iterator, first.size > 0 ? (const char *)first.data : "", first.size);
    return iterator;
}

struct bytes database_iterator_key(const leveldb_iterator_t *iterator)
{
    struct bytes key = {0};
    if (leveldb_iter_valid(iterator))
        key.data = (const void *)leveldb_iter_key(iterator, &key.size);
    return key;
}

char *database_iterator_problem(const struct database *database, const leveldb_iterator_t *iterator)
{
    char *error = NULL;
    leveldb_iter_get_error(iterator, &error);
    return problem_of(database, "read", error);
}

bool database_key_is_number(struct bytes key)
{
    return key.size == 1 + sizeof(uint64_t) && key.data[0] == KEY_NUMBER;
}

/* ---- Opening and closing ---- */

void database_init(struct database *database, const char *path, struct folder_problems *problems)
{
    *database = (struct database){.problems = problems,
                                  .path = memory_format("%s/" DATABASE_FOLDER, path),
                                  .descriptor = -1,
                                  .synced = leveldb_writeoptions_create(),
                                  .batch = leveldb_writebatch_create()};
    leveldb_writeoptions_set_sync(database->synced, true);
}

static void close_leveldb(struct database *database)
{
    compaction_stop(&database->compaction);
    if (database->leveldb != NULL) leveldb_close(database->leveldb);
    database->leveldb = NULL;
}

void database_free(struct database *database)
{
    close_leveldb(database);
    leveldb_writeoptions_destroy(database->synced);
    leveldb_writebatch_destroy(database->batch);
    if (database->descriptor >= 0) close(database->descriptor);
    free(database->path);
}

/* Returns LevelDB's error, for leveldb_free. */
static char *open_leveldb(struct database *database, bool create, bool paranoid)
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
    database->leveldb = leveldb_open(options, database->path, &error);
    leveldb_options_destroy(options);
    return error;
}

static char *sync_own_names(const struct database *database)
{
    return fsync(database->descriptor) == 0 ? NULL : folder_failed_call(database->problems, "sync");
}

/* Opening renames and deletes files, and syncs no directory. */
static char *sync_names(struct database *database, int folder)
{
    database->descriptor = open(database->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (database->descriptor < 0 || fsync(database->descriptor) != 0 || fsync(folder) != 0)
        return folder_failed_call(database->problems, "sync");
    return NULL;
}

char *database_create(struct database *database, int folder)
{
    char *error = open_leveldb(database, true, true);
    char *problem = error != NULL ? folder_unusable(database->problems, "make", error)
                                  : sync_names(database, folder);
    leveldb_free(error);
    return problem;
}

/* A paranoid open refuses a torn last record, which a power cut can leave. A lenient one drops it,
 * and anything else in the log that is unreadable; the saves' numbers then tell which it was. */
static char *recover(struct database *database, int folder)
{
    /* LevelDB reports any failure to reach this file as its absence. */
    if (faccessat(folder, DATABASE_FOLDER "/" CURRENT_FILE, R_OK, AT_EACCESS) != 0 &&
        errno != ENOENT)
        return folder_failed_call(database->problems, "open");
    char *error = open_leveldb(database, false, true);
    if (error != NULL && starts_with(error, "Corruption")) {
        leveldb_free(error);
        error = open_leveldb(database, false, false);
        close_leveldb(database);
        if (error == NULL) error = open_leveldb(database, false, true);
    }
    return problem_of(database, "open", error);
}

static char *find_last_save(struct database *database)
{
    leveldb_iterator_t *iterator = database_iterate(database, KEY_OF(KEY_NUMBER));
    size_t count = 0;
    for (; database_key_is_number(database_iterator_key(iterator)); leveldb_iter_next(iterator)) {
        database->last_save = buffer_read_u64(database_iterator_key(iterator).data + 1);
        count++;
    }
    char *problem = database_iterator_problem(database, iterator);
    leveldb_iter_destroy(iterator);
    if (problem != NULL || count <= 1) return problem;
    return folder_damaged(database->problems->path,
                          "writes are missing from the middle of its log");
}

char *database_open(struct database *database, int folder)
{
    char *problem = recover(database, folder);
    if (problem == NULL) problem = sync_names(database, folder);
    return problem != NULL ? problem : find_last_save(database);
}

/* LevelDB keeps the tables that it has read mapped, where they count as this process's memory. */
static char *unmap_tables(struct database *database)
{
    close_leveldb(database);
    char *problem = problem_of(database, "open", open_leveldb(database, false, true));
    return problem != NULL ? problem : sync_own_names(database);
}

char *database_on_loaded(struct database *database, uint64_t loaded_bytes)
{
    char *problem = loaded_bytes >= WORTH_UNMAPPING_BYTES ? unmap_tables(database) : NULL;
    compaction_start(&database->compaction, database->leveldb, loaded_bytes);
    return problem;
}

void database_destroy(struct database *database)
{
    close_leveldb(database);
    leveldb_options_t *options = leveldb_options_create();
    char *error = NULL;
    leveldb_destroy_db(options, database->path, &error);
    leveldb_free(error);
    leveldb_options_destroy(options);
}

/* ---- Writing ---- */

void database_add(struct database *database, const struct record *record)
{
    const char *key = (const char *)record->key.data;
    if (record->erased)
        leveldb_writebatch_delete(database->batch, key, record->key.size);
    else
        leveldb_writebatch_put(database->batch, key, record->key.size,
                               (const char *)record->value.data,
                               record->value.size + RECORD_CHECKSUM_SIZE);
}

void database_add_list(struct database *database, struct bytes records)
{
    for (struct record record; record_list_next(&records, &record);)
        database_add(database, &record);
    INVARIANT(records.size == 0);
}

void database_add_number(struct database *database, uint64_t save)
{
    struct buffer records = {0};
    struct record_writer writer = record_writer(&records, KEY_OF(KEY_NUMBER));
    uint64_t numbers[] = {htobe64(database->last_save), htobe64(save)};
    writer.sink.erase(&writer.sink, bytes_of(&numbers[0], sizeof numbers[0]));
    writer.sink.put(&writer.sink, bytes_of(&numbers[1], sizeof numbers[1]), (struct bytes){0});
    database_add_list(database, buffer_bytes(&records));
    buffer_free(&records);
    database->last_save = save;
}

char *database_write(struct database *database, size_t size)
{
    char *error = NULL;
    leveldb_write(database->leveldb, database->synced, database->batch, &error);
    if (size > KEEP_BATCH_BYTES) {
        leveldb_writebatch_destroy(database->batch);
        database->batch = leveldb_writebatch_create();
    } else {
        leveldb_writebatch_clear(database->batch);
    }
    /* A compaction that met a damaged table fails the writes after it. */
    if (error != NULL) return problem_of(database, "write to", error);
    /* The write may have gone to a new log file, whose name LevelDB does not sync. */
    return sync_own_names(database);
}

/* It compacts a range that holds no key. */
void database_flush(struct database *database)
{
    leveldb_compact_range(database->leveldb, "\x80", 1, "\x80", 1);
}

/* ---- Inspection ---- */

uint64_t database_count_tables(const struct database *database, int level)
{
    char *name = memory_format("leveldb.num-files-at-level%d", level);
    char *files = leveldb_property_value(database->leveldb, name);
    uint64_t count = files != NULL ? strtoull(files, NULL, 10) : 0;
    leveldb_free(files);
    free(name);
    return count;
}

/* False too if the folder cannot be listed just now. */
static bool lacks_files(const struct database *database)
{
    uint64_t tables = 0;
    for (int level = 0; level < LEVELS; level++) tables += database_count_tables(database, level);
    DIR *listing = opendir(database->path);
    if (listing == NULL) return false;
    uint64_t tables_found = 0;
    bool has_log = false;
    bool has_manifest = false;
    bool has_current = false;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        tables_found += fnmatch("*.ldb", entry->d_name, 0) == 0;
        has_log |= fnmatch("*.log", entry->d_name, 0) == 0;
        has_manifest |= starts_with(entry->d_name, "MANIFEST-");
        has_current |= strcmp(entry->d_name, CURRENT_FILE) == 0;
    }
    closedir(listing);
    return tables_found < tables || !has_log || !has_manifest || !has_current;
}

bool database_has_gone(struct database *database, int folder)
{
    /* A listing can miss a file while LevelDB replaces it, but hardly twice in a row. */
    bool lacked = database->seemed_to_lack;
    database->seemed_to_lack = lacks_files(database);
    return (lacked && database->seemed_to_lack) ||
           file_has_gone(folder, DATABASE_FOLDER, database->descriptor);
}

void database_trim_diary(const struct database *database)
{
    struct stat diary;
    if (fstatat(database->descriptor, DIARY_FILE, &diary, 0) != 0 ||
        diary.st_size <= MAX_DIARY_BYTES)
        return;
    int emptied = openat(database->descriptor, DIARY_FILE, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (emptied >= 0) close(emptied);
}
