/* What a cell costs when it has nothing to do, and when it only keeps sessions alive. */
#include "tools/bench/cluster.h"
#include "tools/bench/meter.h"

#define IDLE_SESSIONS 5000

json_t *workload_idle(struct bench *bench)
{
    struct meter meter = {0};
    meter_run(&meter, bench);
    json_t *line = meter_report(&meter, bench, NULL);
    json_object_set_new(line, "first_write_ms", json_integer((json_int_t)bench->first_write_ms));
    return line;
}

json_t *workload_sessions(struct bench *bench)
{
    uint64_t before_mib = cluster_resident_mib(bench->cluster);
    struct pawl_session *sessions[IDLE_SESSIONS];
    for (size_t i = 0; i < IDLE_SESSIONS; i++) sessions[i] = bench_connect(bench);
    struct meter meter = {0};
    meter_run(&meter, bench);
    for (size_t i = 0; i < IDLE_SESSIONS; i++) {
        if (pawl_session_state(sessions[i]) != PAWL_OK)
            bench_fail("an idle session lost its lease");
        bench_disconnect(sessions[i]);
    }
    json_t *line = meter_report(&meter, bench, NULL);
    json_object_set_new(line, "sessions", json_integer(IDLE_SESSIONS));
    json_object_set_new(line, "rss_before_mib", json_integer((json_int_t)before_mib));
    return line;
}
