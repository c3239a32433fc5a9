/* Two files take turns. Each write is one frame, added to the current file. Once next to nothing in
 * the other file is alive, a frame carries that over, and the next frame starts the other file
 * anew. A frame names its predecessor's checksum, so what is left of a file's earlier use, clients'
 * bytes included, never passes for a frame. */
#include "cell/store/journal.h"

#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <bsd/sys/tree.h>
#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TURN_BYTES ((size_t)2 << 20)    /* A file's turn lasts at least this long. */
#define CARRY_BYTES ((size_t)256 << 10) /* And until the other has no more than this alive. */
#define GROWTH_BYTES ((size_t)128 << 10)
#define SPARE_BYTES ((size_t)32 << 20) /* A file that a lagging peer made larger is cut back. */
#define KEEP_FRAME_BYTES ((size_t)256 << 10)

static const char *const file_names[] = {"journal-0", "journal-1"};

/* Big-endian in a file, where a record list follows it. */
struct frame_header {
    uint64_t checksum; /* Of the rest of the frame. */
    uint64_t previous; /* The checksum of the frame before. */
    uint64_t number;
    uint64_t oldest; /* The first frame that is still needed. */
    uint64_t size;   /* Of the record list. */
};

struct journal_file {
    int descriptor;
    size_t size;
    size_t end; /* Of its frames. */
    size_t live_bytes;
    struct frame_header first; /* Zero if it has no frame. */
    struct frame_header last;
};

struct live_record {
    RB_ENTRY(live_record) link;
    struct bytes key; /* Follows this struct. */
    struct journal_file *file;
    size_t offset;
    size_t size;
};

struct journal {
    struct journal_file files[2];
    struct journal_file *current; /* It has the last frame. */
    bool turn_is_over;
    RB_HEAD(live_tree, live_record) live;
    struct buffer frame;
};

static int compare_keys(const struct live_record *left, const struct live_record *right)
{
    return bytes_compare(left->key, right->key);
}

RB_PROTOTYPE(live_tree, live_record, link, compare_keys)
RB_GENERATE(live_tree, live_record, link, compare_keys)

static struct journal_file *other_file(struct journal *journal)
{
    return &journal->files[journal->current == &journal->files[0]];
}

static void forget(struct journal *journal, struct live_record *live)
{
    live->file->live_bytes -= live->size;
    RB_REMOVE(live_tree, &journal->live, live);
    free(live);
}

/* Notes where the records that lie at `offset` of `file` are. False if they are malformed. */
static bool index_records(struct journal *journal, struct journal_file *file, size_t offset,
                          struct bytes records)
{
    size_t end = offset + records.size;
    struct record record;
    for (; record_list_next(&records, &record); offset = end - records.size) {
        struct live_record *live =
            RB_FIND(live_tree, &journal->live, &(struct live_record){.key = record.key});
        if (live != NULL) forget(journal, live);
        if (record.erased) continue;
        live = memory_allocate(sizeof *live + record.key.size);
        memcpy(live + 1, record.key.data, record.key.size);
        *live = (struct live_record){.key = bytes_of(live + 1, record.key.size),
                                     .file = file,
                                     .offset = offset,
                                     .size = end - records.size - offset};
        file->live_bytes += live->size;
        RB_INSERT(live_tree, &journal->live, live);
    }
    return records.size == 0;
}

static struct frame_header swap_bytes(struct frame_header header)
{
    return (struct frame_header){htobe64(header.checksum), htobe64(header.previous),
                                 htobe64(header.number), htobe64(header.oldest),
                                 htobe64(header.size)};
}

static uint64_t frame_checksum(const uint8_t *frame, const struct frame_header *header)
{
    size_t skipped = sizeof header->checksum;
    return hash_checksum(bytes_of(frame + skipped, sizeof *header - skipped + header->size));
}

static bool follows(const struct frame_header *header, const struct frame_header *before)
{
    return header->number == before->number + 1 && header->previous == before->checksum;
}

