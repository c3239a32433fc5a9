/* There are two files at most: new runs go to one while the other is being merged. A file is never
 * written twice, so no old bytes can pass for a run. */
#include "cell/store/spool.h"

#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_RUNS 256                    /* In a file; a reader has a window on each. */
#define WINDOW_BYTES ((size_t)16 << 10) /* Well above the longest key. */
#define CHUNK_BYTES ((size_t)256 << 10) /* Written, or read ahead, at a time. */

static const char *const file_names[] = {"spool-0", "spool-1"};

/* Big-endian in a file, where a record list follows it. */
struct run_header {
    uint64_t number;
    uint64_t size; /* Of the record list. */
    uint64_t checksum;
};

struct spool_file {
    size_t references;
    size_t name;
    int descriptor;
    uint64_t first; /* The number of its first run. */
    size_t count;
    struct buffer ends; /* Where each run ends, 8 bytes each. */
};

struct spool {
    int folder;
    struct spool_file *sealed; /* Either may be NULL. */
    struct spool_file *growing;
};

/* A reader's place in one run. */
struct place {
    int descriptor;
    size_t age;           /* Higher in a newer run. */
    uint64_t offset;      /* Of its next record. */
    uint64_t end;         /* Of the run. */
    uint64_t advised;     /* The kernel has been asked to read up to here. */
    size_t size;          /* Of that record, which has passed its checksum; zero at the end. */
    struct record record; /* If it is larger than the window, only the key is valid. */
    struct bytes rest;    /* What the window holds from `offset` on. */
    uint8_t window[WINDOW_BYTES];
};

struct spool_reader {
    struct spool_file *files[2];
    struct place **heap; /* By key, and then newest first. */
    size_t count;
    bool started;
    struct buffer given;   /* The record that the caller has. */
    struct buffer scratch; /* For checking one that is larger than a window. */
    uint64_t bytes;
};

static uint64_t run_start(const struct spool_file *file, size_t index)
{
    return index > 0 ? buffer_read_u64(file->ends.data + (index - 1) * sizeof(uint64_t)) : 0;
}

static uint64_t file_end(const struct spool_file *file)
{
    return run_start(file, file->count);
}

static uint64_t file_last(const struct spool_file *file)
{
    return file->first + file->count - 1;
}

static void note_run(struct spool_file *file, uint64_t number, uint64_t end)
{
    if (file->count++ == 0) file->first = number;
    buffer_append_u64(&file->ends, end);
}

static void release(struct spool_file *file)
{
    if (file == NULL || --file->references > 0) return;
    close(file->descriptor);
    buffer_free(&file->ends);
    free(file);
}

static int read_at(int descriptor, uint64_t offset, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)data + done, size - done, (off_t)(offset + done));
        if (got <= 0) return got < 0 ? errno : SPOOL_DAMAGED;
        done += (size_t)got;
    }
    return 0;
}

static int write_at(int descriptor, uint64_t offset, struct bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t size = pwrite(descriptor, bytes.data, bytes.size, (off_t)offset);
        if (size < 0) return errno;
        offset += (size_t)size;
        bytes = bytes_after(bytes, (size_t)size);
    }
    return 0;
}

static struct run_header header_of(uint64_t number, uint64_t size)
{
    struct run_header header = {htobe64(number), htobe64(size)};
    header.checksum =
        htobe64(hash_checksum(bytes_of(&header, offsetof(struct run_header, checksum))));
    return header;
}

/* ---- Reading ---- */

static struct place *place_create(int descriptor, uint64_t start, uint64_t end, size_t age)
{
    struct place *place = memory_zeroed(sizeof *place);
    place->descriptor = descriptor;
    place->age = age;
    place->offset = place->advised = start + sizeof(struct run_header);
    place->end = end;
    return place;
}

static int fill_window(struct place *place)
{
    /* The kernel does not read ahead by itself at so many places of one file. */
    if (place->advised < MIN(place->offset + CHUNK_BYTES / 2, place->end)) {
        place->advised = MAX(place->advised, place->offset);
        (void)posix_fadvise(place->descriptor, (off_t)place->advised, CHUNK_BYTES,
                            POSIX_FADV_WILLNEED);
        place->advised += CHUNK_BYTES;
    }
    place->rest = bytes_of(place->window, MIN(WINDOW_BYTES, place->end - place->offset));
    return read_at(place->descriptor, place->offset, place->window, place->rest.size);
}

