#include "cell/store/journal.h"
#include "common/base/file.h"
#include "common/base/memory.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Large, so that a few writes make the files take many turns. */
#define VALUE_BYTES 300000

static const char *const names[] = {"journal-0", "journal-1"};
static char root[] = P_tmpdir "/pawl-journal-XXXXXX";
static int folder;
static struct journal *journal;

/* The model: one record that lives for ever, and a log from `first` to `last`. */
static uint64_t first = 1;
static uint64_t last;

static void put_entry(struct buffer *list, uint64_t slot)
{
    struct buffer bytes = {0};
    buffer_append_u64(&bytes, slot);
    size_t size = slot == 0 ? 10 : VALUE_BYTES + slot % 7 * 1000;
    memset(buffer_reserve(&bytes, size), (int)slot, size);
    record_list_put(list, buffer_bytes(&bytes), bytes_of(bytes.data + bytes.size, size));
    buffer_free(&bytes);
}

static void append_entry(uint64_t kept)
{
    struct buffer list = {0};
    struct buffer key = {0};
    struct record_writer writer = record_writer(&list, (struct bytes){0});
    if (last == 0) put_entry(&list, 0);
    put_entry(&list, ++last);
    for (; last - first >= kept; first++) {
        key.size = 0;
        buffer_append_u64(&key, first);
        writer.sink.erase(&writer.sink, buffer_bytes(&key));
    }
    cr_assert_eq(journal_write(journal, buffer_bytes(&list)), 0);
    buffer_free(&list);
    buffer_free(&key);
}

/* Returns whether it opened with every write; it must then hold just what the model does. */
static bool reopens_whole(void)
{
    if (journal != NULL) journal_close(journal);
    journal = NULL;
    struct buffer found = {0};
    struct buffer expected = {0};
    bool whole = journal_open(folder, &found, &journal) == 0 && journal_last(journal) == last;
    put_entry(&expected, 0);
    for (uint64_t slot = first; slot <= last; slot++) put_entry(&expected, slot);
    cr_assert(!whole || bytes_equal(buffer_bytes(&found), buffer_bytes(&expected)));
    buffer_free(&found);
    buffer_free(&expected);
    return whole;
}

static struct buffer contents_of(const char *name)
{
    struct buffer contents = {0};
    cr_assert_eq(file_read(name, SIZE_MAX / 2, &contents), 0);
    return contents;
}

static void overwrite(const char *name, size_t offset, struct bytes bytes)
{
    int descriptor = open(name, O_WRONLY);
    cr_assert_eq(pwrite(descriptor, bytes.data, bytes.size, (off_t)offset), (ssize_t)bytes.size);
    close(descriptor);
}

static void begin(void)
{
    cr_assert_not_null(mkdtemp(root));
    cr_assert_eq(chdir(root), 0);
    folder = open(".", O_RDONLY | O_DIRECTORY);
    cr_assert_eq(journal_create(folder, &journal), 0);
}

static void end(void)
{
    if (journal != NULL) journal_close(journal);
    journal_remove(folder);
    rmdir(root);
}

TestSuite(journal, .init = begin, .fini = end, .timeout = 120);

Test(journal, it_holds_just_the_live_records_whenever_it_is_reopened)
{
    for (unsigned step = 0; step < 60; step++) {
        append_entry(step / 20 == 1 ? 12 : 2);
        if (step % 3 != 0) cr_assert(reopens_whole());
    }
}

Test(journal, its_files_stay_bounded_while_records_die)
{
    for (unsigned step = 0; step < 80; step++) append_entry(3);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct stat status;
        cr_assert_eq(stat(names[i], &status), 0);
        cr_assert_lt(status.st_size, 3 << 20);
    }
    cr_assert(reopens_whole());
}

/* Puts back a piece of what the last write replaced, as if it had not reached the disk. */
static void tear(const char *name, const struct buffer *before, size_t skip)
{
    struct buffer after = contents_of(name);
    struct buffer old = {0};
    memset(buffer_reserve(&old, after.size + 1), 0, after.size + 1);
    memcpy(old.data, before->data, before->size);
    size_t start = 0;
    while (start < after.size && after.data[start] == old.data[start]) start++;
    if (start < after.size) overwrite(name, start + skip, bytes_of(old.data + start + skip, 4096));
    buffer_free(&after);
    buffer_free(&old);
}

Test(journal, a_torn_write_is_dropped_whole_wherever_it_falls)
{
    append_entry(3);
    for (unsigned step = 0; step < 34; step++) {
        struct buffer before[] = {contents_of(names[0]), contents_of(names[1])};
        uint64_t first_before = first;
        append_entry(2);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            tear(names[i], &before[i], step % 2 == 0 ? 0 : 100000);
            buffer_free(&before[i]);
        }
        first = first_before;
        last--;
        cr_assert(reopens_whole(), "at step %u", step);
        append_entry(3);
        /* The next frame but one then begins a turn as often as the next one does. */
        if (step % 3 == 0) append_entry(3);
    }
}

Test(journal, damage_to_anything_needed_is_noticed)
{
    for (unsigned step = 0; step < 20; step++) append_entry(9);
    unsigned noticed = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer contents = contents_of(names[i]);
        for (size_t offset = 0; offset < contents.size; offset += VALUE_BYTES) {
            overwrite(names[i], offset, bytes_of(&(uint8_t){~contents.data[offset]}, 1));
            noticed += !reopens_whole();
            overwrite(names[i], offset, bytes_of(contents.data + offset, 1));
        }
        buffer_free(&contents);
    }
    cr_assert_geq(noticed, 9);
    cr_assert(reopens_whole());
}
