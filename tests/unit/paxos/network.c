/* Connections and snapshots between the cluster's nodes. */
#include "tests/unit/paxos/cluster.h"

#include <stdlib.h>

static uint64_t arrival_ms(struct cluster *cluster)
{
    return cluster->now_ms + cluster->options.link_ms +
           cluster_random(cluster, cluster->options.jitter_ms);
}

static struct packet *take(struct packet **queue)
{
    struct packet *packet = *queue;
    *queue = packet->next;
    packet->next = NULL;
    return packet;
}

static void append(struct packet **queue, struct packet *packet)
{
    while (*queue != NULL) queue = &(*queue)->next;
    *queue = packet;
}

static void discard(struct packet *packet)
{
    buffer_free(&packet->bytes);
    free(packet);
}

void network_free(struct wire *wire)
{
    while (wire->queue != NULL) discard(take(&wire->queue));
    while (wire->late != NULL) discard(take(&wire->late));
    buffer_free(&wire->out);
    buffer_free(&wire->snapshot.state);
}

void network_cut(struct node *one, struct node *other, bool cut)
{
    one->to[other->number].cut = cut;
    other->to[one->number].cut = cut;
}

void network_isolate(struct node *node, bool cut)
{
    for (uint32_t number = 1; number < NODES; number++)
        network_cut(node, &node->cluster->nodes[number], cut);
}

static void end_snapshot(struct node *from, struct node *to)
{
    struct wire *wire = &from->to[to->number];
    if (wire->snapshot_due_ms != 0 && from->paxos != NULL)
        paxos_snapshot_ended(from->paxos, to->number, from->cluster->now_ms);
    wire->snapshot_due_ms = 0;
}

void network_drop(struct node *from, struct node *to)
{
    struct cluster *cluster = from->cluster;
    struct wire *wire = &from->to[to->number];
    while (wire->queue != NULL) {
        struct packet *packet = take(&wire->queue);
        packet->due_ms += cluster_random(cluster, 300);
        if (cluster->options.late_packets && cluster_random(cluster, 2) == 0)
            append(&wire->late, packet);
        else
            discard(packet);
    }
    end_snapshot(from, to);
    if (wire->up && from->paxos != NULL) {
        paxos_link_down(from->paxos, to->number, cluster->now_ms);
        from->wake_ms = 0;
    }
    wire->up = false;
    wire->dial_ms = arrival_ms(cluster);
    wire->out.size = 0;
    wire->backlog = 0;
    wire->snapshot_wanted = false;
}

void network_reset(struct node *one, struct node *other)
{
    network_drop(one, other);
    network_drop(other, one);
}

static void connect_to(struct node *from, struct node *to)
{
    from->to[to->number].up = true;
    paxos_link_up(from->paxos, to->number, from->cluster->now_ms);
    from->wake_ms = 0;
}

static void dial(struct node *from, struct node *to)
{
    struct cluster *cluster = from->cluster;
    struct wire *wire = &from->to[to->number];
    if (wire->up || wire->cut || to->to[from->number].cut || cluster->now_ms < wire->dial_ms)
        return;
    wire->dial_ms = cluster->now_ms + 10;
    if (to->paxos == NULL) {
        paxos_link_refused(from->paxos, to->number, cluster->now_ms);
        from->wake_ms = 0;
    } else if (!to->paused) {
        network_reset(from, to);
        connect_to(from, to);
        connect_to(to, from);
    }
}

void network_dial(struct cluster *cluster)
{
    for (uint32_t number = 1; number <= cluster->highest; number++) {
        struct node *node = &cluster->nodes[number];
        if (node->paxos == NULL || node->paused) continue;
        const struct paxos_members *members = paxos_members(node->paxos);
        for (size_t i = 0; i < members->count; i++)
            if (members->items[i].number != number)
                dial(node, &cluster->nodes[members->items[i].number]);
    }
}

