/* A merge sort. Only the keys are sorted, so that many runs can be merged whatever the contents. */
#include "tools/pawl/data/spool.h"

#include "tools/pawl/frame/report.h"
#include "tools/pawl/frame/scratch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define RUN_BYTES ((size_t)8 * 1024 * 1024)

/* A key is its path with a terminator, and then this. */
struct body_place {
    uint64_t offset, size;
};

/* A body is this, the path and names with their terminators, the list and the contents. */
struct body_head {
    struct import_facts facts;
    size_t list_size, contents_size;
};

struct spool_run {
    FILE *file;
    char *key;
    size_t key_capacity;
    struct body_place place;
    bool has_ended;
};

static void check(struct spool *spool, bool succeeded)
{
    if (!succeeded && spool->status == EXIT_DONE)
        spool->status = scratch_fail(errno != 0 ? errno : EIO);
}

static size_t put(struct spool *spool, FILE *file, const void *data, size_t size)
{
    check(spool, size == 0 || fwrite(data, size, 1, file) == 1);
    return size;
}

static size_t key_size(const char *key)
{
    return strlen(key) + 1 + sizeof(struct body_place);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void write_run(struct spool *spool)
{
    FILE *file;
    if (spool->keys.size == 0 || spool->status != EXIT_DONE) return;
    if ((spool->status = scratch_open(&file)) != EXIT_DONE) return;
    struct buffer order = {0};
    const char *first = (const char *)spool->keys.data;
    for (const char *key = first; key < first + spool->keys.size; key += key_size(key))
        buffer_append(&order, (const void *)&key, sizeof key);
    const char **keys = (const char **)order.data;
    size_t count = order.size / sizeof *keys;
    qsort((void *)keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) put(spool, file, keys[i], key_size(keys[i]));
    check(spool, fflush(file) == 0);
    buffer_free(&order);
    spool->keys.size = 0;

    struct spool_run *run = memory_zeroed(sizeof *run);
    run->file = file;
    spool->runs.items =
        memory_resize((void *)spool->runs.items, (spool->runs.count + 1) * sizeof(void *));
    spool->runs.items[spool->runs.count++] = run;
}

void spool_add(struct spool *spool, const struct import_entry *entry)
{
    if (spool->status == EXIT_DONE && spool->bodies == NULL)
        spool->status = scratch_open(&spool->bodies);
    if (spool->status != EXIT_DONE) return;
    struct body_head head = {entry->facts, entry->list.size, entry->contents.size};
    struct body_place place = {spool->bodies_bytes, put(spool, spool->bodies, &head, sizeof head)};
    place.size += put(spool, spool->bodies, entry->path, strlen(entry->path) + 1);
    for (size_t i = 0; i < ACL_NAMES; i++)
        place.size += put(spool, spool->bodies, entry->names[i], strlen(entry->names[i]) + 1);
    place.size += put(spool, spool->bodies, entry->list.data, entry->list.size);
    place.size += put(spool, spool->bodies, entry->contents.data, entry->contents.size);
    spool->bodies_bytes += place.size;
    spool->count++;

    /* With the slash below every character, /a/b comes between /a and /a-b. */
    size_t start = spool->keys.size;
    buffer_append(&spool->keys, entry->path, strlen(entry->path) + 1);
    for (size_t i = start; i < spool->keys.size; i++)
        if (spool->keys.data[i] == '/') spool->keys.data[i] = '\1';
    buffer_append(&spool->keys, &place, sizeof place);
    if (spool->keys.size >= RUN_BYTES) write_run(spool);
}

static bool comes_before(const struct spool_run *left, const struct spool_run *right)
{
    return !left->has_ended && (right->has_ended || strcmp(left->key, right->key) < 0);
}

/* Reads the next key of the run at `index`, and moves it to its place among those after it. */
static void advance(struct spool *spool, size_t index)
{
    struct spool_run **runs = spool->runs.items, *run = runs[index];
    run->has_ended = getdelim(&run->key, &run->key_capacity, '\0', run->file) < 0 ||
                     fread(&run->place, sizeof run->place, 1, run->file) != 1;
    check(spool, !run->has_ended || feof(run->file));
    for (; index + 1 < spool->runs.count && comes_before(runs[index + 1], run); index++)
        runs[index] = runs[index + 1];
    runs[index] = run;
}

void spool_rewind(struct spool *spool)
{
    write_run(spool);
    buffer_free(&spool->keys);
    if (spool->bodies != NULL) check(spool, fflush(spool->bodies) == 0);
    for (size_t i = spool->runs.count; i-- > 0;) {
        check(spool, fseek(spool->runs.items[i]->file, 0, SEEK_SET) == 0);
        advance(spool, i);
    }
}

static void unpack(struct import_entry *entry, const char *body)
{
    struct body_head head;
    memcpy(&head, body, sizeof head);
    entry->facts = head.facts;
    entry->path = body + sizeof head;
    body = entry->path + strlen(entry->path) + 1;
    for (size_t i = 0; i < ACL_NAMES; i++, body += strlen(body) + 1) entry->names[i] = body;
    entry->list = bytes_of(body, head.list_size);
    entry->contents = bytes_of(body + head.list_size, head.contents_size);
}

struct import_entry *spool_next(struct spool *spool)
{
    if (spool->status != EXIT_DONE || spool->runs.count == 0 || spool->runs.items[0]->has_ended)
        return NULL;
    struct body_place place = spool->runs.items[0]->place;
    struct import_entry *entry = memory_allocate(sizeof *entry + place.size);
    check(spool, pread(fileno(spool->bodies), entry + 1, place.size, (off_t)place.offset) ==
                     (ssize_t)place.size);
    advance(spool, 0);
    if (spool->status != EXIT_DONE) {
        free(entry);
        return NULL;
    }
    unpack(entry, (const char *)(entry + 1));
    return entry;
}

void spool_free(struct spool *spool)
{
    for (size_t i = 0; i < spool->runs.count; i++) {
        (void)fclose(spool->runs.items[i]->file);
        free(spool->runs.items[i]->key);
        free(spool->runs.items[i]);
    }
    free((void *)spool->runs.items);
    if (spool->bodies != NULL) (void)fclose(spool->bodies);
    buffer_free(&spool->keys);
}
