/* The spool, as a folder uses it. */
#include "cell/store/folder.h"
#include "common/base/memory.h"
#include "tests/unit/scratch.h"

#include <glob.h>
#include <sys/stat.h>

#define KEYS 2000
#define LARGE_SAVE 1000 /* Changes enough to be spooled. */

/* Each key's value follows from its stamp. Zero means that it is absent. */
struct contents {
    uint32_t stamps[KEYS];
};

static struct folder *folder;
static struct contents saved;
static struct contents found;
static unsigned dice = 1;

static unsigned roll(unsigned sides)
{
    return (unsigned)rand_r(&dice) % sides;
}

/* A few are larger than a reader's window. */
static size_t size_of(uint32_t stamp)
{
    return stamp % 100 == 0 ? 16000 + stamp % 9000 : 4 + stamp % 1500;
}

static const char *note_record(void *context, struct bytes key, struct bytes value)
{
    (void)context;
    uint32_t stamp = 0;
    memcpy(&stamp, value.data, sizeof stamp);
    uint32_t *place = &found.stamps[buffer_read_u64(key.data + 1)];
    if (*place != 0 || value.size != size_of(stamp)) return "a record is wrong";
    *place = stamp;
    return NULL;
}

static void close_folder(void)
{
    if (folder != NULL) folder_close(folder);
    folder = NULL;
}

static char *reopen(void)
{
    close_folder();
    found = (struct contents){0};
    return folder_open("data", note_record, NULL, &folder, &(bool){false});
}

static void expect_loaded(const struct contents *expected)
{
    char *problem = reopen();
    cr_assert_null(problem, "%s", problem);
    cr_assert_arr_eq(&found, expected, sizeof found);
}

static void expect_refusal(void)
{
    for (int start = 0; start < 2; start++) {
        char *problem = reopen();
        cr_assert(problem != NULL && strstr(problem, "pawl cell replace") != NULL);
        free(problem);
    }
}

static void save(unsigned changes, bool may_spool)
{
    static uint8_t value[25000];
    struct buffer batch = {0};
    struct buffer key = {0};
    struct record_writer writer = record_writer(&batch, text_bytes(TEXT("s")));
    for (unsigned i = 0; i < changes; i++) {
        unsigned number = roll(KEYS);
        uint32_t stamp = saved.stamps[number] = roll(5) == 0 ? 0 : 1 + roll(1000000);
        key.size = 0;
        buffer_append_u64(&key, number);
        memcpy(value, &stamp, sizeof stamp);
        if (stamp == 0)
            writer.sink.erase(&writer.sink, buffer_bytes(&key));
        else
            writer.sink.put(&writer.sink, buffer_bytes(&key), bytes_of(value, size_of(stamp)));
    }
    cr_assert_null(folder_save(folder, buffer_bytes(&batch), may_spool, 0));
    buffer_free(&key);
    buffer_free(&batch);
}

static void merge_all(void)
{
    while (folder_has_spool(folder)) cr_assert_null(folder_merge(folder, 1, MERGE_IF_ANY));
}

static void expect_read(struct folder_cursor *cursor, const struct contents *expected)
{
    found = (struct contents){0};
    struct buffer page = {0};
    for (bool last = false; !last; page.size = 0) {
        cr_assert_null(folder_cursor_read(cursor, 50000, &page, &last));
        struct bytes rest = buffer_bytes(&page);
        for (struct record record; record_list_next(&rest, &record);)
            if (note_record(NULL, record.key, record.value) != NULL) cr_assert_fail();
    }
    cr_assert_arr_eq(&found, expected, sizeof found);
    folder_cursor_close(cursor);
    buffer_free(&page);
}

static struct buffer read_file(const char *path)
{
    struct buffer contents = {0};
    cr_assert_eq(file_read(path, SIZE_MAX / 2, &contents), 0);
    return contents;
}

static void write_file(const char *path, struct bytes contents)
{
    close_folder();
    cr_assert_eq(file_write(path, contents, S_IRUSR | S_IWUSR), 0);
}

static void begin(void)
{
    scratch_enter();
    cr_assert_null(folder_create("data", &folder));
    save(10, false);
    cr_assert_null(folder_commit(folder));
    expect_loaded(&saved);
}

static void end(void)
{
    close_folder();
    scratch_leave();
}

TestSuite(spool, .init = begin, .fini = end, .timeout = 120);

Test(spool, starts_and_cursors_see_every_save_at_any_point_of_a_merge)
{
    for (int round = 0; round < 25; round++) {
        struct contents fixed = saved;
        struct folder_cursor *cursor = folder_cursor_open(folder, text_bytes(TEXT("s")));
        for (unsigned steps = roll(6); steps > 0; steps--) {
            if (roll(2) == 0)
                save(roll(2) == 0 ? LARGE_SAVE : 1 + roll(20), true);
            else
                cr_assert_null(folder_merge(folder, 1, MERGE_IF_ANY));
        }
        expect_read(cursor, &fixed);
        if (roll(2) == 0) expect_loaded(&saved);
    }
    merge_all();
    expect_loaded(&saved);
    cr_assert(access("data/spool-0", F_OK) != 0 && access("data/spool-1", F_OK) != 0);
}