/* Finds the unbroken run of frames at the start of a file. */
static void find_frames(struct journal_file *file, struct bytes contents)
{
    struct frame_header header;
    while (contents.size - file->end >= sizeof header) {
        memcpy(&header, contents.data + file->end, sizeof header);
        header = swap_bytes(header);
        if (header.size > contents.size - file->end - sizeof header ||
            header.checksum != frame_checksum(contents.data + file->end, &header) ||
            (file->end > 0 && !follows(&header, &file->last)))
            return;
        if (file->end == 0) file->first = header;
        file->last = header;
        file->end += sizeof header + header.size;
    }
}

static bool index_frames(struct journal *journal, struct journal_file *file, struct bytes contents)
{
    for (size_t offset = 0; offset < file->end;) {
        size_t size = buffer_read_u64(contents.data + offset + offsetof(struct frame_header, size));
        offset += sizeof(struct frame_header);
        if (!index_records(journal, file, offset, bytes_of(contents.data + offset, size)))
            return false;
        offset += size;
    }
    return true;
}

static int write_at(const struct journal_file *file, size_t offset, struct bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t size = pwrite(file->descriptor, bytes.data, bytes.size, (off_t)offset);
        if (size < 0) return errno;
        offset += (size_t)size;
        bytes = bytes_after(bytes, (size_t)size);
    }
    return fdatasync(file->descriptor) == 0 ? 0 : errno;
}

static int recover(struct journal *journal, const struct buffer contents[2], struct buffer *records)
{
    for (size_t i = 0; i < 2; i++) find_frames(&journal->files[i], buffer_bytes(&contents[i]));
    bool newer = journal->files[1].first.number > journal->files[0].first.number;
    struct journal_file *current = journal->current = &journal->files[newer];
    struct journal_file *other = other_file(journal);
    if (current->end == 0) return 0;

    /* Unless it is needed, the other file may be partly overwritten by a frame that was torn. */
    if (current->last.oldest < current->first.number &&
        (other->first.number != current->last.oldest || !follows(&current->first, &other->last) ||
         !index_frames(journal, other, buffer_bytes(&contents[!newer]))))
        return JOURNAL_DAMAGED;
    if (!index_frames(journal, current, buffer_bytes(&contents[newer]))) return JOURNAL_DAMAGED;
    struct live_record *live = NULL;
    RB_FOREACH (live, live_tree, &journal->live)
        buffer_append(records, contents[live->file - journal->files].data + live->offset,
                      live->size);

    /* The last frame may be only in the page cache, and after a failed sync not even dirty. */
    size_t size = sizeof current->last + current->last.size;
    size_t offset = current->end - size;
    return write_at(current, offset, bytes_of(contents[newer].data + offset, size));
}

