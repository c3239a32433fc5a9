#include "cell/store/folder.h"
#include "common/base/file.h"
#include "common/base/memory.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define VALUE_BYTES 1000

static char root[] = P_tmpdir "/pawl-store-XXXXXX";
static struct folder *folder;
static unsigned loaded;
static bool may_pass;

static const char *count_record(void *context, struct bytes key, struct bytes value)
{
    (void)context;
    (void)key;
    loaded++;
    return value.size == VALUE_BYTES ? NULL : "a value has changed";
}

static char *reopen(void)
{
    if (folder != NULL) folder_close(folder);
    folder = NULL;
    loaded = 0;
    return folder_open("data", count_record, NULL, &folder, &may_pass);
}

static char *try_write(uint64_t number)
{
    static const uint8_t value[VALUE_BYTES] = {1};
    struct buffer key = {0};
    struct buffer batch = {0};
    buffer_format(&key, "s%04u", (unsigned)number);
    record_list_put(&batch, buffer_bytes(&key), bytes_of(value, sizeof value));
    char *problem = folder_save(folder, buffer_bytes(&batch), true, 0);
    buffer_free(&key);
    buffer_free(&batch);
    return problem;
}

static void write_records(uint64_t first, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) cr_assert_null(try_write(first + i));
}

static void expect_problem(char *problem, const char *phrase)
{
    cr_assert_not_null(problem);
    cr_assert_not_null(strstr(problem, phrase), "%s", problem);
    cr_assert_not_null(strstr(problem, "data"), "the folder is not named: %s", problem);
    free(problem);
}

/* Closes the folder, and replaces `size` bytes of a file, counted back from its end. */
static void overwrite(const char *pattern, long from_end, size_t size, int byte)
{
    if (folder != NULL) folder_close(folder);
    folder = NULL;
    glob_t found;
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0);
    FILE *file = fopen(found.gl_pathv[found.gl_pathc - 1], "r+");
    globfree(&found);
    cr_assert_eq(fseek(file, -from_end, SEEK_END), 0);
    for (size_t i = 0; i < size; i++) (void)fputc(byte, file);
    cr_assert_eq(fclose(file), 0);
}