static int read_large(const struct place *place, struct buffer *list, struct record *record)
{
    list->size = 0;
    int error =
        read_at(place->descriptor, place->offset, buffer_reserve(list, place->size), place->size);
    if (error != 0) return error;
    struct bytes rest = bytes_of(list->data, place->size);
    return record_list_next(&rest, record) && rest.size == 0 ? 0 : SPOOL_DAMAGED;
}

/* A record is checked before its key is compared, or a damaged key could hide the rest of a run. */
static int advance(struct place *place, struct buffer *scratch)
{
    place->offset += place->size;
    place->rest = bytes_after(place->rest, place->size);
    place->size = 0;
    if (place->offset == place->end) return 0;
    int error = record_list_first_size(place->rest) > place->rest.size ? fill_window(place) : 0;
    if (error != 0) return error;
    uint64_t size = record_list_first_size(place->rest);
    if (size > place->end - place->offset) return SPOOL_DAMAGED;
    place->size = size;
    struct bytes rest = place->rest;
    if (size <= rest.size) return record_list_next(&rest, &place->record) ? 0 : SPOOL_DAMAGED;

    error = read_large(place, scratch, &place->record);
    if (error != 0) return error;
    size_t key_offset = (size_t)(place->record.key.data - scratch->data);
    place->record.key.data = place->window + key_offset;
    return key_offset + place->record.key.size <= rest.size ? 0 : SPOOL_DAMAGED;
}

static bool comes_before(const struct place *left, const struct place *right)
{
    int order = bytes_compare(left->record.key, right->record.key);
    return order != 0 ? order < 0 : left->age > right->age;
}

/* Advances a place whose two subtrees are in order, and restores the heap from there down. */
static int advance_in_heap(struct spool_reader *reader, size_t index)
{
    struct place **heap = reader->heap;
    struct place *place = heap[index];
    reader->bytes += place->size;
    int error = advance(place, &reader->scratch);
    if (error != 0) return error;
    if (place->size == 0) {
        INVARIANT(index == 0); /* No run is empty, so only the first place can end. */
        free(place);
        place = heap[--reader->count];
    }
    for (size_t child; (child = 2 * index + 1) < reader->count; index = child) {
        child += child + 1 < reader->count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], place)) break;
        heap[index] = heap[child];
    }
    heap[index] = place;
    return 0;
}

static struct spool_reader *read_files(struct spool_file *older, struct spool_file *newer)
{
    struct spool_reader *reader = memory_allocate(sizeof *reader);
    size_t count = (older != NULL ? older->count : 0) + (newer != NULL ? newer->count : 0);
    *reader =
        (struct spool_reader){{older, newer}, memory_zeroed((count + 1) * sizeof(struct place *))};
    for (size_t i = 0; i < COUNT_OF(reader->files); i++) {
        struct spool_file *file = reader->files[i];
        if (file == NULL) continue;
        file->references++;
        for (size_t run = 0; run < file->count; run++, reader->count++)
            reader->heap[reader->count] = place_create(file->descriptor, run_start(file, run),
                                                       run_start(file, run + 1), reader->count);
    }
    return reader;
}

struct spool_reader *spool_read(const struct spool *spool)
{
    return read_files(spool->sealed, spool->growing);
}

struct spool_reader *spool_read_oldest(struct spool *spool, uint64_t *last)
{
    if (spool->sealed == NULL) {
        spool->sealed = spool->growing;
        spool->growing = NULL;
    }
    *last = file_last(spool->sealed);
    return read_files(spool->sealed, NULL);
}

static int give(struct spool_reader *reader, const struct place *place, struct record *record)
{
    if (place->size > place->rest.size) return read_large(place, &reader->given, record);
    reader->given.size = 0;
    buffer_append(&reader->given, place->rest.data, place->size);
    *record = place->record;
    record->key.data = reader->given.data + (record->key.data - place->rest.data);
    record->value.data = record->key.data + record->key.size;
    return 0;
}

int spool_reader_next(struct spool_reader *reader, struct record *record)
{
    int error = 0;
    for (size_t i = reader->count; !reader->started && error == 0 && i-- > 0;)
        error = advance_in_heap(reader, i);
    reader->started = true;
    *record = (struct record){0};
    if (error == 0 && reader->count > 0) error = give(reader, reader->heap[0], record);
    while (error == 0 && reader->count > 0 && bytes_equal(reader->heap[0]->record.key, record->key))
        error = advance_in_heap(reader, 0);
    return error;
}

