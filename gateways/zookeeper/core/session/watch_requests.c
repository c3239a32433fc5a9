#include "gateways/zookeeper/core/session/watch_requests.h"

#include "gateways/zookeeper/core/mapping/paths.h"
#include "gateways/zookeeper/core/mapping/results.h"

#include <sys/param.h>

#define PATHS_PER_READ 2000
#define LEAST_PATH_BYTES 4

/* The lists in setWatches2, in order. setWatches has the first three. Each is marked with the
 * request that first set such a watch. */
static const struct {
    enum zk_opcode opcode;
    enum zk_watch_kind kind;
} lists[] = {
    {ZK_GET_DATA, ZK_DATA_WATCH},       {ZK_EXISTS, ZK_DATA_WATCH},
    {ZK_GET_CHILDREN, ZK_CHILD_WATCH},  {ZK_ADD_WATCH, ZK_PERSISTENT_WATCH},
    {ZK_ADD_WATCH, ZK_RECURSIVE_WATCH},
};

#define ONE_SHOT_LISTS 3

/* A later client may know more kinds of watch, and keeps its connection. */
static void refuse_unknown_kind(struct zk_queue *queue, struct zk_header header)
{
    zk_request_answer(zk_queue_add(queue, header, 0, TEXT("")), ZK_MARSHALLING_ERROR, 0);
}

static void on_added(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_read_on_outcome(call, outcome);
    if (request == NULL) return;
    jute_write_int(&request->queue->outlet->context->reply, ZK_OK);
    zk_request_answer(request, ZK_OK, outcome->result.revision);
}

/* Subscribes, and returns a stat for the read that gives the watch its first revision. */
static struct operation begin_step(struct zk_queue *queue, struct zk_step *step,
                                   enum zk_opcode opcode, enum zk_watch_kind kind, struct text path)
{
    *step = (struct zk_step){opcode, .arms = kind};
    step->subscription = zk_watches_subscribe(&queue->watches, path, kind);
    if (step->subscription == NULL) step->error = ZK_NO_NODE;
    return (struct operation){PAWL_DO_STAT, zk_path_to_cell(queue->outlet->context, path, 0)};
}

void zk_start_add_watch(struct zk_queue *queue, struct zk_header header, struct jute_reader *body)
{
    struct text path = jute_read_text(body);
    int32_t mode = jute_read_int(body);
    if (body->failed) return;
    if (mode != ZK_ADD_PERSISTENT && mode != ZK_ADD_PERSISTENT_RECURSIVE) {
        refuse_unknown_kind(queue, header);
        return;
    }
    struct zk_request *request = zk_queue_add(queue, header, 1, TEXT(""));
    struct operation stat =
        begin_step(queue, request->steps, ZK_ADD_WATCH,
                   mode == ZK_ADD_PERSISTENT ? ZK_PERSISTENT_WATCH : ZK_RECURSIVE_WATCH, path);
    zk_read_submit(request, (operation_array){&stat, request->steps->error == ZK_OK}, on_added);
}

static void find_watch(struct zk_request *request)
{
    struct zk_watches *watches = &request->queue->watches;
    uint32_t kinds = (uint32_t)request->argument;
    bool found = request->opcode == ZK_REMOVE_WATCHES
                     ? zk_watches_remove(watches, request->path, kinds)
                     : zk_watches_contain(watches, request->path, kinds);
    zk_request_answer(request, found ? ZK_OK : ZK_NO_WATCHER, 0);
}

void zk_start_find_watch(struct zk_queue *queue, struct zk_header header, struct jute_reader *body)
{
    static const uint32_t kinds[] = {
        [ZK_CHILDREN_WATCHER] = ZK_CHILD_WATCH,
        [ZK_DATA_WATCHER] = ZK_DATA_WATCH,
        [ZK_ANY_WATCHER] = ZK_ANY_WATCH,
        [ZK_PERSISTENT_WATCHER] = ZK_PERSISTENT_WATCH,
        [ZK_PERSISTENT_RECURSIVE_WATCHER] = ZK_RECURSIVE_WATCH,
    };
    struct text path = jute_read_text(body);
    uint32_t type = (uint32_t)jute_read_int(body);
    if (body->failed) return;
    if (type == 0 || type >= COUNT_OF(kinds)) {
        refuse_unknown_kind(queue, header);
        return;
    }
    struct zk_request *request = zk_queue_add(queue, header, 0, path);
    request->argument = kinds[type];
    request->at_turn = find_watch;
}

/* The event that a one-shot watch has missed since `zxid`, or zero. */
static enum zk_event_type missed_event(enum zk_opcode opcode, const struct node_entry *entry,
                                       uint64_t zxid)
{
    if (opcode == ZK_ADD_WATCH || entry->status == PAWL_DENIED) return 0;
    if (opcode == ZK_EXISTS) return entry->status == PAWL_OK ? ZK_NODE_CREATED : 0;
    if (entry->status != PAWL_OK) return ZK_NODE_DELETED;
    if (opcode == ZK_GET_DATA) return entry->stat.revision > zxid ? ZK_NODE_DATA_CHANGED : 0;
    return zk_children_revision(&entry->stat) > zxid ? ZK_NODE_CHILDREN_CHANGED : 0;
}

static void on_compared(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_read_on_outcome(call, outcome);
    if (request == NULL) return;
    const struct node_entry *entry = outcome->result.nodes.items;
    for (size_t i = 0; i < request->step_count; i++) {
        struct zk_step *step = &request->steps[i];
        if (step->error != ZK_OK) continue;
        step->tells = missed_event(step->opcode, entry++, request->argument);
        if (step->tells != 0) step->arms = 0;
    }
    zk_request_answer(request, ZK_OK, outcome->result.revision);
}

static void set_some(struct zk_queue *queue, size_t list, size_t count, uint64_t zxid,
                     struct jute_reader *body)
{
    struct zk_request *request =
        zk_queue_add(queue, (struct zk_header){.opcode = ZK_SET_WATCHES}, count, TEXT(""));
    request->is_silent = true;
    request->argument = zxid;
    operation_array stats = {
        decoder_allocate(&queue->outlet->context->scratch, count * sizeof *stats.items), 0};
    for (size_t i = 0; i < count; i++) {
        stats.items[stats.count] = begin_step(queue, &request->steps[i], lists[list].opcode,
                                              lists[list].kind, jute_read_text(body));
        stats.count += request->steps[i].error == ZK_OK;
    }
    zk_read_submit(request, stats, on_compared);
}

static bool has_lists(struct jute_reader body, size_t list_count)
{
    for (size_t list = 0; list < list_count; list++)
        for (size_t left = jute_read_count(&body, LEAST_PATH_BYTES); left > 0; left--)
            (void)jute_read_text(&body);
    return !body.failed;
}

void zk_start_set_watches(struct zk_queue *queue, struct zk_header header, struct jute_reader *body)
{
    size_t list_count = header.opcode == ZK_SET_WATCHES ? ONE_SHOT_LISTS : COUNT_OF(lists);
    int64_t zxid = jute_read_long(body);
    body->failed = !has_lists(*body, list_count);
    if (body->failed) return;
    for (size_t list = 0; list < list_count; list++) {
        for (size_t left = jute_read_count(body, LEAST_PATH_BYTES); left > 0;) {
            size_t count = MIN(left, PATHS_PER_READ);
            set_some(queue, list, count, (uint64_t)MAX(zxid, 0), body);
            left -= count;
        }
    }
    (void)zk_queue_add(queue, header, 0, TEXT(""));
}