static void begin_snapshot(struct node *node, uint32_t peer)
{
    struct wire *wire = &node->to[peer];
    wire->snapshot_wanted = false;
    if (!wire->up || wire->snapshot_due_ms != 0) return;
    wire->snapshot.state.size = 0;
    paxos_encode_state(node->paxos, &wire->snapshot.state);
    wire->snapshot.slot = paxos_applied(node->paxos);
    wire->snapshot.digest = node->digest;
    wire->snapshot_due_ms = arrival_ms(node->cluster) + 20;
    wire->snapshot_unread = node->cluster->options.snapshot_bytes;
    paxos_snapshot_began(node->paxos, peer, wire->snapshot.slot);
}

void network_send(struct node *node)
{
    for (uint32_t peer = 1; peer <= node->cluster->highest; peer++) {
        struct wire *wire = &node->to[peer];
        if (wire->snapshot_wanted) begin_snapshot(node, peer);
        if (wire->out.size == 0) continue;
        struct packet *packet = memory_allocate(sizeof *packet);
        *packet = (struct packet){.due_ms = arrival_ms(node->cluster), .bytes = wire->out};
        wire->backlog += wire->out.size;
        wire->out = (struct buffer){0};
        append(&wire->queue, packet);
    }
}

static void receive(struct node *node, struct node *from, struct packet *packet)
{
    struct cluster *cluster = node->cluster;
    for (struct bytes rest = buffer_bytes(&packet->bytes); rest.size > 0;) {
        struct frame_scanner scanner = {0};
        struct rpc_message message;
        CHECK(cluster, rpc_read(&cluster->decoder, &scanner, rest, PAXOS_MAX_MESSAGE_BYTES,
                                &message) == FRAME_COMPLETE);
        CHECK(cluster, paxos_receive(node->paxos, from->number, &message, cluster->now_ms));
        from->messages++;
        rest = bytes_after(rest, message.frame.size);
        decoder_clear(&cluster->decoder);
    }
    discard(packet);
}

static void offer_snapshot(struct node *node, struct node *from)
{
    const struct image *snapshot = &from->to[node->number].snapshot;
    if (node->incoming.slot == 0 &&
        paxos_snapshot_acceptable(node->paxos, buffer_bytes(&snapshot->state)))
        image_copy(&node->incoming, snapshot);
    end_snapshot(from, node);
}

/* False if the node is still busy with what it read before. */
static bool read_bytes(struct node *node, size_t bytes)
{
    uint64_t now_us = node->cluster->now_ms * 1000;
    if (node->bytes_per_ms == 0) return true;
    if (node->reading_until_us >= now_us + 1000) return false;
    if (node->reading_until_us < now_us) node->reading_until_us = now_us;
    node->reading_until_us += bytes * 1000 / node->bytes_per_ms;
    return true;
}

/* True once the node has all of it. */
static bool read_snapshot(struct node *node, struct node *from)
{
    struct wire *wire = &from->to[node->number];
    size_t part = wire->snapshot_unread < 16384 ? wire->snapshot_unread : 16384;
    if (part == 0 || node->bytes_per_ms == 0) return true;
    if (!read_bytes(node, part)) return false;
    wire->snapshot_unread -= part;
    paxos_snapshot_advanced(from->paxos, node->number, part, node->cluster->now_ms);
    from->wake_ms = 0;
    return false;
}

bool network_deliver(struct node *node)
{
    struct cluster *cluster = node->cluster;
    bool any = false;
    for (uint32_t number = 1; number <= cluster->highest; number++) {
        struct node *from = &cluster->nodes[number];
        struct wire *wire = &from->to[node->number];
        if (wire->cut) continue;
        for (; wire->queue != NULL && wire->queue->due_ms <= cluster->now_ms; any = true) {
            if (!read_bytes(node, wire->queue->bytes.size)) break;
            wire->backlog -= wire->queue->bytes.size;
            receive(node, from, take(&wire->queue));
        }
        for (; wire->late != NULL && wire->late->due_ms <= cluster->now_ms; any = true)
            receive(node, from, take(&wire->late));
        if (wire->snapshot_due_ms != 0 && wire->snapshot_due_ms <= cluster->now_ms &&
            read_snapshot(node, from)) {
            offer_snapshot(node, from);
            any = true;
        }
    }
    return any;
}