static int open_files(int folder, int flags, struct journal **opened)
{
    struct journal *journal = *opened = memory_zeroed(sizeof *journal);
    journal->current = &journal->files[0];
    int error = 0;
    for (size_t i = 0; i < 2; i++) {
        journal->files[i].descriptor =
            openat(folder, file_names[i], O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
        if (journal->files[i].descriptor < 0) error = errno == ENOENT ? JOURNAL_DAMAGED : errno;
    }
    return error;
}

static int keep_or_close(struct journal *journal, int error, struct journal **kept)
{
    if (error == 0) *kept = journal;
    if (error != 0) journal_close(journal);
    return error;
}

int journal_create(int folder, struct journal **created)
{
    struct journal *journal = NULL;
    int error = open_files(folder, O_CREAT | O_EXCL, &journal);
    return keep_or_close(journal, error, created);
}

void journal_remove(int folder)
{
    for (size_t i = 0; i < 2; i++) unlinkat(folder, file_names[i], 0);
}

int journal_open(int folder, struct buffer *records, struct journal **opened)
{
    struct journal *journal = NULL;
    struct buffer contents[2] = {0};
    int error = open_files(folder, 0, &journal);
    for (size_t i = 0; i < 2 && error == 0; i++) {
        error = file_read_descriptor(journal->files[i].descriptor, SIZE_MAX / 2, &contents[i]);
        journal->files[i].size = contents[i].size;
    }
    if (error == 0) error = recover(journal, contents, records);
    for (size_t i = 0; i < 2; i++) buffer_free(&contents[i]);
    return keep_or_close(journal, error, opened);
}

void journal_close(struct journal *journal)
{
    while (!RB_EMPTY(&journal->live)) forget(journal, RB_ROOT(&journal->live));
    for (size_t i = 0; i < 2; i++) {
        if (journal->files[i].descriptor >= 0) close(journal->files[i].descriptor);
    }
    buffer_free(&journal->frame);
    free(journal);
}

bool journal_has_gone(const struct journal *journal, int folder)
{
    return file_has_gone(folder, file_names[0], journal->files[0].descriptor) ||
           file_has_gone(folder, file_names[1], journal->files[1].descriptor);
}

uint64_t journal_last(const struct journal *journal)
{
    return journal->current->last.number;
}

static int begin_turn(struct journal *journal)
{
    struct journal_file *file = journal->current = other_file(journal);
    INVARIANT(file->live_bytes == 0);
    file->end = 0;
    file->first = file->last = (struct frame_header){0};
    if (file->size <= SPARE_BYTES) return 0;
    file->size = SPARE_BYTES;
    return ftruncate(file->descriptor, SPARE_BYTES) == 0 ? 0 : errno;
}

static int carry_over(struct journal *journal, const struct journal_file *from)
{
    struct live_record *live = NULL;
    RB_FOREACH (live, live_tree, &journal->live) {
        if (live->file != from) continue;
        uint8_t *room = buffer_reserve(&journal->frame, live->size);
        ssize_t size = pread(from->descriptor, room, live->size, (off_t)live->offset);
        if (size < 0) return errno;
        if ((size_t)size < live->size) return JOURNAL_DAMAGED;
        journal->frame.size += live->size;
    }
    return 0;
}

static int write_frame(struct journal *journal, struct frame_header header)
{
    struct journal_file *file = journal->current;
    struct buffer *frame = &journal->frame;
    header.size = frame->size - sizeof header;
    struct frame_header stored = swap_bytes(header);
    memcpy(frame->data, &stored, sizeof stored);
    header.checksum = frame_checksum(frame->data, &header);
    stored.checksum = htobe64(header.checksum);
    memcpy(frame->data, &stored, sizeof stored);

    size_t offset = file->end;
    if (!index_records(journal, file, offset + sizeof header,
                       bytes_after(buffer_bytes(frame), sizeof header)))
        return JOURNAL_DAMAGED;
    if (offset == 0) file->first = header;
    file->last = header;
    file->end += frame->size;
    /* A sync that changes the file's size costs twice as much, so it grows in steps. */
    if (file->end > file->size) {
        memset(buffer_reserve(frame, GROWTH_BYTES), 0, GROWTH_BYTES);
        frame->size += GROWTH_BYTES;
        file->size = file->end + GROWTH_BYTES;
    }
    return write_at(file, offset, buffer_bytes(frame));
}

int journal_write(struct journal *journal, struct bytes records)
{
    struct frame_header last = journal->current->last;
    struct frame_header header = {.previous = last.checksum,
                                  .number = last.number + 1,
                                  .oldest = last.number != 0 ? last.oldest : 1};
    int error = journal->turn_is_over ? begin_turn(journal) : 0;
    buffer_append(&journal->frame, &header, sizeof header);
    journal->turn_is_over =
        journal->current->end >= TURN_BYTES && other_file(journal)->live_bytes <= CARRY_BYTES;
    if (journal->turn_is_over && error == 0) {
        header.oldest = journal->current->first.number;
        error = carry_over(journal, other_file(journal));
    }
    buffer_append(&journal->frame, records.data, records.size);
    if (error == 0) error = write_frame(journal, header);
    buffer_clear(&journal->frame, KEEP_FRAME_BYTES);
    return error;
}
