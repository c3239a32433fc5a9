#include "tests/unit/cell/rig.h"

static const struct paxos_founder founders[] = {
    {1, {"a:1", 3}}, {2, {"b:1", 3}}, {3, {"c:1", 3}}, {4, {"d:1", 3}}};

static void store_record(struct buffer *disk, const struct record *change)
{
    struct buffer changed = {0};
    struct bytes rest = buffer_bytes(disk);
    struct bytes after = rest;
    struct record record;
    int order = -1;
    while (record_list_next(&after, &record) &&
           (order = bytes_compare(record.key, change->key)) < 0)
        rest = after;
    buffer_append(&changed, disk->data, disk->size - rest.size);
    if (!change->erased) record_list_put(&changed, change->key, change->value);
    if (order == 0) rest = after;
    buffer_append(&changed, rest.data, rest.size);
    buffer_free(disk);
    *disk = changed;
}

void node_store(struct node *node, struct bytes batch)
{
    struct record record;
    while (record_list_next(&batch, &record)) store_record(&node->disk, &record);
}

static size_t copy_records(const struct node *node, struct bytes prefix, struct buffer *copy)
{
    size_t count = 0;
    struct bytes disk = buffer_bytes(&node->disk);
    struct record record;
    while (record_list_next(&disk, &record)) {
        if (!bytes_start_with(record.key, prefix)) continue;
        if (copy != NULL) record_list_put(copy, record.key, record.value);
        count++;
    }
    return count;
}

size_t node_count_records(const struct node *node, struct bytes prefix)
{
    return copy_records(node, prefix, NULL);
}

static struct disk_scan *find_scan(struct node *node, uint64_t id)
{
    size_t i = 0;
    while (node->scans[i].id != id) cr_assert_lt(++i, COUNT_OF(node->scans));
    return &node->scans[i];
}

static void on_write(void *context, struct bytes batch)
{
    struct node *node = context;
    if (node->writing) cr_assert_fail("two writes in flight");
    node->batch = batch;
    node->writing = true;
}

static void on_save(void *context, struct bytes batch, bool may_spool)
{
    (void)may_spool;
    struct node *node = context;
    if (node->save.size > 0) cr_assert_fail("two saves in flight");
    node->save = batch;
}

static void on_scan_open(void *context, uint64_t id, struct bytes prefix)
{
    struct node *node = context;
    struct node view = {0};
    buffer_append(&view.disk, node->disk.data, node->disk.size);
    node_store(&view, node->save);
    struct disk_scan *scan = find_scan(node, 0);
    scan->id = id;
    copy_records(&view, prefix, &scan->records);
    buffer_free(&view.disk);
}

static void on_scan_read(void *context, uint64_t id, size_t bytes)
{
    find_scan(context, id)->wanted = bytes;
}

static void on_scan_close(void *context, uint64_t id)
{
    struct disk_scan *scan = find_scan(context, id);
    buffer_free(&scan->records);
    *scan = (struct disk_scan){0};
}

static void deliver_page(struct node *node, struct disk_scan *scan)
{
    struct buffer page = {0};
    struct bytes rest = buffer_bytes(&scan->records);
    struct record record;
    while (page.size <= scan->wanted && record_list_next(&rest, &record))
        record_list_put(&page, record.key, record.value);
    buffer_consume(&scan->records, page.size);
    scan->wanted = 0;
    replica_on_page(node->replica, scan->id, buffer_bytes(&page), scan->records.size == 0,
                    node->rig->now_ms);
    buffer_free(&page);
}

static size_t on_send(void *context, void *stream, struct bytes bytes)
{
    (void)context;
    struct end *receiver = ((struct end *)stream)->other;
    buffer_append(&receiver->input, bytes.data, bytes.size);
    return receiver->deaf ? receiver->input.size : 0;
}

static void on_close(void *context, void *stream)
{
    (void)context;
    ((struct end *)stream)->closed = true;
}

static void on_pause(void *context, void *stream, bool paused)
{
    (void)context;
    ((struct end *)stream)->paused = paused;
}

