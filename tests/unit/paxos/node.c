/* One replica of the cluster: the owner's side of the contract in paxos.h, and the checks. */
#include "common/base/hash.h"
#include "tests/unit/paxos/cluster.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void image_copy(struct image *to, const struct image *from)
{
    to->state.size = 0;
    buffer_append(&to->state, from->state.data, from->state.size);
    to->slot = from->slot;
    to->digest = from->digest;
}

static void image_free(struct image *image)
{
    buffer_free(&image->state);
    *image = (struct image){0};
}

static void records_insert(struct records *records, size_t index, struct record record)
{
    records->items = memory_resize(records->items, ++records->count * sizeof record);
    memmove(&records->items[index + 1], &records->items[index],
            (records->count - 1 - index) * sizeof record);
    records->items[index] = record;
}

void records_remove(struct records *records, size_t index)
{
    buffer_free(&records->items[index].key);
    buffer_free(&records->items[index].value);
    memmove(&records->items[index], &records->items[index + 1],
            (--records->count - index) * sizeof(struct record));
}

static void records_free(struct records *records)
{
    while (records->count > 0) records_remove(records, records->count - 1);
    free(records->items);
    records->items = NULL;
}

void folder_free(struct folder *folder)
{
    records_free(&folder->records);
    image_free(&folder->image);
    *folder = (struct folder){0};
}

static void put(struct record_sink *sink, struct bytes key, struct bytes value)
{
    struct records *batch = &CONTAINER_OF(sink, struct node, sink)->batch;
    struct record record = {0};
    buffer_append(&record.key, key.data, key.size);
    buffer_append(&record.value, value.data, value.size);
    records_insert(batch, batch->count, record);
}

static void erase(struct record_sink *sink, struct bytes key)
{
    struct records *batch = &CONTAINER_OF(sink, struct node, sink)->batch;
    put(sink, key, (struct bytes){0});
    batch->items[batch->count - 1].erase = true;
}

static void commit_record(struct records *records, struct record *record)
{
    size_t index = 0;
    for (size_t end = records->count; index < end;) {
        size_t middle = (index + end) / 2;
        if (bytes_compare(buffer_bytes(&records->items[middle].key), buffer_bytes(&record->key)) <
            0)
            index = middle + 1;
        else
            end = middle;
    }
    if (index < records->count &&
        bytes_equal(buffer_bytes(&records->items[index].key), buffer_bytes(&record->key)))
        records_remove(records, index);
    if (record->erase) return;
    records_insert(records, index, *record);
    *record = (struct record){0};
}

static void end_batch(struct node *node, bool durable)
{
    for (size_t i = 0; durable && i < node->batch.count; i++)
        commit_record(&node->folder.records, &node->batch.items[i]);
    if (durable && node->batch_image.slot != 0) image_copy(&node->folder.image, &node->batch_image);
    records_free(&node->batch);
    image_free(&node->batch_image);
    node->batch_due_ms = 0;
}

static struct buffer *output(void *context, uint32_t peer, size_t *backlog)
{
    struct wire *wire = &((struct node *)context)->to[peer];
    *backlog = wire->backlog + wire->out.size;
    return wire->up ? &wire->out : NULL;
}

static void need_snapshot(void *context, uint32_t peer)
{
    ((struct node *)context)->to[peer].snapshot_wanted = true;
}

static void trace(void *context, const char *line)
{
    const struct node *node = context;
    if (node->cluster->trace)
        (void)fprintf(stderr, "%6" PRIu64 " ms, replica %u: %s\n", node->cluster->now_ms,
                      node->number, line);
}

struct paxos *node_create_paxos(const struct node *node, uint64_t seed)
{
    static const char *const addresses[] = {"a:1", "b:1", "c:1", "d:1", "e:1", "f:1", "g:1"};
    struct cluster *cluster = node->cluster;
    struct paxos_founder founders[PAXOS_MAX_VOTERS];
    for (uint32_t i = 0; i < PAXOS_MAX_VOTERS; i++)
        founders[i] = (struct paxos_founder){i + 1, text_of(addresses[i])};
    struct paxos_options options = {
        .number = node->number,
        .incarnation = node->folder.incarnation,
        .seed = seed,
        .founders = founders,
        .founder_count = node->number <= cluster->options.founders ? cluster->options.founders : 0,
        .settings = cluster->options.settings,
        .effects = {output, need_snapshot, trace, (struct node *)node},
    };
    options.settings.version = node->version;
    return paxos_create(&options);
}