static void begin(void)
{
    cr_assert_not_null(mkdtemp(root));
    cr_assert_eq(chdir(root), 0);
    cr_assert_null(folder_create("data", &folder));
    write_records(0, 1);
    cr_assert_null(folder_commit(folder));
    cr_assert_null(reopen());
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void end(void)
{
    if (folder != NULL) folder_close(folder);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(folder, .init = begin, .fini = end, .timeout = 120);

Test(folder, what_was_written_is_loaded_again)
{
    write_records(1, 9);
    cr_assert_null(reopen());
    cr_assert_eq(loaded, 10);
}

static const char *note_key(void *context, struct bytes key, struct bytes value)
{
    (void)value;
    buffer_append(context, key.data, 1);
    return NULL;
}

Test(folder, journal_and_database_load_as_one_in_key_order)
{
    struct buffer bytes = {0};
    for (const char *key = "pgif"; *key != '\0'; key++)
        record_list_put(&bytes, bytes_of(key, 1), (struct bytes){0});
    cr_assert_null(folder_fill(folder, buffer_bytes(&bytes)));
    folder_close(folder);
    bytes.size = 0;
    cr_assert_null(folder_open("data", note_key, &bytes, &folder, &may_pass));
    cr_assert(text_equal(bytes_text(buffer_bytes(&bytes)), TEXT("fgips")));
    buffer_free(&bytes);
}

Test(folder, a_second_opening_is_refused_and_leaves_the_lock_in_place)
{
    struct folder *second = NULL;
    for (int attempt = 0; attempt < 2; attempt++)
        expect_problem(folder_open("data", count_record, NULL, &second, &may_pass), "in use");
    write_records(1, 1);
}

Test(folder, opening_never_creates)
{
    struct folder *other = NULL;
    expect_problem(folder_open("data-2", count_record, NULL, &other, &may_pass), "does not exist");
    cr_assert_eq(mkdir("data-2", S_IRWXU), 0);
    expect_problem(folder_open("data-2", count_record, NULL, &other, &may_pass), "never formatted");
    cr_assert_eq(rmdir("data-2"), 0, "it is no longer empty");
}

Test(folder, creating_never_overwrites)
{
    folder_close(folder);
    folder = NULL;
    expect_problem(folder_create("data", &folder), "not empty");
    cr_assert_null(reopen());
    cr_assert_eq(loaded, 1);
}

Test(folder, a_creation_that_was_not_committed_cannot_be_opened_and_a_discarded_one_is_gone)
{
    struct folder *other = NULL;
    cr_assert_null(folder_create("data-2", &other));
    folder_close(other);
    expect_problem(folder_open("data-2", count_record, NULL, &other, &may_pass), "never formatted");
    cr_assert_null(folder_create("data-3", &other));
    folder_discard(other);
    cr_assert_neq(access("data-3", F_OK), 0);
}

Test(folder, a_torn_last_write_that_was_never_reported_is_dropped)
{
    write_records(1, 4);
    struct buffer mark = {0};
    cr_assert_eq(file_read("data/mark", 100, &mark), 0);
    write_records(5, 1);
    overwrite("data/leveldb/*.log", 100, 50, 0xff);
    cr_assert_eq(file_write("data/mark", buffer_bytes(&mark), S_IRUSR | S_IWUSR), 0);
    cr_assert_null(reopen());
    cr_assert_eq(loaded, 5);
    buffer_free(&mark);
}

Test(folder, a_write_of_the_mark_may_be_cut_short_at_any_byte)
{
    struct buffer before = {0};
    struct buffer after = {0};
    cr_assert_eq(file_read("data/mark", 100, &before), 0);
    write_records(1, 1);
    cr_assert_eq(file_read("data/mark", 100, &after), 0);
    for (size_t cut = 0; cut < after.size; cut++) {
        before.data[cut] = after.data[cut];
        cr_assert_eq(file_write("data/mark", buffer_bytes(&before), S_IRUSR | S_IWUSR), 0);
        cr_assert_null(reopen(), "cut after byte %zu", cut);
        cr_assert_eq(loaded, 2);
    }
    buffer_free(&before);
    buffer_free(&after);
}

Test(folder, either_copy_of_the_mark_exposes_a_lost_write_and_with_neither_it_is_refused)
{
    write_records(1, 5);
    overwrite("data/leveldb/*.log", 100, 50, 0xff);
    overwrite("data/mark", 48, 1, 0xff);
    expect_problem(reopen(), "latest writes are missing");
    overwrite("data/mark", 24, 1, 0xff);
    expect_problem(reopen(), "`mark` is damaged");
    overwrite("data/mark", 48, 1, 0);
    expect_problem(reopen(), "latest writes are missing");
}

Test(folder, the_same_tear_in_a_reported_write_is_refused_at_every_start)
{
    write_records(1, 5);
    overwrite("data/leveldb/*.log", 100, 50, 0xff);
    for (int start = 0; start < 2; start++) expect_problem(reopen(), "latest writes are missing");
}

Test(folder, a_hole_in_the_log_is_refused_at_every_start)
{
    write_records(1, 70);
    overwrite("data/leveldb/*.log", 60000, 1, 0xff);
    for (int start = 0; start < 2; start++) expect_problem(reopen(), "middle of its log");
}

Test(folder, a_damaged_table_is_refused)
{
    write_records(1, 5);
    cr_assert_null(reopen());
    overwrite("data/leveldb/*.ldb", 2000, 1, 0xff);
    expect_problem(reopen(), "pawl cell replace");
}

Test(folder, a_write_that_does_not_fit_fails_and_loses_nothing_reported)
{
    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, limit.rlim_max}), 0);
    unsigned written = 1;
    char *problem = NULL;
    while (written < 100 && (problem = try_write(written)) == NULL) written++;
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    expect_problem(problem, "Free some space");
    cr_assert_null(reopen());
    cr_assert_eq(loaded, written);
}

Test(folder, a_cursor_reads_in_pages_what_its_prefix_held_when_it_was_opened)
{
    write_records(10, 5);
    write_records(20, 1);
    struct folder_cursor *cursor = folder_cursor_open(folder, text_bytes(TEXT("s001")));
    write_records(15, 1);
    struct buffer page = {0};
    unsigned pages = 0;
    unsigned records = 0;
    for (bool last = false; !last; pages++) {
        page.size = 0;
        cr_assert_null(folder_cursor_read(cursor, VALUE_BYTES * 3 / 2, &page, &last));
        struct bytes rest = buffer_bytes(&page);
        while (record_list_next(&rest, &(struct record){0})) records++;
    }
    cr_assert_eq(pages, 3);
    cr_assert_eq(records, 5);
    folder_cursor_close(cursor);
    buffer_free(&page);
}