Test(spool, it_is_used_only_for_a_large_save_and_with_leave)
{
    save(LARGE_SAVE, false);
    save(10, true);
    cr_assert_neq(access("data/spool-0", F_OK), 0);
    save(LARGE_SAVE, true);
    cr_assert_eq(access("data/spool-0", F_OK), 0);
}

Test(spool, it_is_merged_under_load_only_once_it_is_full)
{
    unsigned saves = 0;
    for (; access("data/spool-1", F_OK) != 0; saves++) {
        cr_assert_lt(saves, 100);
        save(LARGE_SAVE, true);
        cr_assert_null(folder_merge(folder, 1, MERGE_IF_FULL));
    }
    cr_assert_gt(saves, 15);
    cr_assert_null(folder_merge(folder, UINT32_MAX, MERGE_IF_FULL));
    cr_assert_eq(access("data/spool-0", F_OK), 0);
    cr_assert_null(folder_merge(folder, UINT32_MAX, MERGE_IF_BEGUN));
    cr_assert_neq(access("data/spool-0", F_OK), 0);
    expect_loaded(&saved);
}

Test(spool, damage_is_refused_unless_it_is_to_a_last_run_that_was_never_reported)
{
    save(LARGE_SAVE, true);
    struct contents before = saved;
    struct buffer old_mark = read_file("data/mark");
    struct buffer spool = read_file("data/spool-0");
    size_t first_size = spool.size;
    buffer_free(&spool);
    save(LARGE_SAVE, true);
    struct buffer mark = read_file("data/mark");
    spool = read_file("data/spool-0");

    size_t places[] = {0,
                       9,
                       24,
                       33,
                       first_size / 2,
                       first_size - 1,
                       first_size,
                       first_size + 20,
                       first_size + 27,
                       first_size + 40,
                       spool.size - 5000,
                       spool.size - 1};
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        size_t place = places[i / 2];
        spool.data[place] ^= 0x40;
        write_file("data/spool-0", bytes_of(spool.data, i % 2 == 0 ? spool.size : place));
        spool.data[place] ^= 0x40;
        write_file("data/mark", buffer_bytes(&mark));
        expect_refusal();
        write_file("data/mark", buffer_bytes(&old_mark));
        if (place < first_size)
            expect_refusal();
        else
            expect_loaded(&before);
    }
    saved = before;
    save(10, true);
    expect_loaded(&saved);
    buffer_free(&old_mark);
    buffer_free(&mark);
    buffer_free(&spool);
}

Test(spool, a_whole_run_that_the_mark_lags_behind_is_kept)
{
    struct buffer mark = read_file("data/mark");
    save(LARGE_SAVE, true);
    save(10, true);
    write_file("data/mark", buffer_bytes(&mark));
    expect_loaded(&saved);
    buffer_free(&mark);
}

Test(spool, the_loss_of_either_file_is_noticed_while_running_and_at_a_start)
{
    for (int i = 0; i < 5; i++) save(LARGE_SAVE, true);
    cr_assert_null(folder_merge(folder, 1, MERGE_IF_ANY));
    save(10, true);
    const char *names[] = {"data/spool-0", "data/spool-1"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cr_assert_eq(rename(names[i], "moved"), 0);
        char *problem = folder_check_presence(folder);
        cr_assert_not_null(problem);
        free(problem);
        expect_refusal();
        cr_assert_eq(rename("moved", names[i]), 0);
        expect_loaded(&saved);
    }
}

Test(spool, a_file_that_a_crash_left_after_its_merge_is_ignored)
{
    save(LARGE_SAVE, true);
    struct buffer spool = read_file("data/spool-0");
    merge_all();
    save(100, true);
    write_file("data/spool-0", buffer_bytes(&spool));
    expect_loaded(&saved);
    save(LARGE_SAVE, true);
    expect_loaded(&saved);
    buffer_free(&spool);
}

Test(spool, a_manifest_that_has_lost_a_merge_is_refused)
{
    glob_t manifest;
    cr_assert_eq(glob("data/leveldb/MANIFEST-*", 0, NULL, &manifest), 0);
    struct buffer before = read_file(manifest.gl_pathv[0]);
    save(LARGE_SAVE, true);
    merge_all();
    save(10, true);
    write_file(manifest.gl_pathv[0], buffer_bytes(&before));
    expect_refusal();
    globfree(&manifest);
    buffer_free(&before);
}