const char *node_start(struct node *node)
{
    struct cluster *cluster = node->cluster;
    struct folder *folder = &node->folder;
    CHECK(cluster, node->paxos == NULL);
    if (folder->incarnation == 0) folder->incarnation = 1 + cluster_random(cluster, UINT32_MAX);
    if (node->number > cluster->highest) cluster->highest = node->number;
    struct paxos *paxos = node_create_paxos(node, cluster_random(cluster, UINT32_MAX));
    const char *problem = NULL;
    for (size_t i = 0; i < folder->records.count && problem == NULL; i++)
        problem = paxos_load(paxos, buffer_bytes(&folder->records.items[i].key),
                             buffer_bytes(&folder->records.items[i].value));
    if (problem == NULL)
        problem = paxos_start(paxos, buffer_bytes(&folder->image.state), cluster->now_ms);
    trace(node, problem != NULL ? problem : "starts");
    if (problem != NULL) {
        node->stopped = paxos_stopped(paxos);
        paxos_destroy(paxos);
        return problem;
    }
    for (uint32_t peer = 1; peer <= cluster->highest; peer++)
        network_reset(node, &cluster->nodes[peer]);
    node->paxos = paxos;
    node->stopped = PAXOS_RUNNING;
    node->sink = (struct record_sink){put, erase};
    node->digest = folder->image.digest;
    node->wake_ms = 0;
    return NULL;
}

void node_crash(struct node *node, bool reset)
{
    struct cluster *cluster = node->cluster;
    if (node->paxos == NULL) return;
    trace(node, "ends");
    for (enum paxos_counter counter = 0; counter < PAXOS_COUNTERS; counter++)
        cluster->counts[counter] += paxos_count(node->paxos, counter);
    paxos_destroy(node->paxos);
    node->paxos = NULL;
    end_batch(node, !node->disk_stalled && cluster_random(cluster, 3) == 0);
    image_free(&node->incoming);
    node->installing = node->paused = node->disk_stalled = false;
    node->epoch = node->backlog = node->read_barrier = 0;
    for (uint32_t peer = 1; peer <= cluster->highest; peer++) {
        network_drop(node, &cluster->nodes[peer]);
        if (reset) network_drop(&cluster->nodes[peer], node);
    }
}

void node_propose(struct node *node, uint64_t count, size_t value_bytes)
{
    node->backlog += count;
    node->value_bytes = value_bytes;
    node->wake_ms = 0;
}

void node_read(struct node *node)
{
    if (node->read_barrier != 0 || node->epoch == 0) return;
    node->read_barrier = paxos_start_read_barrier(node->paxos);
    node->read_barrier_slot = node->cluster->slots;
    node->wake_ms = 0;
}

bool node_is_current(const struct node *node)
{
    return node->paxos != NULL && paxos_applied(node->paxos) == node->cluster->slots;
}

static void check_first_sight(struct cluster *cluster, const struct paxos_chosen *chosen)
{
    cluster->slots++;
    buffer_append_u64(&cluster->checksums, chosen_checksum(chosen));
    if (chosen->kind == PAXOS_EPOCH) {
        buffer_append_u64(&cluster->masters, 0);
        CHECK(cluster, chosen->epoch == cluster->masters.size / 8);
        cluster->values_in_epoch = 0;
    }
    if (chosen->kind != PAXOS_VALUE) return;
    cluster->values++;
    CHECK(cluster, buffer_read_u64(chosen->value.data) == chosen->epoch);
    CHECK(cluster, buffer_read_u64(chosen->value.data + 8) == ++cluster->values_in_epoch);
}

static void check_chosen(struct node *node, const struct paxos_chosen *chosen)
{
    struct cluster *cluster = node->cluster;
    struct buffer seen = {0};
    buffer_append_u64(&seen, node->digest);
    buffer_append_u64(&seen, chosen->kind);
    buffer_append_u64(&seen, hash_checksum(chosen->value));
    paxos_encode_state(node->paxos, &seen);
    node->digest = hash_checksum(buffer_bytes(&seen));
    buffer_free(&seen);
    if (chosen->slot == cluster->slots + 1) {
        buffer_append_u64(&cluster->digests, node->digest);
        check_first_sight(cluster, chosen);
    }
    CHECK(cluster, chosen->slot <= cluster->slots);
    CHECK(cluster, buffer_read_u64(cluster->digests.data + 8 * (chosen->slot - 1)) == node->digest);
}

