/* tools/bench/bench.h: what the benchmark's workloads share. They use default settings and, but for
 * the crowds of swarm.h, only libpawl's public interface. They check every result that they count:
 * any error ends the program, so no figure is printed for a run that went wrong. */
#pragma once

#include <jansson.h>
#include <pawl.h>
#include <stdbool.h>

#define BENCH_NODES 1024 /* By default; and the number of different values. */
#define BENCH_VALUE_SIZE 256

struct bench {
    const char *config;
    struct cluster *cluster; /* NULL for a cell that was already running. */
    uint64_t measure_ms;
    uint64_t warmup_ms;
    uint64_t nodes;
    uint64_t sessions; /* These two are zero unless they override a load's own. */
    uint64_t connections;
    unsigned scenarios;           /* The crowd's, as bits; zero for the default. */
    uint64_t first_write_ms;      /* From the replicas' launch. */
    struct pawl_session *session; /* For setting up. */
    char *root;                   /* Every node of this run is a child of it. */
    char **paths;
    /* Each node always holds its own value, so any read can be checked. */
    char values[BENCH_NODES][BENCH_VALUE_SIZE];
};

/* One trial, as the fields of its line. */
typedef json_t *workload_function(struct bench *bench);

workload_function workload_write, workload_write_serial, workload_read, workload_read_cached,
    workload_lock, workload_lock_serial, workload_handoff, workload_watch, workload_failover_kill,
    workload_failover_stop, workload_idle, workload_sessions, workload_recovery, workload_crowd,
    workload_bulk, workload_queue, workload_queue_serial, workload_queue_idle;

/* The whole life of one of the processes that workload_crowd starts with this variable set. */
#define CROWD_VARIABLE "PAWL_BENCH_CROWD_CONFIG"
_Noreturn void crowd_take_part(const char *config);
/* Zero if no scenario has that name. */
unsigned crowd_scenario_bit(const char *name);

static inline const char *bench_value(const struct bench *bench, size_t node)
{
    return bench->values[node % BENCH_NODES];
}

/* Says why, stops the replicas, removes their folder and exits 1. Any thread may call it. */
__attribute__((format(printf, 1, 2))) _Noreturn void bench_fail(const char *format, ...);
/* Fails unless a call that was just made gave `expected`. */
void bench_expect(enum pawl_status status, enum pawl_status expected, const char *what);
/* The result of a call that has ended; fails unless it succeeded. */
const struct pawl_result *bench_result(struct pawl_call *call, const char *what);
/* A session with a connection of its own. */
struct pawl_session *bench_connect(const struct bench *bench);
struct pawl_client *bench_open_client(const char *config);
struct pawl_session *bench_open_session(struct pawl_client *client);
void bench_disconnect(struct pawl_session *session);
/* Makes `count` writes, to each node in turn, and waits for them. */
void bench_write_nodes(struct bench *bench, size_t count, bool create);
void bench_create_nodes(struct bench *bench);
void bench_remove_nodes(struct bench *bench);
uint64_t bench_now_ns(void);
void bench_sleep_ms(uint64_t duration_ms);
