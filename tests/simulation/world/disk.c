#include "tests/simulation/world/disk.h"

#include "cell/core/storage/layout.h"
#include "common/base/hash.h"

struct stored_record {
    UT_hash_handle hh;
    size_t key_size;
    size_t value_size;
    uint8_t data[]; /* The key, then the value. */
};

static struct record record_of(const struct stored_record *stored)
{
    return (struct record){bytes_of(stored->data, stored->key_size),
                           bytes_of(stored->data + stored->key_size, stored->value_size)};
}

static struct stored_record *find(const struct record_table *table, struct bytes key)
{
    struct stored_record *stored = NULL;
    HASH_FIND(hh, table->records, key.data, key.size, stored);
    return stored;
}

void record_table_put(struct record_table *table, const struct record *record)
{
    struct stored_record *stored = find(table, record->key);
    if (stored != NULL) HASH_DEL(table->records, stored);
    free(stored);
    if (record->erased) return;
    stored = memory_allocate(sizeof *stored + record->key.size + record->value.size);
    stored->key_size = record->key.size;
    stored->value_size = record->value.size;
    /* In a record list the value follows the key. */
    memcpy(stored->data, record->key.data, record->key.size + record->value.size);
    HASH_ADD_KEYPTR(hh, table->records, stored->data, stored->key_size, stored);
}

void record_table_apply(struct record_table *table, struct bytes list)
{
    for (struct record record; record_list_next(&list, &record);) record_table_put(table, &record);
    INVARIANT(list.size == 0);
}

static int compare_keys(const void *left, const void *right)
{
    return bytes_compare(((const struct record *)left)->key, ((const struct record *)right)->key);
}

void record_table_list(struct record_table *table, struct bytes prefix, struct buffer *list)
{
    struct record *found = memory_allocate(HASH_COUNT(table->records) * sizeof *found);
    size_t count = 0;
    for (struct stored_record *stored = table->records; stored != NULL; stored = stored->hh.next)
        if (bytes_start_with(record_of(stored).key, prefix)) found[count++] = record_of(stored);
    qsort(found, count, sizeof *found, compare_keys);
    for (size_t i = 0; i < count; i++) record_list_put(list, found[i].key, found[i].value);
    free(found);
}

bool record_table_find(const struct record_table *table, struct bytes key, struct bytes *value)
{
    struct stored_record *stored = find(table, key);
    if (stored != NULL) *value = record_of(stored).value;
    return stored != NULL;
}

void record_table_visit(const struct record_table *table,
                        void (*visit)(void *context, const struct record *record), void *context)
{
    for (struct stored_record *stored = table->records; stored != NULL; stored = stored->hh.next) {
        struct record record = record_of(stored);
        visit(context, &record);
    }
}

void record_table_free(struct record_table *table)
{
    struct stored_record *stored = table->records;
    HASH_CLEAR(hh, table->records);
    while (stored != NULL) {
        struct stored_record *next = stored->hh.next;
        free(stored);
        stored = next;
    }
}

static size_t find_scan(const struct disk *disk, uint64_t scan)
{
    size_t index = 0;
    while (index < disk->scans.count && disk->scans.items[index].scan != scan) index++;
    REQUIRE(disk->world, index < disk->scans.count, "a replica used a scan that is not open");
    return index;
}

static void open_scan(struct disk *disk, struct disk_request *request)
{
    struct disk_scan scan = {request->scan};
    record_table_list(&disk->durable, buffer_bytes(&request->data), &scan.records);
    VECTOR_PUSH(disk->scans, scan);
    buffer_free(&request->data);
}

static void read_page(struct disk *disk, struct disk_request *request)
{
    struct disk_scan *scan = &disk->scans.items[find_scan(disk, request->scan)];
    struct bytes start = bytes_after(buffer_bytes(&scan->records), scan->offset);
    struct bytes rest = start;
    struct record record;
    while (start.size - rest.size < request->size && record_list_next(&rest, &record)) continue;
    buffer_append(&request->data, start.data, start.size - rest.size);
    scan->offset += request->data.size;
    request->last = rest.size == 0;
}

static void close_scan(struct disk *disk, const struct disk_request *request)
{
    size_t index = find_scan(disk, request->scan);
    buffer_free(&disk->scans.items[index].records);
    VECTOR_REMOVE(disk->scans, index);
}

static void finish_request(void *context);

static bool is_batch(const struct disk_request *request)
{
    return request->type == DISK_WRITE || request->type == DISK_SAVE;
}

static void begin_request(struct disk_queue *queue)
{
    struct disk *disk = queue->disk;
    struct world *world = disk->world;
    const struct disk_request *request = &queue->waiting.items[0];
    uint64_t time = draw_between(world, disk->sync_time / 4, disk->sync_time);
    if (!is_batch(request)) time /= 4;
    /* Long enough, now and then, for many writes to overtake it. */
    if (request->type == DISK_SAVE && draw_percent(world, 20))
        time = draw_scale(world, time + 1, time + 100 * MILLISECOND);
    if (world->now < disk->slow_until) time += draw_scale(world, MILLISECOND, 200 * MILLISECOND);
    queue->busy = true;
    queue->timer.fire = finish_request;
    queue->timer.context = queue;
    timer_set(world, &queue->timer, world->now + time);
}

