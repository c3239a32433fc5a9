/* Seeded storms of faults. PAXOS_SEEDS=N runs more of them, from PAXOS_SEED on. */
#include "tests/unit/paxos/cluster.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(storm, .timeout = 120);

enum {
    SUSPECT_MS = 48,
    STORM_MS = 2500,
    SALVAGE_MS = 50,
    RECOVERY_MS = 60 * SUSPECT_MS,
};

enum fault {
    FAULT_CRASH,
    FAULT_POWER_CUT,
    FAULT_RESET,
    FAULT_ONE_WAY,
    FAULT_ISOLATE,
    FAULT_SPLIT,
    FAULT_PAUSE,
    FAULT_DISK,
    FAULT_COPY,
    FAULT_ADD,
    FAULT_REMOVE,
    FAULT_HAND_OVER,
    FAULT_UPGRADE,
    FAULTS,
};

struct storm {
    struct cluster *cluster;
    uint64_t faults;  /* A bit for each that this seed uses. */
    uint64_t calm_ms; /* The mean time between faults. */
    bool erratic;
    uint32_t next_number;
    struct node *copied; /* It runs on an empty folder for now. */
    struct folder original;
};

static uint64_t pick(struct cluster *cluster, uint64_t small, uint64_t large)
{
    return cluster_random(cluster, 2) == 0 ? small : large;
}

static struct cluster *draw_cluster(uint64_t seed)
{
    static const uint32_t sizes[] = {1, 2, 3, 3, 3, 4, 5, 5, 7};
    struct cluster *dice = cluster_create((struct cluster_options){.seed = ~seed});
    struct cluster_options options = {.seed = seed, .late_packets = true};
    options.founders = sizes[cluster_random(dice, COUNT_OF(sizes))];
    options.link_ms = cluster_random(dice, 3);
    options.sync_ms = cluster_random(dice, 6);
    options.jitter_ms = pick(dice, 2, 7);
    options.store_every = pick(dice, 1, 20);
    options.apply_limit = pick(dice, 0, 1);
    options.settings = (struct paxos_settings){.suspect_ms = SUSPECT_MS, .stall_ms = 100};
    options.settings.flight_slots = pick(dice, 3, 64);
    options.settings.flight_bytes = pick(dice, 1000, 0);
    options.settings.message_bytes = pick(dice, 1, 2000);
    options.settings.keep_bytes = pick(dice, 1, 20000);
    options.settings.retain_bytes = pick(dice, 30000, 0);
    options.settings.trim_slots = pick(dice, 2, 0);
    cluster_destroy(dice);
    return cluster_create(options);
}

static struct node *any_node(struct storm *storm)
{
    struct cluster *cluster = storm->cluster;
    struct node *master = cluster_master(cluster);
    if (master != NULL && cluster_random(cluster, 3) == 0) return master;
    return &cluster->nodes[1 + cluster_random(cluster, storm->next_number - 1)];
}

static void revive(struct storm *storm, struct node *node)
{
    if (node == storm->copied) {
        /* It was never let in. */
        CHECK(storm->cluster, node->folder.image.slot == 0);
        node_crash(node, true);
        folder_free(&node->folder);
        node->folder = storm->original;
        node->stopped = PAXOS_RUNNING;
        storm->copied = NULL;
    }
    node->paused = node->disk_stalled = false;
    /* A removed replica may stop for its version too; all_agree checks that no member stops. */
    CHECK(storm->cluster, node->stopped != PAXOS_STOP_INCARNATION);
    if (node->paxos != NULL || node->stopped != PAXOS_RUNNING) return;
    CHECK(storm->cluster, node_start(node) == NULL || node->stopped != PAXOS_RUNNING);
}

static void start_copy(struct storm *storm, struct node *node)
{
    if (storm->copied != NULL || node->number > storm->cluster->options.founders ||
        storm->cluster->slots == 0 || storm->cluster->options.founders == 1)
        return;
    node_crash(node, true);
    storm->original = node->folder;
    node->folder = (struct folder){0};
    storm->copied = node;
    CHECK(storm->cluster, node_start(node) == NULL);
}

static void administer(struct storm *storm, enum fault fault, uint32_t number)
{
    struct node *master = cluster_master(storm->cluster);
    if (master == NULL) return;
    master->wake_ms = 0;
    if (fault == FAULT_HAND_OVER) (void)paxos_hand_over(master->paxos, number);
    if (fault == FAULT_REMOVE) (void)paxos_remove_member(master->paxos, number);
    if (fault != FAULT_ADD || storm->next_number > 12) return;
    char address[32];
    (void)snprintf(address, sizeof address, "host:%" PRIu64, storm->cluster->now_ms);
    uint32_t replaces = (uint32_t)pick(storm->cluster, 0, number);
    (void)paxos_add_member(master->paxos, text_of(address), replaces, &number);
}

