/* Salvages the log from some replicas' disks, as a restore would, and compares it with what the
 * cluster applied. */
#include "common/base/hash.h"
#include "paxos/salvage.h"
#include "tests/unit/paxos/cluster.h"

uint64_t chosen_checksum(const struct paxos_chosen *chosen)
{
    return hash_checksum(chosen->value) + chosen->kind + 8 * chosen->epoch;
}

static void add_disk(struct salvage *salvage, const struct node *node)
{
    struct paxos *paxos = node_create_paxos(node, 1);
    const struct records *records = &node->folder.records;
    for (size_t i = 0; i < records->count; i++)
        CHECK(node->cluster, paxos_load(paxos, buffer_bytes(&records->items[i].key),
                                        buffer_bytes(&records->items[i].value)) == NULL);
    const char *problem = paxos_start(paxos, buffer_bytes(&node->folder.image.state), 0);
    CHECK(node->cluster, problem == NULL || paxos_stopped(paxos) != PAXOS_RUNNING);
    paxos_add_to_salvage(paxos, salvage);
    paxos_destroy(paxos);
}

/* Returns a checksum of the salvaged log. */
static uint64_t check_in_order(struct cluster *cluster, uint32_t numbers, bool is_whole,
                               bool is_reversed)
{
    struct salvage *salvage = salvage_create();
    for (uint32_t i = 1; i < NODES; i++) {
        const struct node *node = &cluster->nodes[is_reversed ? NODES - i : i];
        if (node->folder.incarnation != 0 && (numbers >> node->number & 1)) add_disk(salvage, node);
    }
    uint64_t checksum = salvage_slot(salvage);
    uint64_t last_epoch = 0, last_count = 0;
    struct paxos_chosen chosen;
    while (salvage_next(salvage, &chosen)) {
        checksum = 31 * checksum + chosen_checksum(&chosen);
        if (is_whole && chosen.slot <= cluster->slots)
            CHECK(cluster, chosen_checksum(&chosen) ==
                               buffer_read_u64(cluster->checksums.data + 8 * (chosen.slot - 1)));
        if (chosen.kind != PAXOS_VALUE) continue;
        /* Even a few disks give of each epoch an unbroken run of what its master proposed. */
        uint64_t count = buffer_read_u64(chosen.value.data + 8);
        CHECK(cluster, buffer_read_u64(chosen.value.data) == chosen.epoch);
        CHECK(cluster, chosen.epoch != last_epoch || count == last_count + 1);
        last_epoch = chosen.epoch;
        last_count = count;
    }
    CHECK(cluster, !is_whole || salvage_slot(salvage) >= cluster->slots);
    salvage_destroy(salvage);
    return checksum;
}

void cluster_check_salvage(struct cluster *cluster, uint32_t numbers, bool is_whole)
{
    CHECK(cluster, check_in_order(cluster, numbers, is_whole, false) ==
                       check_in_order(cluster, numbers, is_whole, true));
}