static void on_log(void *context, const char *line)
{
    buffer_format(&((struct node *)context)->log, "%s\n", line);
}

static void on_stop(void *context, const char *message)
{
    ((struct node *)context)->stopped = text_copy(text_of(message));
}

bool node_logged(const struct node *node, const char *phrase)
{
    return node->log.size > 0 && strstr((const char *)node->log.data, phrase) != NULL;
}

void node_format(struct node *node, const struct format_plan *plan)
{
    struct buffer records = {0};
    struct record_writer writer = record_writer(&records, (struct bytes){0});
    format_new(plan, &writer.sink);
    node->disk.size = 0;
    node_store(node, buffer_bytes(&records));
    buffer_free(&records);
}

static bool on_names_address(void *context, void *stream, const char *address)
{
    (void)stream;
    const char *certified = ((const struct node *)context)->rig->certified;
    return certified != NULL && strcmp(certified, address) == 0;
}

const char *node_start(struct node *node)
{
    free(node->stopped);
    node->stopped = NULL;
    uint64_t draw = node->rig->now_ms * 10 + node->number;
    node->replica = replica_create(&(struct replica_options){
        draw,
        draw,
        node->settings,
        {node, on_send, on_close, on_pause, on_log, on_stop, on_write, on_save, on_scan_open,
         on_scan_read, on_scan_close, .names_address = on_names_address}});
    const char *problem = NULL;
    struct bytes disk = buffer_bytes(&node->disk);
    struct record record;
    while (problem == NULL && record_list_next(&disk, &record))
        problem = replica_load(node->replica, record.key, record.value);
    if (problem == NULL) problem = replica_start(node->replica, node->rig->now_ms);
    if (problem != NULL) node_crash(node);
    return problem;
}

void node_crash(struct node *node)
{
    if (node->replica != NULL) replica_destroy(node->replica);
    node->replica = NULL;
    node->writing = false;
    node->save.size = 0;
    for (size_t i = 0; i < COUNT_OF(node->scans); i++) on_scan_close(node, node->scans[i].id);
    struct end *end = NULL;
    TAILQ_FOREACH (end, &node->rig->ends, link) end->closed |= end->node == node;
}

struct replica_statistics node_statistics(const struct node *node)
{
    struct replica_statistics statistics = {0};
    if (node->replica != NULL) replica_statistics(node->replica, &statistics);
    return statistics;
}

static struct end *open_end(struct rig *rig, struct node *node, const struct identity *remote,
                            struct end *dialer)
{
    struct end *end = memory_allocate(sizeof *end);
    *end = (struct end){.node = node, .other = dialer};
    TAILQ_INSERT_TAIL(&rig->ends, end, link);
    if (dialer != NULL) dialer->other = end;
    if (node != NULL)
        end->connection = replica_on_opened(node->replica, end, remote, !dialer, rig->now_ms);
    return end;
}

struct client client_open(struct node *node, struct identity identity)
{
    struct end *end = open_end(node->rig, NULL, NULL, NULL);
    open_end(node->rig, node, &identity, end);
    return (struct client){node->rig, end};
}

static struct identity identity_of(const struct node *node)
{
    return (struct identity){true, node->number, node_statistics(node).cell, "replica"};
}

static void dial_peers(struct rig *rig, struct node *node)
{
    struct replica_peer peers[PAXOS_MAX_MEMBERS];
    size_t count = replica_peers(node->replica, peers);
    for (size_t i = 0; i < count; i++) {
        if (peers[i].linked || peers[i].number > RIG_NODES) continue;
        struct node *peer = &rig->nodes[peers[i].number];
        if (peer->replica == NULL) {
            replica_on_dial_refused(node->replica, peer->number, rig->now_ms);
        } else {
            struct identity identities[] = {identity_of(peer), identity_of(node)};
            open_end(rig, peer, &identities[1], open_end(rig, node, &identities[0], NULL));
        }
    }
}