static void split(struct storm *storm)
{
    struct cluster *cluster = storm->cluster;
    uint64_t side = cluster_random(cluster, 1 << NODES);
    for (uint32_t one = 1; one < storm->next_number; one++)
        for (uint32_t other = 1; other < storm->next_number; other++)
            cluster->nodes[one].to[other].cut = ((side >> one) ^ (side >> other)) & 1;
}

static void strike(struct storm *storm, enum fault fault)
{
    struct cluster *cluster = storm->cluster;
    struct node *node = any_node(storm);
    struct node *other = any_node(storm);
    if (cluster->trace)
        (void)fprintf(stderr, "%6" PRIu64 " ms, fault %d on %u and %u\n", cluster->now_ms, fault,
                      node->number, other->number);
    switch (fault) {
    case FAULT_CRASH:
        node_crash(node, cluster_random(cluster, 2));
        if (cluster_random(cluster, 2) == 0) revive(storm, node);
        break;
    case FAULT_POWER_CUT:
        for (uint32_t i = 1; i <= cluster->highest; i++) node_crash(&cluster->nodes[i], false);
        for (uint32_t i = 1; i <= cluster->highest; i++) revive(storm, &cluster->nodes[i]);
        break;
    case FAULT_RESET:
        network_reset(node, other);
        break;
    case FAULT_ONE_WAY:
        node->to[other->number].cut = true;
        break;
    case FAULT_ISOLATE:
        network_isolate(node, true);
        break;
    case FAULT_SPLIT:
        split(storm);
        break;
    case FAULT_PAUSE:
        node->paused = node->paxos != NULL;
        break;
    case FAULT_DISK:
        node->disk_stalled = node->paxos != NULL;
        break;
    case FAULT_COPY:
        start_copy(storm, node);
        break;
    case FAULT_UPGRADE:
        node_crash(node, true);
        node->version = 2;
        break;
    default:
        administer(storm, fault, node->number);
    }
}

static void notice_newcomers(struct storm *storm)
{
    struct cluster *cluster = storm->cluster;
    for (uint32_t number = 1; number <= cluster->highest; number++) {
        const struct paxos *paxos = cluster->nodes[number].paxos;
        /* They run the latest release, or they would rightly stop. */
        while (paxos != NULL && storm->next_number < paxos_members(paxos)->next_number)
            cluster->nodes[storm->next_number++].version = 2;
    }
}

static void use(struct storm *storm)
{
    struct cluster *cluster = storm->cluster;
    notice_newcomers(storm);
    for (uint32_t number = 1; number <= cluster->highest; number++) {
        struct node *node = &cluster->nodes[number];
        if (node->epoch == 0) continue;
        if (node->backlog == 0 && cluster_random(cluster, 4) == 0)
            node_propose(node, 1 + cluster_random(cluster, 3), cluster_random(cluster, 300));
        if (cluster_random(cluster, 3) == 0) node_read(node);
    }
}

static void mend(struct storm *storm, struct node *node)
{
    revive(storm, node);
    network_isolate(node, false);
}

/* Every disk together lacks nothing, and nor does a majority of members that never change. */
static void salvage_disks(struct storm *storm, uint32_t turn)
{
    struct cluster *cluster = storm->cluster;
    if (storm->copied != NULL) return;
    cluster_check_salvage(cluster, UINT32_MAX, true);
    uint32_t founders = cluster->options.founders;
    uint32_t numbers = turn * 37 % (1U << founders) << 1;
    bool is_fixed = (storm->faults & (1 << FAULT_ADD | 1 << FAULT_REMOVE)) == 0;
    cluster_check_salvage(cluster, numbers,
                          is_fixed && 2 * (uint32_t)__builtin_popcount(numbers) > founders);
}

