/* pawl-bench: runs the named workloads in turn on one cell, and prints a JSON line for each. */
#include "common/base/duration.h"
#include "common/base/memory.h"
#include "tools/bench/bench.h"
#include "tools/bench/cluster.h"

#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define MAX_TRIALS 99
#define MAX_NODES 10000000
#define MAX_SESSIONS 100000
#define SLOW_WORKLOADS 4
#define EXIT_USAGE 2

static const struct workload {
    const char *name;
    workload_function *run;
    const char *figure; /* The field whose median picks the trial to report. */
    const char *list;   /* The field that lists it for every trial. */
    bool needs_own_cell;
    const char *help;
} workloads[] = {
    {"idle", workload_idle, "rss_mib", "trials_rss_mib", true,
     "no load; it runs before the others"},
    {"write", workload_write, "ops_per_s", "trials_ops_per_s", false,
     "16 sessions, each with 64 writes of 256 bytes in flight"},
    {"write-serial", workload_write_serial, "ops_per_s", "trials_ops_per_s", false,
     "one write at a time"},
    {"read", workload_read, "ops_per_s", "trials_ops_per_s", false,
     "as write, with linearizable reads"},
    {"read-cached", workload_read_cached, "ops_per_s", "trials_ops_per_s", false,
     "one thread reads through caching handles"},
    {"lock", workload_lock, "ops_per_s", "trials_ops_per_s", false,
     "64 sessions each acquire and release a lock of their own"},
    {"lock-serial", workload_lock_serial, "ops_per_s", "trials_ops_per_s", false,
     "one such session"},
    {"handoff", workload_handoff, "ops_per_s", "trials_ops_per_s", false,
     "64 sessions contend for one lock"},
    {"queue", workload_queue, "ops_per_s", "trials_ops_per_s", false,
     "64 workers take, finish and replace a long queue's items"},
    {"queue-serial", workload_queue_serial, "ops_per_s", "trials_ops_per_s", false,
     "one such worker"},
    {"queue-idle", workload_queue_idle, "ops_per_s", "trials_ops_per_s", false,
     "500 workers wait for eight items at a time"},
    {"watch", workload_watch, "p50_ms", "trials_p50_ms", false,
     "from a write until the last of 1,000 watchers has it"},
    {"failover-kill", workload_failover_kill, "gap_ms", "gaps_ms", true,
     "the longest wait for a write when the master gets SIGKILL"},
    {"failover-stop", workload_failover_stop, "gap_ms", "gaps_ms", true, "the same with SIGSTOP"},
    {"bulk", workload_bulk, "longest_ms", "trials_longest_ms", true,
     "small writes, beside 64 clients with eight of 1 MiB in flight each"},
    {"sessions", workload_sessions, "rss_mib", "trials_rss_mib", true,
     "5,000 idle sessions, each on a connection of its own"},
    {"crowd", workload_crowd, "rss_mib", "trials_rss_mib", true,
     "100,000 sessions hold a lock each, ten to a connection, through fail-overs"},
    {"recovery", workload_recovery, "restart_ms", "trials_restart_ms", true,
     "the time of a backup, a restart and a catch-up by snapshot"},
};

static void print_help(void)
{
    puts(
        "Usage: pawl-bench WORKLOAD... [--seconds N] [--warmup N] [--trials N] [--config FILE]\n\n"
        "Measures a cell, with TLS and fsync, and prints a JSON line for each workload. It starts\n"
        "five replicas of its own in $TMPDIR (or /var/tmp), which must be on a real disk.\n\n"
        "  --seconds N    length of each measurement (5)\n"
        "  --warmup N     seconds of the same load before it (2)\n"
        "  --trials N     report the median of this many runs (1)\n"
        "  --config FILE  load the cell of this client.conf instead; it leaves no node behind\n"
        "  --nodes N      how many nodes the reads and writes range over (1024)\n"
        "  --sessions N, --connections N\n"
        "                 override those of write, read, lock, handoff, queue, queue-idle, bulk,\n"
        "                 sessions and crowd\n"
        "  --scenario S   crowd's faults; may be repeated: once (kill the master; the default),\n"
        "                 twice (10 s apart), heirless (its heir too) or restart (all five)\n"
        "  --help, --version\n\n"
        "Workloads (\"all\" is every one but the last four; * needs the benchmark's own cell):");
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        printf("  %-14s%c %s\n", workloads[i].name, workloads[i].needs_own_cell ? '*' : ' ',
               workloads[i].help);
    puts("\nExample: pawl-bench write lock --trials 3");
}

static _Noreturn void refuse_usage(const char *problem)
{
    (void)fprintf(stderr, "pawl-bench: %s; see \"pawl-bench --help\"\n", problem);
    exit(EXIT_USAGE);
}

static uint64_t read_count(const char *text, uint64_t least, uint64_t most, const char *problem)
{
    uint64_t count = 0;
    if (!number_parse(text, &count) || count < least || count > most) refuse_usage(problem);
    return count;
}

