/* Records and messages that are not as they were written. */
#include "tests/unit/paxos/cluster.h"

TestSuite(damage, .timeout = 120);

static struct cluster *stopped_cell(uint64_t store_every)
{
    struct cluster *cell = cluster_create((struct cluster_options){
        .founders = 3, .sync_ms = 1, .store_every = store_every, .settings.keep_bytes = 1000});
    for (int i = 0; i < 12; i++) cluster_write(cell, 1);
    for (uint32_t number = 1; number <= 3; number++) node_crash(&cell->nodes[number], true);
    return cell;
}

Test(damage, a_replica_that_lacks_any_one_record_or_part_of_one_does_not_start)
{
    for (size_t index = 0, count = 1; index < 2 * count; index++) {
        struct cluster *cell = stopped_cell(0);
        struct node *node = &cell->nodes[2];
        struct records *records = &node->folder.records;
        count = records->count;
        cr_assert_gt(count, 12);
        if (index < count)
            records_remove(records, index);
        else
            records->items[index - count].value.size--;
        cr_assert_not_null(node_start(node), "it started without record %zu", index);
        cluster_destroy(cell);
    }
}

Test(damage, a_replica_that_lost_its_stored_state_does_not_start)
{
    struct cluster *cell = stopped_cell(2);
    cell->nodes[2].folder.image.state.size = 0;
    cr_assert_str_eq(node_start(&cell->nodes[2]), "its stored state is older than its log");
    cluster_destroy(cell);
}

/* Runs the cell through a fail-over, and gathers what passes from replica 2 to replica 3. */
static void overhear(struct cluster *cell, struct buffer *traffic)
{
    for (uint64_t ms = 0; ms < 300; ms++) {
        if (ms == 100) node_crash(&cell->nodes[1], true);
        if (cluster_master(cell) != NULL) node_propose(cluster_master(cell), ms % 20 == 0, 20);
        cluster_run(cell, 1);
        for (const struct packet *packet = cell->nodes[2].to[3].queue; packet != NULL;
             packet = packet->next)
            buffer_append(traffic, packet->bytes.data, packet->bytes.size);
    }
}

/* Returns how many messages were refused. */
static size_t feed(struct cluster *cell, struct bytes traffic)
{
    struct paxos *paxos = cell->nodes[3].paxos;
    struct frame_scanner scanner = {0};
    struct rpc_message message;
    struct paxos_chosen chosen;
    size_t refused = 0;
    while (traffic.size > 0) {
        size_t step = 1;
        scanner = (struct frame_scanner){0};
        if (rpc_read(&cell->decoder, &scanner, traffic, traffic.size, &message) == FRAME_COMPLETE) {
            refused += !paxos_receive(paxos, 2, &message, cell->now_ms);
            while (paxos_next(paxos, &chosen)) cr_assert_eq(chosen.slot, paxos_applied(paxos));
            (void)paxos_flush(paxos, cell->now_ms);
            step = message.frame.size;
        }
        traffic = bytes_after(traffic, step);
        decoder_clear(&cell->decoder);
    }
    return refused;
}

Test(damage, garbled_messages_are_refused_or_survived)
{
    size_t refused = 0;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct cluster *cell = cluster_create(
            (struct cluster_options){.seed = seed, .founders = 3, .link_ms = 1, .sync_ms = 1});
        struct buffer traffic = {0};
        overhear(cell, &traffic);
        cr_assert_eq(feed(cell, buffer_bytes(&traffic)), 0);
        for (int pass = 0; pass < 10; pass++) {
            for (int flips = 0; flips < 10; flips++)
                traffic.data[cluster_random(cell, traffic.size)] ^= 1 << cluster_random(cell, 8);
            refused += feed(cell, buffer_bytes(&traffic));
        }
        buffer_free(&traffic);
        cluster_destroy(cell);
    }
    cr_assert_gt(refused, 0);
}
