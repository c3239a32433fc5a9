/* How long it takes to copy the whole state: to a backup, from a disk, and to a lagging replica. */
#include "tools/bench/bench.h"
#include "tools/bench/cluster.h"

#include <signal.h>

/* Enough log that the master saves its state and trims what a dead follower would need. */
#define WRITES_MISSED 100000
#define CATCH_UP_TIMEOUT_MS 120000

static json_int_t elapsed_ms(uint64_t since_ns)
{
    return (json_int_t)((bench_now_ns() - since_ns) / 1000000);
}

static json_int_t take_backup(struct pawl_client *client)
{
    json_int_t size = 0;
    uint64_t part = 0;
    for (bool more = true; more;) {
        struct pawl_call *call = NULL;
        bench_expect(pawl_cell_backup(client, part, NULL, &call), PAWL_OK, "a backup");
        const struct pawl_result *result = pawl_call_result(call);
        size += (json_int_t)result->contents_size;
        part = result->position;
        more = result->more;
        pawl_call_free(call);
    }
    return size;
}

static bool has_caught_up(struct pawl_client *client, uint32_t replica)
{
    struct pawl_call *call = NULL;
    bench_expect(pawl_cell_status(client, NULL, &call), PAWL_OK, "asking for the cell's status");
    const struct pawl_cell *cell = pawl_call_result(call)->cell;
    const struct pawl_replica *lagging = cell->replicas[replica - 1];
    bool caught_up = cell->master != 0 && lagging->role == PAWL_ROLE_FOLLOWER &&
                     lagging->slot >= cell->replicas[cell->master - 1]->slot;
    pawl_call_free(call);
    return caught_up;
}

static json_int_t time_rejoining(struct bench *bench, uint32_t replica)
{
    uint64_t began_ns = bench_now_ns();
    cluster_restart(bench->cluster, replica);
    while (!has_caught_up(pawl_session_client(bench->session), replica)) {
        if (elapsed_ms(began_ns) > CATCH_UP_TIMEOUT_MS) bench_fail("a replica did not catch up");
        bench_sleep_ms(20);
    }
    return elapsed_ms(began_ns);
}

json_t *workload_recovery(struct bench *bench)
{
    uint32_t follower = cluster_await_health(bench->cluster) % CLUSTER_REPLICAS + 1;
    json_int_t resident_mib = (json_int_t)cluster_resident_mib(bench->cluster);
    uint64_t began_ns = bench_now_ns();
    json_int_t backup_bytes = take_backup(pawl_session_client(bench->session));
    json_int_t backup_ms = elapsed_ms(began_ns);
    json_int_t restart_ms = time_rejoining(bench, follower);

    cluster_signal(bench->cluster, follower, SIGKILL);
    bench_write_nodes(bench, WRITES_MISSED, false);
    json_int_t snapshot_ms = time_rejoining(bench, follower);
    return json_pack("{s:I,s:I,s:I,s:I,s:I,s:I}", "nodes", (json_int_t)bench->nodes, "rss_mib",
                     resident_mib, "backup_mib", backup_bytes >> 20, "backup_ms", backup_ms,
                     "restart_ms", restart_ms, "restart_and_snapshot_ms", snapshot_ms);
}
