/* Serial writes while the master is killed or frozen; the figure is the longest wait for one. */
#include "tools/bench/bench.h"
#include "tools/bench/cluster.h"

#include <signal.h>

#define STRETCH_NS 1000000000
#define WRITE_TIMEOUT_MS 40000

/* Writes for a second after the first write ends. Returns the longest gap since `last_ns`. */
static uint64_t write_for_a_while(const struct bench *bench, struct pawl_session *session,
                                  uint64_t last_ns)
{
    uint64_t longest_ns = 0;
    for (uint64_t end_ns = 0; end_ns == 0 || last_ns < end_ns;) {
        bench_expect(pawl_node_set(session, bench->paths[0], bench->values[0], BENCH_VALUE_SIZE,
                                   PAWL_OPTIONS(.timeout_ms = WRITE_TIMEOUT_MS), NULL),
                     PAWL_OK, "a write");
        uint64_t now_ns = bench_now_ns();
        if (now_ns - last_ns > longest_ns) longest_ns = now_ns - last_ns;
        if (end_ns == 0) end_ns = now_ns + STRETCH_NS;
        last_ns = now_ns;
    }
    return longest_ns;
}

static json_t *fail_over(struct bench *bench, int signal)
{
    uint32_t master = cluster_await_health(bench->cluster);
    struct pawl_session *session = bench_connect(bench);
    write_for_a_while(bench, session, bench_now_ns());
    if (cluster_await_health(bench->cluster) != master)
        bench_fail("the master changed without a fault");

    uint64_t fault_ns = bench_now_ns();
    cluster_signal(bench->cluster, master, signal);
    uint64_t gap_ns = write_for_a_while(bench, session, fault_ns);
    bench_disconnect(session);
    cluster_restart(bench->cluster, master);
    cluster_await_health(bench->cluster);
    return json_pack("{s:f}", "gap_ms", (double)gap_ns / 1e6);
}

json_t *workload_failover_kill(struct bench *bench)
{
    return fail_over(bench, SIGKILL);
}

json_t *workload_failover_stop(struct bench *bench)
{
    return fail_over(bench, SIGSTOP);
}