static void check_mastership(struct node *node)
{
    struct cluster *cluster = node->cluster;
    uint64_t epoch = paxos_mastership(node->paxos);
    if (epoch != node->epoch) {
        node->epoch = epoch;
        node->proposed = node->backlog = node->read_barrier = 0;
        if (epoch == 0) return;
        uint8_t *claimed = cluster->masters.data + 8 * (epoch - 1);
        CHECK(cluster, *claimed == 0);
        *claimed = (uint8_t)node->number;
    }
    if (node->read_barrier != 0 && paxos_confirmed(node->paxos) >= node->read_barrier) {
        CHECK(cluster, paxos_applied(node->paxos) >= node->read_barrier_slot);
        node->read_barrier = 0;
        cluster->read_barriers++;
    }
}

static void apply(struct node *node)
{
    size_t limit = node->cluster->options.apply_limit;
    struct paxos_chosen chosen;
    for (size_t count = 0; limit == 0 || count < limit; count++) {
        if (node->incoming.slot != 0 || !paxos_next(node->paxos, &chosen)) return;
        check_chosen(node, &chosen);
    }
}

static void propose(struct node *node)
{
    for (; node->backlog > 0 && paxos_may_propose(node->paxos); node->backlog--) {
        struct buffer value = {0};
        buffer_append_u64(&value, node->epoch);
        buffer_append_u64(&value, ++node->proposed);
        size_t padding = node->value_bytes > value.size ? node->value_bytes - value.size : 0;
        memset(buffer_reserve(&value, padding), 'x', padding);
        value.size += padding;
        paxos_propose(node->paxos, buffer_bytes(&value));
        buffer_free(&value);
    }
}

static void start_batch(struct node *node)
{
    struct cluster *cluster = node->cluster;
    uint64_t every = cluster->options.store_every;
    uint64_t applied = paxos_applied(node->paxos);
    node->installing = node->incoming.slot != 0;
    if (node->installing) {
        image_copy(&node->batch_image, &node->incoming);
    } else if (every != 0 && applied >= node->folder.image.slot + every) {
        node->batch_image = (struct image){.slot = applied, .digest = node->digest};
        paxos_encode_state(node->paxos, &node->batch_image.state);
    } else if (!paxos_wants_write(node->paxos)) {
        return;
    }
    paxos_write(node->paxos, &node->sink, cluster->now_ms);
    node->batch_due_ms = cluster->now_ms + cluster->options.sync_ms +
                         cluster_random(cluster, cluster->options.jitter_ms);
    node->syncs++;
}

static bool finish_batch(struct node *node)
{
    struct cluster *cluster = node->cluster;
    if (node->batch_due_ms == 0 || node->batch_due_ms > cluster->now_ms || node->disk_stalled)
        return false;
    end_batch(node, true);
    paxos_written(node->paxos, cluster->now_ms);
    if (node->installing) {
        paxos_snapshot_installed(node->paxos, buffer_bytes(&node->incoming.state), cluster->now_ms);
        node->digest = node->incoming.digest;
        node->installing = false;
        image_free(&node->incoming);
    }
    paxos_stored(node->paxos, node->folder.image.slot);
    return true;
}

bool node_step(struct node *node)
{
    struct cluster *cluster = node->cluster;
    if (node->paxos == NULL || node->paused) return false;
    bool due = finish_batch(node);
    due |= network_deliver(node);
    if (!due && cluster->now_ms < node->wake_ms) return false;
    apply(node);
    check_mastership(node);
    propose(node);
    node->wake_ms = paxos_flush(node->paxos, cluster->now_ms);
    network_send(node);
    if (node->batch_due_ms == 0) start_batch(node);
    node->stopped = paxos_stopped(node->paxos);
    if (node->stopped != PAXOS_RUNNING) {
        trace(node, paxos_stop_text(node->stopped));
        node_crash(node, true);
    }
    return true;
}