static void rage(struct storm *storm)
{
    struct cluster *cluster = storm->cluster;
    uint64_t jitter_ms = cluster->options.jitter_ms;
    for (uint64_t ms = 0; ms < STORM_MS; ms++) {
        /* Delays near the time-outs, so that masters and candidates overlap. */
        if (storm->erratic)
            cluster->options.jitter_ms = cluster_random(cluster, 25) == 0 ? 3 * SUSPECT_MS : 2;
        enum fault fault = cluster_random(cluster, FAULTS);
        if (cluster_random(cluster, storm->calm_ms) == 0 && (storm->faults >> fault & 1))
            strike(storm, fault);
        if (cluster_random(cluster, 1 + storm->calm_ms * 4 / storm->next_number) == 0)
            mend(storm, any_node(storm));
        use(storm);
        cluster_run(cluster, 1);
        if (ms % SALVAGE_MS == 0) salvage_disks(storm, (uint32_t)(ms / SALVAGE_MS));
    }
    cluster->options.jitter_ms = jitter_ms;
}

/* Runs under load until a fresh value is chosen and a fresh read barrier confirmed. */
static void expect_progress(struct storm *storm)
{
    struct cluster *cluster = storm->cluster;
    uint64_t values = cluster->values + 80;
    uint64_t reads = cluster->read_barriers + 5;
    AWAIT(cluster, RECOVERY_MS,
          (use(storm), cluster->values > values && cluster->read_barriers > reads));
}

static bool all_agree(struct storm *storm)
{
    struct node *master = cluster_master(storm->cluster);
    notice_newcomers(storm);
    if (master == NULL) return false;
    struct paxos_status status;
    paxos_status(master->paxos, &status);
    bool agree = !status.changing && status.last == status.applied;
    for (size_t i = 0; i < status.member_count; i++) {
        struct node *node = &storm->cluster->nodes[status.members[i].number];
        revive(storm, node);
        CHECK(storm->cluster, node->stopped == PAXOS_RUNNING || !node_is_current(master));
        agree = agree && node_is_current(node);
    }
    return agree;
}

/* One voter, which is first left behind, has the only links that work both ways. */
static void expect_progress_in_a_star(struct storm *storm)
{
    struct cluster *cluster = storm->cluster;
    struct paxos_members members = *paxos_members(cluster_master(cluster)->paxos);
    uint32_t hub = members.items[cluster_random(cluster, members.count)].number;
    if (members.count < 3) return;
    network_isolate(&cluster->nodes[hub], true);
    expect_progress(storm);
    for (uint32_t one = 1; one < NODES; one++) {
        for (uint32_t other = 1; other < one; other++) {
            network_cut(&cluster->nodes[one], &cluster->nodes[other], one != hub && other != hub);
            uint64_t way = cluster_random(cluster, 4);
            if (way == 0) cluster->nodes[one].to[other].cut = false;
            if (way == 1) cluster->nodes[other].to[one].cut = false;
        }
    }
    expect_progress(storm);
}

static void weather(uint64_t seed, uint64_t counts[PAXOS_COUNTERS])
{
    struct cluster *cluster = draw_cluster(seed);
    struct storm storm = {.cluster = cluster, .next_number = cluster->options.founders + 1};
    storm.faults = cluster_random(cluster, 1 << FAULTS);
    storm.faults |= cluster_random(cluster, 1 << FAULTS);
    storm.calm_ms = pick(cluster, 10, 40);
    storm.erratic = cluster_random(cluster, 2) == 0;
    rage(&storm);

    if (cluster->trace) (void)fprintf(stderr, "the faults stop\n");
    for (uint32_t number = 1; number < NODES; number++)
        network_isolate(&cluster->nodes[number], false);
    for (uint32_t number = 1; number < storm.next_number; number++)
        revive(&storm, &cluster->nodes[number]);
    expect_progress(&storm);
    AWAIT(cluster, RECOVERY_MS, all_agree(&storm));
    expect_progress_in_a_star(&storm);

    for (enum paxos_counter counter = 0; counter < PAXOS_COUNTERS; counter++)
        counts[counter] += cluster_count(cluster, counter);
    cluster_destroy(cluster);
}

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *value = getenv(name);
    return value != NULL ? strtoull(value, NULL, 10) : fallback;
}

Test(storm, replicas_agree_through_any_faults_and_make_progress_after_them)
{
    uint64_t first = setting("PAXOS_SEED", 1);
    uint64_t seeds = setting("PAXOS_SEEDS", 100);
    uint64_t counts[PAXOS_COUNTERS] = {0};
    for (uint64_t seed = first; seed < first + seeds; seed++) weather(seed, counts);
    for (enum paxos_counter counter = 0; counter < PAXOS_COUNTERS && seeds >= 100; counter++) {
        cr_log_info("%s: %" PRIu64, paxos_counter_name(counter), counts[counter]);
        cr_expect_gt(counts[counter], 0, "no seed reached %s", paxos_counter_name(counter));
    }
}
