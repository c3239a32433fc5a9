/* What a disk holds: records, backups, batches of the log and the journal's files. The checksums
 * are mostly made to fit, since they would hide the parsers behind them. Each is either refused or
 * gives a state that works. */
#include "cell/core/storage/layout.h"
#include "cell/store/journal.h"
#include "common/base/hash.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/sample.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

static void restore_and_start(struct restore *restore, struct buffer *records)
{
    struct format_plan plan = rig_plan(1, 1);
    if (restore_finish(restore, &plan, false) != NULL) return;
    struct rig *rig = rig_create(0);
    node_store(&rig->nodes[1], buffer_bytes(records));
    if (node_start(&rig->nodes[1]) == NULL) rig_run(rig, 20);
    rig_destroy(rig);
}

static void fuzz_records(struct bytes *input)
{
    struct buffer records = {0};
    take_changed_records(input, sample_records(1), &records);
    struct rig *rig = sample_rig(buffer_bytes(&records));
    /* Long enough for the sessions to expire, and for all that they own to be cleared away. */
    if (node_start(&rig->nodes[1]) == NULL) {
        rig_run(rig, 10);
        for (size_t i = 0; i < 340; i++, rig->now_ms += 180) rig_step(rig);
    }
    rig_destroy(rig);
    buffer_free(&records);
}

static void take_backup(struct bytes *input, struct buffer *file)
{
    struct buffer header = {0};
    struct buffer records = {0};
    codec_encode(&header, &backup_header_schema,
                 &(struct backup_header){STORAGE_FORMAT, 1, RIG_CELL, RIG_CELL});
    record_list_put(&records, KEY_OF(STATE_BACKUP_HEADER), buffer_bytes(&header));
    struct record record;
    for (struct bytes rest = sample_records(1); record_list_next(&rest, &record);) {
        struct bytes key = bytes_after(record.key, GENERATION_PREFIX_SIZE);
        if (record.key.data[0] == KEY_STATE && state_key_is_shared(key))
            record_list_put(&records, key, record.value);
    }
    buffer_append(file, BACKUP_MAGIC.data, BACKUP_MAGIC.size);
    take_changed_records(input, buffer_bytes(&records), file);
    uint64_t digest = 0;
    for (struct bytes rest = bytes_after(buffer_bytes(file), BACKUP_MAGIC.size);
         record_list_next(&rest, &record);)
        digest = digest_add(digest, record.key, record.value);
    digest = htobe64(digest);
    record_list_put(file, KEY_OF(STATE_BACKUP_TRAILER), bytes_of(&digest, sizeof digest));
    if (take_byte(input) >= 224) take_damage(input, file, 0);
    buffer_free(&header);
    buffer_free(&records);
}

static void fuzz_backup(struct bytes *input)
{
    struct buffer file = {0};
    struct buffer restored = {0};
    take_backup(input, &file);
    struct record_writer writer = record_writer(&restored, (struct bytes){0});
    struct restore *restore = restore_create(&writer.sink);
    if (restore_read_backup(restore, buffer_bytes(&file)) == NULL)
        restore_and_start(restore, &restored);
    restore_destroy(restore);
    buffer_free(&restored);
    buffer_free(&file);
}

static void fuzz_batches(struct bytes *input)
{
    struct state_loader loader = state_loader(&(struct machine_settings){1024});
    struct record record;
    for (struct bytes rest = sample_records(1); record_list_next(&rest, &record);) {
        if (record.key.data[0] == KEY_STATE)
            cr_assert(state_loader_add(&loader, bytes_after(record.key, GENERATION_PREFIX_SIZE),
                                       record.value));
    }
    cr_assert(machine_finish_load(loader.machine));
    struct decoder arena;
    decoder_init(&arena);
    struct buffer batch = {0};
    for (bool readable = true; readable && input->size > 0; batch.size = 0) {
        take_batch(input, &arena, &batch);
        readable = machine_apply(loader.machine, CELL_VERSION_LATEST, buffer_bytes(&batch), NULL);
    }
    buffer_free(&batch);
    decoder_free(&arena);
    state_loader_free(&loader);
}

static void take_frame(struct bytes *input, struct buffer *file, uint64_t *checksum)
{
    struct buffer records = {0};
    for (size_t left = take_byte(input) % 4; left > 0; left--) {
        struct bytes key = take_word(input);
        record_list_put(&records, key, take_word(input));
    }
    if (take_byte(input) >= 224) take_damage(input, &records, 0);
    size_t start = file->size;
    buffer_append_u64(file, 0);
    buffer_append_u64(file, *checksum);
    for (size_t i = 0; i < 2; i++) buffer_append_u64(file, take_number(input));
    buffer_append_u64(file, records.size);
    buffer_append(file, records.data, records.size);
    *checksum = hash_checksum(bytes_after(buffer_bytes(file), start + sizeof *checksum));
    memcpy(file->data + start, &(uint64_t){htobe64(*checksum)}, sizeof *checksum);
    buffer_free(&records);
}

static void fuzz_journal(struct bytes *input)
{
    char path[] = "/dev/shm/pawl-fuzz-XXXXXX"; /* In memory, where a sync costs nothing. */
    cr_assert(mkdtemp(path) != NULL);
    int folder = open(path, O_DIRECTORY | O_CLOEXEC);
    uint64_t checksum = 0;
    struct buffer bytes = {0};
    for (size_t i = 0; i < 2; i++, bytes.size = 0) {
        for (size_t left = take_byte(input) % 4; left > 0; left--)
            take_frame(input, &bytes, &checksum);
        if (take_byte(input) >= 192) take_damage(input, &bytes, 0);
        int file = openat(folder, i == 0 ? "journal-0" : "journal-1", O_CREAT | O_WRONLY, 0600);
        cr_assert_eq(write(file, bytes.data, bytes.size), (ssize_t)bytes.size);
        close(file);
    }
    struct journal *journal;
    if (journal_open(folder, &bytes, &journal) == 0) {
        cr_assert_eq(journal_write(journal, buffer_bytes(&bytes)), 0);
        journal_close(journal);
    }
    buffer_free(&bytes);
    journal_remove(folder);
    close(folder);
    rmdir(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const kinds[])(struct bytes *) = {fuzz_records, fuzz_backup, fuzz_batches,
                                                    fuzz_journal};
    struct bytes input = bytes_of(data, size);
    kinds[take_byte(&input) % COUNT_OF(kinds)](&input);
    return 0;
}