uint64_t spool_reader_bytes(const struct spool_reader *reader)
{
    return reader->bytes;
}

void spool_reader_close(struct spool_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) free(reader->heap[i]);
    for (size_t i = 0; i < COUNT_OF(reader->files); i++) release(reader->files[i]);
    free(reader->heap);
    buffer_free(&reader->given);
    buffer_free(&reader->scratch);
    free(reader);
}

/* ---- Opening ---- */

static int open_file(int folder, size_t name, int flags, struct spool_file **opened)
{
    int descriptor =
        openat(folder, file_names[name], O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    if (descriptor < 0) return errno;
    *opened = memory_allocate(sizeof **opened);
    **opened = (struct spool_file){.references = 1, .name = name, .descriptor = descriptor};
    return 0;
}

static int remove_file(int folder, struct spool_file **file)
{
    int error =
        unlinkat(folder, file_names[(*file)->name], 0) == 0 && fsync(folder) == 0 ? 0 : errno;
    release(*file);
    *file = NULL;
    return error;
}

static int check_run(const struct spool_file *file, uint64_t start, uint64_t end)
{
    struct place *place = place_create(file->descriptor, start, end, 0);
    struct buffer scratch = {0};
    int error = 0;
    while ((error = advance(place, &scratch)) == 0 && place->size > 0) continue;
    buffer_free(&scratch);
    free(place);
    return error;
}

/* Finds the unbroken series of runs at the start of a file. Those up to `marked` cannot be torn, so
 * their records are left for the readers to check. */
static int find_runs(struct spool_file *file, uint64_t marked)
{
    for (;;) {
        uint64_t start = file_end(file);
        struct run_header header = {0};
        int error = read_at(file->descriptor, start, &header, sizeof header);
        uint64_t number = be64toh(header.number);
        uint64_t size = be64toh(header.size);
        if (error == 0 &&
            (header.checksum != header_of(number, size).checksum || size == 0 ||
             size > SIZE_MAX / 2 || (file->count > 0 && number != file_last(file) + 1)))
            error = SPOOL_DAMAGED;
        if (error == 0 && number > marked)
            error = check_run(file, start, start + sizeof header + size);
        if (error != 0) return error == SPOOL_DAMAGED ? 0 : error;
        note_run(file, number, start + sizeof header + size);
    }
}

/* Cuts off a torn run. A whole one that was never reported may be only in the page cache, and after
 * a failed sync not even dirty, so it is written again. */
static int settle(const struct spool_file *file, uint64_t marked)
{
    uint64_t end = file_end(file);
    uint64_t offset = file_last(file) > marked ? run_start(file, file->count - 1) : end;
    struct stat status;
    if (fstat(file->descriptor, &status) != 0) return errno;
    if ((uint64_t)status.st_size < end) return SPOOL_DAMAGED;
    int error = ftruncate(file->descriptor, (off_t)end) == 0 ? 0 : errno;
    for (uint8_t bytes[WINDOW_BYTES]; error == 0 && offset < end; offset += sizeof bytes) {
        size_t size = MIN(sizeof bytes, end - offset);
        error = read_at(file->descriptor, offset, bytes, size);
        if (error == 0) error = write_at(file->descriptor, offset, bytes_of(bytes, size));
    }
    return error != 0 || fdatasync(file->descriptor) == 0 ? error : errno;
}

static bool is_needed(const struct spool_file *file, uint64_t merged)
{
    return file != NULL && file->count > 0 && file_last(file) > merged;
}

/* `files` has the older first. */
static int recover(int folder, struct spool_file *files[2], uint64_t merged, uint64_t marked)
{
    uint64_t last = merged;
    for (size_t i = 0; i < 2; i++) {
        if (!is_needed(files[i], merged)) continue;
        if (files[i]->first != last + 1) return SPOOL_DAMAGED;
        last = file_last(files[i]);
    }
    int error = last < marked ? SPOOL_DAMAGED : 0;
    for (size_t i = 0; i < 2 && error == 0; i++) {
        if (files[i] == NULL) continue;
        error =
            is_needed(files[i], merged) ? settle(files[i], marked) : remove_file(folder, &files[i]);
    }
    return error;
}

int spool_open(int folder, uint64_t merged, uint64_t marked, struct spool **opened)
{
    struct spool_file *found[2] = {0};
    int error = 0;
    for (size_t i = 0; i < 2 && error == 0; i++) {
        error = open_file(folder, i, 0, &found[i]);
        if (found[i] != NULL) error = find_runs(found[i], marked);
        if (error == ENOENT) error = 0;
    }
    bool older = found[0] != NULL && found[1] != NULL && found[1]->first < found[0]->first;
    struct spool_file *files[2] = {found[older], found[!older]};
    if (error == 0) error = recover(folder, files, merged, marked);
    struct spool *spool = memory_allocate(sizeof *spool);
    *spool = files[1] != NULL ? (struct spool){folder, files[0], files[1]}
                              : (struct spool){folder, NULL, files[0]};
    if (error == 0) *opened = spool;
    if (error != 0) spool_close(spool);
    return error;
}

void spool_close(struct spool *spool)
{
    release(spool->sealed);
    release(spool->growing);
    free(spool);
}

static bool has_gone(int folder, const struct spool_file *file)
{
    return file != NULL && file_has_gone(folder, file_names[file->name], file->descriptor);
}

bool spool_has_gone(const struct spool *spool)
{
    return has_gone(spool->folder, spool->sealed) || has_gone(spool->folder, spool->growing);
}

/* ---- Writing ---- */

struct listed_record {
    struct bytes key;
    struct bytes whole;
};

/* Of two with one key, the later in the list sorts last. */
static int compare_listed(const void *left_pointer, const void *right_pointer)
{
    const struct listed_record *left = left_pointer;
    const struct listed_record *right = right_pointer;
    int order = bytes_compare(left->key, right->key);
    return order != 0 ? order
                      : (left->key.data > right->key.data) - (left->key.data < right->key.data);
}

/* Writes the last record of each key from `*offset` on, in key order, and moves `*offset`. */
static int write_sorted(int descriptor, uint64_t *offset, struct bytes records)
{
    struct buffer list = {0};
    struct record record;
    for (struct bytes before = records; record_list_next(&records, &record); before = records) {
        struct listed_record listed = {record.key, {before.data, before.size - records.size}};
        buffer_append(&list, &listed, sizeof listed);
    }
    INVARIANT(records.size == 0 && list.size > 0);
    struct listed_record *sorted = (void *)list.data;
    size_t count = list.size / sizeof *sorted;
    qsort(sorted, count, sizeof *sorted, compare_listed);

    struct buffer chunk = {0};
    int error = 0;
    for (size_t i = 0; i < count && error == 0; i++) {
        bool is_last = i + 1 == count;
        if (!is_last && bytes_equal(sorted[i].key, sorted[i + 1].key)) continue;
        buffer_append(&chunk, sorted[i].whole.data, sorted[i].whole.size);
        if (!is_last && chunk.size < CHUNK_BYTES) continue;
        error = write_at(descriptor, *offset, buffer_bytes(&chunk));
        *offset += chunk.size;
        chunk.size = 0;
    }
    buffer_free(&chunk);
    buffer_free(&list);
    return error;
}

int spool_add(struct spool *spool, uint64_t number, struct bytes records)
{
    INVARIANT(spool_last(spool) == 0 || number == spool_last(spool) + 1);
    if (spool->growing == NULL) {
        size_t name = spool->sealed != NULL && spool->sealed->name == 0;
        int error = open_file(spool->folder, name, O_CREAT | O_EXCL, &spool->growing);
        if (error != 0) return error;
        if (fsync(spool->folder) != 0) return errno;
    }
    struct spool_file *file = spool->growing;
    uint64_t start = file_end(file);
    uint64_t end = start + sizeof(struct run_header);
    int error = write_sorted(file->descriptor, &end, records);
    struct run_header header = header_of(number, end - start - sizeof header);
    if (error == 0) error = write_at(file->descriptor, start, bytes_of(&header, sizeof header));
    if (error == 0 && fdatasync(file->descriptor) != 0) error = errno;
    if (error == 0) note_run(file, number, end);
    return error;
}

uint64_t spool_last(const struct spool *spool)
{
    const struct spool_file *file = spool->growing != NULL ? spool->growing : spool->sealed;
    return file != NULL ? file_last(file) : 0;
}

bool spool_is_full(const struct spool *spool, uint64_t bytes)
{
    const struct spool_file *file = spool->growing;
    return file != NULL && (file->count >= MAX_RUNS || file_end(file) >= bytes);
}

bool spool_is_merging(const struct spool *spool)
{
    return spool->sealed != NULL;
}

int spool_drop_oldest(struct spool *spool)
{
    return remove_file(spool->folder, &spool->sealed);
}