static void deliver_input(struct rig *rig, struct end *end)
{
    if (end->node == NULL || end->closed || end->paused) return;
    struct replica *replica = end->node->replica;
    if (end->input.size > 0) {
        buffer_consume(&end->input, replica_on_input(replica, end->connection,
                                                     buffer_bytes(&end->input), rig->now_ms));
    }
    if (end->other->closed) replica_on_closed(replica, end->connection, rig->now_ms);
    end->closed = end->other->closed;
}

static void take_turn(struct rig *rig, struct node *node)
{
    if (node->writing) {
        node_store(node, node->batch);
        node->writing = false;
        node->writes++;
        replica_on_written(node->replica, rig->now_ms);
    }
    if (node->save.size > 0 && !node->saves_stall) {
        node_store(node, node->save);
        node->save.size = 0;
        replica_on_saved(node->replica, rig->now_ms);
    }
    for (size_t i = 0; i < COUNT_OF(node->scans); i++) {
        if (node->scans[i].wanted != 0) deliver_page(node, &node->scans[i]);
    }
    replica_flush(node->replica, rig->now_ms, rig->now_ms);
    if (node->stopped != NULL) {
        node_crash(node);
    } else if (rig->now_ms % 10 == node->number) {
        dial_peers(rig, node);
    }
}

void rig_step(struct rig *rig)
{
    rig->now_ms++;
    struct end *end = NULL;
    TAILQ_FOREACH (end, &rig->ends, link) deliver_input(rig, end);
    for (size_t number = 1; number <= RIG_NODES; number++) {
        if (rig->nodes[number].replica != NULL) take_turn(rig, &rig->nodes[number]);
    }
}

void rig_run(struct rig *rig, uint64_t duration_ms)
{
    while (duration_ms-- > 0) rig_step(rig);
}

struct format_plan rig_plan(uint32_t count, uint32_t number)
{
    return (struct format_plan){
        .cell = RIG_CELL, .replica = number, .members = founders, .member_count = count};
}

struct rig *rig_create(uint32_t count)
{
    struct rig *rig = memory_zeroed(sizeof *rig);
    rig->now_ms = 1000;
    TAILQ_INIT(&rig->ends);
    decoder_init(&rig->decoder);
    for (uint32_t number = 1; number <= RIG_NODES; number++) {
        struct node *node = &rig->nodes[number];
        *node = (struct node){rig, number};
        node->settings = (struct replica_settings){.paxos.keep_bytes = 512,
                                                   .machine.history_bytes = 1024,
                                                   .storage.save_log_bytes = 2048,
                                                   .storage.page_bytes = 512,
                                                   .peers.snapshot_window = 2,
                                                   .frontend.client_backlog = 4096};
        struct format_plan plan = rig_plan(count, number);
        if (number <= count) node_format(node, &plan);
    }
    return rig;
}

struct rig *rig_start(uint32_t count)
{
    struct rig *rig = rig_create(count);
    for (uint32_t number = 1; number <= count; number++)
        cr_assert_null(node_start(&rig->nodes[number]));
    rig_master(rig);
    return rig;
}

static struct node *find_node(struct rig *rig, bool master)
{
    for (size_t number = 1; number <= RIG_NODES; number++) {
        struct replica_statistics statistics = node_statistics(&rig->nodes[number]);
        if (statistics.ready && statistics.serving == master) return &rig->nodes[number];
    }
    return NULL;
}

struct node *rig_master(struct rig *rig)
{
    RIG_UNTIL(rig, find_node(rig, true) != NULL);
    return find_node(rig, true);
}

struct node *rig_follower(struct rig *rig)
{
    RIG_UNTIL(rig, find_node(rig, false) != NULL);
    return find_node(rig, false);
}

void rig_destroy(struct rig *rig)
{
    for (size_t number = 1; number <= RIG_NODES; number++) {
        struct node *node = &rig->nodes[number];
        node_crash(node);
        buffer_free(&node->disk);
        buffer_free(&node->log);
        free(node->stopped);
    }
    struct end *end = NULL;
    struct end *next = NULL;
    TAILQ_FOREACH_SAFE (end, &rig->ends, link, next) {
        buffer_free(&end->input);
        free(end);
    }
    decoder_free(&rig->decoder);
    buffer_free(&rig->reply);
    free(rig);
}
