#include "tools/bench/cluster.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/bench/bench.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define HEALTH_TIMEOUT_MS 40000
#define MAX_STATM_BYTES 4096

struct cluster {
    char *folder;
    char *config;
    pid_t replicas[CLUSTER_REPLICAS];
    uint64_t launched_ms;
};

/* Global so that any thread can clean up on its way out. The lock is then never given back. */
static struct cluster running;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Runs a program from this one's folder, with its output in the log if one is named. */
static pid_t spawn(char **arguments, const char *log)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *program = file_path_beside(self, arguments[0]);
    pid_t child = fork();
    if (child == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpgid(0, 0);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        if (log != NULL) dup2(open(log, O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
        execv(program, arguments);
        _exit(127);
    }
    free(program);
    free(self);
    return child;
}

static void start_replica(struct cluster *cluster, uint32_t replica)
{
    char *config = memory_format("%s/cell/replica-%u/pawld.conf", cluster->folder, replica);
    char *log = memory_format("%s/%u.log", cluster->folder, replica);
    pthread_mutex_lock(&lock);
    pid_t child = spawn((char *[]){"pawld", "--config", config, NULL}, log);
    cluster->replicas[replica - 1] = child;
    pthread_mutex_unlock(&lock);
    if (child < 0) bench_fail("cannot start a replica: %s", strerror(errno));
    free(config);
    free(log);
}

static void stop_replica(struct cluster *cluster, uint32_t replica)
{
    pid_t child = cluster->replicas[replica - 1];
    if (child <= 0) return;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    cluster->replicas[replica - 1] = 0;
}

/* Not 127.0.0.1, whose free ports the replicas' own outgoing connections would take. */
static char *choose_addresses(void)
{
    unsigned self = (unsigned)getpid();
    struct buffer addresses = {0};
    for (unsigned i = 0; i < CLUSTER_REPLICAS; i++)
        buffer_format(&addresses, "%s127.%u.%u.%u:%u", i > 0 ? "," : "", 64 + (self >> 16 & 63),
                      self >> 8 & 255, self & 255, 21201 + i);
    return (char *)addresses.data;
}

static char *make_folder(void)
{
    const char *parent = getenv("TMPDIR") != NULL ? getenv("TMPDIR") : "/var/tmp";
    struct statfs disk;
    if (statfs(parent, &disk) == 0 && (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC))
        bench_fail(
            "%s is in memory, where a sync costs nothing: set TMPDIR to a folder on a real disk",
            parent);
    char *folder = memory_format("%s/pawl-bench-XXXXXX", parent);
    if (mkdtemp(folder) == NULL)
        bench_fail("cannot make a folder in %s: %s; set TMPDIR to another", parent,
                   strerror(errno));
    return folder;
}

struct cluster *cluster_start(void)
{
    running.folder = make_folder();
    running.config = memory_format("%s/cell/client.conf", running.folder);
    char *cell = memory_format("%s/cell", running.folder);
    char *addresses = choose_addresses();
    int status = -1;
    pthread_mutex_lock(&lock);
    pid_t init = spawn((char *[]){"pawl", "init", cell, "--replicas", addresses, NULL}, NULL);
    if (init > 0) waitpid(init, &status, 0);
    pthread_mutex_unlock(&lock);
    if (status != 0)
        bench_fail(
            "\"pawl init\" failed; pawl and pawld must be in the folder that holds pawl-bench");
    free(addresses);
    free(cell);

    running.launched_ms = clock_now_ms();
    for (uint32_t replica = 1; replica <= CLUSTER_REPLICAS; replica++)
        start_replica(&running, replica);
    return &running;
}

const char *cluster_config(const struct cluster *cluster)
{
    return cluster->config;
}

static void run_pawl(char **arguments)
{
    int status = -1;
    pthread_mutex_lock(&lock);
    pid_t child = spawn(arguments, NULL);
    if (child > 0) waitpid(child, &status, 0);
    pthread_mutex_unlock(&lock);
    if (status != 0) bench_fail("\"pawl %s %s\" failed", arguments[1], arguments[2]);
}

char *cluster_add_principal(const struct cluster *cluster, char *name)
{
    char *authority = memory_format("%s/cell/ca", cluster->folder);
    char *folder = memory_format("%s/%s", cluster->folder, name);
    char *config = memory_format("%s/client.conf", folder);
    char *path = memory_format("/%s", name);
    if (access(config, F_OK) != 0) {
        run_pawl(
            (char *[]){"pawl", "cert", "issue", name, "--ca", authority, "--out", folder, NULL});
        run_pawl((char *[]){"pawl", "acl", "grant", name, path, "--config", cluster->config, NULL});
    }
    free(authority);
    free(folder);
    free(path);
    return config;
}

uint64_t cluster_age_ms(const struct cluster *cluster)
{
    return clock_now_ms() - cluster->launched_ms;
}

static uint32_t find_master(struct pawl_client *client, bool needs_all)
{
    struct pawl_call *call = NULL;
    uint32_t master = 0;
    if (pawl_cell_status(client, NULL, &call) == PAWL_OK) {
        const struct pawl_cell *cell = pawl_call_result(call)->cell;
        master = cell->master;
        for (size_t i = 0; needs_all && i < cell->count; i++) {
            const struct pawl_replica *replica = cell->replicas[i];
            bool serving = replica->role == PAWL_ROLE_MASTER || replica->role == PAWL_ROLE_FOLLOWER;
            if (!serving || !replica->linked || replica->epoch != cell->epoch) master = 0;
        }
    }
    pawl_call_free(call);
    return master;
}

static uint32_t await_master(struct cluster *cluster, bool needs_all)
{
    struct pawl_client *client = bench_open_client(cluster->config);
    uint64_t deadline_ms = clock_now_ms() + HEALTH_TIMEOUT_MS;
    uint32_t master = 0;
    while ((master = find_master(client, needs_all)) == 0) {
        if (clock_now_ms() > deadline_ms) bench_fail("the replicas did not all join the cell");
        bench_sleep_ms(50);
    }
    pawl_client_close(client);
    return master;
}

uint32_t cluster_await_health(struct cluster *cluster)
{
    return await_master(cluster, true);
}

uint32_t cluster_await_master(struct cluster *cluster)
{
    return await_master(cluster, false);
}

void cluster_signal(struct cluster *cluster, uint32_t replica, int signal)
{
    pthread_mutex_lock(&lock);
    kill(cluster->replicas[replica - 1], signal);
    pthread_mutex_unlock(&lock);
}

void cluster_restart(struct cluster *cluster, uint32_t replica)
{
    pthread_mutex_lock(&lock);
    stop_replica(cluster, replica);
    pthread_mutex_unlock(&lock);
    start_replica(cluster, replica);
}

double cluster_replica_cpu_seconds(const struct cluster *cluster, uint32_t replica)
{
    clockid_t clock = 0;
    struct timespec used;
    if (clock_getcpuclockid(cluster->replicas[replica - 1], &clock) != 0 ||
        clock_gettime(clock, &used) != 0)
        bench_fail("replica %u has stopped", replica);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

double cluster_cpu_seconds(const struct cluster *cluster)
{
    double seconds = 0;
    for (uint32_t replica = 1; replica <= CLUSTER_REPLICAS; replica++)
        seconds += cluster_replica_cpu_seconds(cluster, replica);
    return seconds;
}

uint64_t cluster_resident_mib(const struct cluster *cluster)
{
    uint64_t pages = 0;
    for (size_t i = 0; i < CLUSTER_REPLICAS; i++) {
        char *path = memory_format("/proc/%d/statm", cluster->replicas[i]);
        struct buffer statm = {0};
        bool found = file_read(path, MAX_STATM_BYTES, &statm) == 0;
        const char *second = found ? strchr((char *)statm.data, ' ') : NULL;
        uint64_t resident = second != NULL ? strtoull(second, NULL, 10) : 0;
        if (resident == 0) bench_fail("replica %zu has stopped", i + 1);
        pages += resident;
        buffer_free(&statm);
        free(path);
    }
    return (pages * (uint64_t)getpagesize() + (1 << 19)) >> 20;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void cluster_exit(int status)
{
    pthread_mutex_lock(&lock);
    for (uint32_t replica = 1; replica <= CLUSTER_REPLICAS; replica++)
        stop_replica(&running, replica);
    if (running.folder != NULL) nftw(running.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    /* Not exit, which would tear OpenSSL down under the library's threads. */
    _exit(status);
}