static void begin_next(struct disk *disk, struct disk_queue *queue)
{
    queue->disk = disk;
    if (!queue->busy && !disk->failed && queue->waiting.count > 0 &&
        queue->waiting.items[0].after <= disk->synced_writes)
        begin_request(queue);
}

static void finish_request(void *context)
{
    struct disk_queue *queue = context;
    struct disk *disk = queue->disk;
    uint64_t stalled_until = MAX(disk->stalled_until, queue->stalled_until);
    if (disk->world->now < stalled_until) {
        timer_set(disk->world, &queue->timer, stalled_until);
        return;
    }
    struct disk_request request = queue->waiting.items[0];
    VECTOR_REMOVE(queue->waiting, 0);
    queue->busy = false;
    if (request.type == DISK_OPEN) open_scan(disk, &request);
    if (request.type == DISK_CLOSE) close_scan(disk, &request);
    if (request.type == DISK_READ) read_page(disk, &request);
    if (is_batch(&request)) {
        request.failed = disk->world->now < MAX(disk->full_until, queue->full_until);
        disk->failed |= request.failed;
        /* A failed sync does not mean that nothing was written. */
        if (!request.failed || draw_percent(disk->world, 20))
            record_table_apply(&disk->durable, buffer_bytes(&request.data));
    }
    disk->synced_writes += request.type == DISK_WRITE;
    begin_next(disk, &disk->log);
    begin_next(disk, &disk->state);
    if (request.type == DISK_OPEN || request.type == DISK_CLOSE) return;
    VECTOR_PUSH(disk->done, request);
    disk->on_done(disk->context, &request);
}

static void check_keys(const struct disk *disk, const struct disk_request *request)
{
    struct bytes list = buffer_bytes(&request->data);
    for (struct record record; record_list_next(&list, &record);)
        REQUIRE(disk->world, key_is_journaled(record.key) == (request->type == DISK_WRITE),
                "a replica put a record in the wrong queue");
}

void disk_ask(struct disk *disk, struct disk_request request, struct bytes data)
{
    struct disk_queue *queue = request.type == DISK_WRITE ? &disk->log : &disk->state;
    buffer_append(&request.data, data.data, data.size);
    if (is_batch(&request)) check_keys(disk, &request);
    disk->asked_writes += request.type == DISK_WRITE;
    if (request.type == DISK_SAVE) request.after = disk->asked_writes;
    VECTOR_PUSH(queue->waiting, request);
    begin_next(disk, queue);
}

/* Returns whether a batch was lost. */
static bool crash_queue(struct disk *disk, struct disk_queue *queue)
{
    bool lost = false;
    timer_cancel(disk->world, &queue->timer);
    for (size_t i = 0; i < queue->waiting.count; i++) {
        struct disk_request *request = &queue->waiting.items[i];
        if (is_batch(request)) {
            lost = i > 0 || !queue->busy || draw_percent(disk->world, 70);
            if (!lost) record_table_apply(&disk->durable, buffer_bytes(&request->data));
        }
        buffer_free(&request->data);
    }
    queue->waiting.count = 0;
    queue->busy = false;
    return lost;
}

unsigned disk_crash(struct disk *disk)
{
    unsigned lost = crash_queue(disk, &disk->log);
    lost += crash_queue(disk, &disk->state);
    for (size_t i = 0; i < disk->done.count; i++) buffer_free(&disk->done.items[i].data);
    for (size_t i = 0; i < disk->scans.count; i++) buffer_free(&disk->scans.items[i].records);
    disk->done.count = disk->scans.count = 0;
    disk->asked_writes = disk->synced_writes = 0;
    disk->failed = false;
    return lost;
}

static void heal_queue(struct disk *disk, struct disk_queue *queue, uint64_t troubled_until)
{
    bool troubled = disk->world->now < MAX(troubled_until, queue->stalled_until);
    queue->stalled_until = queue->full_until = 0;
    if (troubled && queue->busy) begin_request(queue);
}

void disk_heal(struct disk *disk)
{
    uint64_t troubled_until = MAX(disk->stalled_until, disk->slow_until);
    disk->slow_until = disk->stalled_until = disk->full_until = 0;
    heal_queue(disk, &disk->log, troubled_until);
    heal_queue(disk, &disk->state, troubled_until);
}

void disk_free(struct disk *disk)
{
    disk_crash(disk);
    free(disk->log.waiting.items);
    free(disk->state.waiting.items);
    free(disk->done.items);
    free(disk->scans.items);
    record_table_free(&disk->durable);
}