static void read_options(int count, char **arguments, struct bench *bench, uint64_t *trials)
{
    static const struct option options[] = {
        {"seconds", required_argument, NULL, 's'},
        {"warmup", required_argument, NULL, 'w'},
        {"trials", required_argument, NULL, 't'},
        {"config", required_argument, NULL, 'c'},
        {"nodes", required_argument, NULL, 'n'},
        {"sessions", required_argument, NULL, 'S'},
        {"connections", required_argument, NULL, 'C'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {"scenario", required_argument, NULL, 'f'},
        {0},
    };
    for (int option = 0; (option = getopt_long(count, arguments, "h", options, NULL)) != -1;) {
        if (option == '?') refuse_usage("wrong usage");
        if (option == 's' &&
            (!duration_parse(optarg, &bench->measure_ms) || bench->measure_ms == 0))
            refuse_usage("--seconds takes a positive number, or " DURATION_EXAMPLES);
        if (option == 'w' && !duration_parse(optarg, &bench->warmup_ms))
            refuse_usage("--warmup takes a number, or " DURATION_EXAMPLES);
        if (option == 't') *trials = read_count(optarg, 1, MAX_TRIALS, "--trials takes 1 to 99");
        if (option == 'n')
            bench->nodes =
                read_count(optarg, BENCH_NODES, MAX_NODES, "--nodes takes 1024 to 10000000");
        if (option == 'S')
            bench->sessions = read_count(optarg, 1, MAX_SESSIONS, "--sessions takes 1 to 100000");
        if (option == 'C')
            bench->connections =
                read_count(optarg, 1, MAX_SESSIONS, "--connections takes 1 to 100000");
        if (option == 'f' && crowd_scenario_bit(optarg) == 0)
            refuse_usage("--scenario takes once, twice, heirless or restart");
        if (option == 'f') bench->scenarios |= crowd_scenario_bit(optarg);
        if (option == 'c') bench->config = optarg;
        if (option == 'h') print_help();
        if (option == 'v') printf("pawl-bench %s\n", pawl_version());
        if (option == 'h' || option == 'v') exit(0);
    }
}

static bool is_chosen(const struct bench *bench, const struct workload *workload, const char *name)
{
    if (strcmp(name, "all") == 0)
        return workload < workloads + COUNT_OF(workloads) - SLOW_WORKLOADS &&
               (bench->config == NULL || !workload->needs_own_cell);
    return strcmp(name, workload->name) == 0;
}

/* The workloads to run, ending in NULL. */
static const struct workload **choose(const struct bench *bench, int count, char **names)
{
    const struct workload **chosen =
        memory_zeroed(((size_t)count * COUNT_OF(workloads) + 1) * sizeof(void *));
    size_t size = 0;
    if (count == 0) refuse_usage("name at least one workload");
    for (int i = 0; i < count; i++) {
        size_t before = size;
        for (size_t j = 0; j < COUNT_OF(workloads); j++)
            if (is_chosen(bench, &workloads[j], names[i])) chosen[size++] = &workloads[j];
        if (size == before) refuse_usage("there is no workload of that name");
        if (bench->config != NULL && chosen[before]->needs_own_cell)
            refuse_usage(
                "that workload watches or kills replicas, so it cannot be run with --config");
    }
    return chosen;
}

static int by_figure(const void *left, const void *right, void *field)
{
    double first = json_number_value(json_object_get(*(json_t *const *)left, field));
    double second = json_number_value(json_object_get(*(json_t *const *)right, field));
    return (first > second) - (first < second);
}

static void measure(struct bench *bench, const struct workload *workload, size_t count)
{
    json_t *trials[MAX_TRIALS];
    json_t *figures = json_array();
    for (size_t i = 0; i < count; i++) {
        trials[i] = workload->run(bench);
        json_array_append(figures, json_object_get(trials[i], workload->figure));
    }
    qsort_r(trials, count, sizeof(json_t *), by_figure, (void *)workload->figure);

    json_t *line = json_pack("{s:s,s:s}", "system", "pawl", "workload", workload->name);
    json_object_update(line, trials[count / 2]);
    json_object_update_new(line, json_pack("{s:o,s:b,s:b,s:b}", workload->list, figures, "tls", 1,
                                           "tls_client", 1, "tls_replica", 1));
    if (json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(4)) != 0 ||
        putchar('\n') == EOF || fflush(stdout) != 0)
        bench_fail("cannot write to standard output");
    json_decref(line);
    for (size_t i = 0; i < count; i++) json_decref(trials[i]);
}

static void *await_signal(void *signals)
{
    int number = 0;
    sigwait(signals, &number);
    cluster_exit(128 + number);
}

static void prepare_process(void)
{
    static sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, await_signal, &signals) != 0)
        bench_fail("cannot start a thread");

    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
}

int main(int count, char **arguments)
{
    static struct bench bench = {.measure_ms = 5000, .warmup_ms = 2000, .nodes = BENCH_NODES};
    if (getenv(CROWD_VARIABLE) != NULL) crowd_take_part(getenv(CROWD_VARIABLE));
    uint64_t trials = 1;
    read_options(count, arguments, &bench, &trials);
    const struct workload **chosen = choose(&bench, count - optind, arguments + optind);

    prepare_process();
    if (bench.config == NULL) {
        bench.cluster = cluster_start();
        bench.config = cluster_config(bench.cluster);
    }
    bench_create_nodes(&bench);
    if (bench.cluster != NULL) cluster_await_health(bench.cluster);
    /* A load leaves memory behind it, which must not be reported as that of an idle cell. */
    for (size_t i = 0; chosen[i] != NULL; i++)
        if (chosen[i]->run == workload_idle) measure(&bench, chosen[i], trials);
    for (size_t i = 0; chosen[i] != NULL; i++)
        if (chosen[i]->run != workload_idle) measure(&bench, chosen[i], trials);
    bench_remove_nodes(&bench);
    free(chosen);
    cluster_exit(0);
}
