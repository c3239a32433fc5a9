#include "tests/unit/paxos/cluster.h"

#include <stdio.h>
#include <stdlib.h>

struct cluster *cluster_create(struct cluster_options options)
{
    struct cluster *cluster = memory_zeroed(sizeof *cluster);
    cluster->options = options;
    cluster->random = options.seed * 0x9e3779b97f4a7c15 + 1;
    cluster->now_ms = 1;
    cluster->trace = getenv("PAXOS_TRACE") != NULL;
    decoder_init(&cluster->decoder);
    for (uint32_t number = 1; number < NODES; number++) {
        cluster->nodes[number].cluster = cluster;
        cluster->nodes[number].number = number;
    }
    for (uint32_t number = 1; number <= options.founders; number++)
        CHECK(cluster, node_start(&cluster->nodes[number]) == NULL);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    for (uint32_t number = 1; number < NODES; number++) node_crash(&cluster->nodes[number], false);
    for (uint32_t number = 1; number < NODES; number++) {
        folder_free(&cluster->nodes[number].folder);
        for (uint32_t peer = 1; peer < NODES; peer++)
            network_free(&cluster->nodes[number].to[peer]);
    }
    buffer_free(&cluster->digests);
    buffer_free(&cluster->checksums);
    buffer_free(&cluster->masters);
    decoder_free(&cluster->decoder);
    free(cluster);
}

uint64_t cluster_random(struct cluster *cluster, uint64_t bound)
{
    cluster->random = cluster->random * 6364136223846793005 + 1442695040888963407;
    return bound > 0 ? (cluster->random >> 24) % bound : 0;
}

void cluster_run(struct cluster *cluster, uint64_t duration_ms)
{
    for (; duration_ms > 0; duration_ms--) {
        cluster->now_ms++;
        network_dial(cluster);
        bool busy = true;
        for (size_t passes = 0; busy; passes++) {
            CHECK(cluster, passes < 100000); /* Else a replica spins. */
            busy = false;
            for (uint32_t number = 1; number <= cluster->highest; number++)
                busy |= node_step(&cluster->nodes[number]);
        }
    }
}

struct node *cluster_master(struct cluster *cluster)
{
    struct node *master = NULL;
    for (uint32_t number = 1; number <= cluster->highest; number++) {
        struct node *node = &cluster->nodes[number];
        if (node->paxos == NULL || node->paused || paxos_mastership(node->paxos) == 0) continue;
        if (master == NULL || node->epoch > master->epoch) master = node;
    }
    return master;
}

uint64_t cluster_count(const struct cluster *cluster, enum paxos_counter counter)
{
    uint64_t count = cluster->counts[counter];
    for (uint32_t number = 1; number <= cluster->highest; number++)
        if (cluster->nodes[number].paxos != NULL)
            count += paxos_count(cluster->nodes[number].paxos, counter);
    return count;
}

struct node *cluster_write(struct cluster *cluster, uint64_t count)
{
    AWAIT(cluster, 5000, cluster_master(cluster) != NULL);
    struct node *master = cluster_master(cluster);
    uint64_t goal = cluster->values + count;
    node_propose(master, count, 100);
    AWAIT(cluster, 5000, cluster->values >= goal);
    return master;
}
