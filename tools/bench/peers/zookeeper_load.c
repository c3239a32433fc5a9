/* The load generator for ZooKeeper, on its C client. peers.py describes its arguments and output.
 */
#define THREADED
#include "measure.h"
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

enum {
    CREATES_IN_FLIGHT = 500,
    VALUE = 256,
    SESSION_MS = 12000,
    FAILOVER_WRITES = 500,
    PATH = 64,
    MAX_HOSTS = 5,
    STALL_US = 50000
};

struct zookeeper_session {
    zhandle_t *zh;
    char dir[PATH];
    sem_t woken;
    pthread_t thread;
};
struct slot {
    zhandle_t *zh;
    unsigned node;
    double sent;
};

static char value[VALUE], (*nodes)[PATH];
static int node_count;
static char *hosts[MAX_HOSTS];
static int nhosts, reading, contended;
static atomic_int measuring, stopping, in_flight, progress, stalls;

static void must(int rc, const char *what)
{
    if (rc != ZOK) errx(1, "%s: %s", what, zerror(rc));
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void done(double since)
{
    progress++;
    if (measuring) sample(now() - since);
}

static void ignore(int rc, const struct Stat *stat, const void *arg)
{
    (void)rc, (void)stat, (void)arg;
}

/* A 3.8.0 server can sit on a request until another one arrives.
 * Whenever nothing completes for STALL_US, this thread sends each replica a read. */
static void *nudge(void *unused)
{
    zhandle_t *zh[MAX_HOSTS];
    for (int i = 0; i < nhosts; i++)
        zh[i] = zookeeper_init(hosts[i], NULL, SESSION_MS, NULL, NULL, 0);
    for (;;) {
        int before = progress;
        usleep(STALL_US);
        if (progress != before) continue;
        stalls += measuring;
        for (int i = 0; i < nhosts; i++)
            if (zoo_state(zh[i]) == ZOO_CONNECTED_STATE) zoo_aexists(zh[i], "/", 0, ignore, NULL);
    }
    return unused;
}

static zhandle_t *dial(const char *list)
{
    zhandle_t *zh = zookeeper_init(list, NULL, SESSION_MS, NULL, NULL, 0);
    if (!zh) err(1, "zookeeper_init");
    for (double end = now() + 20; zoo_state(zh) != ZOO_CONNECTED_STATE; usleep(200))
        if (now() > end) errx(1, "no session at %s", list);
    return zh;
}

static void ensure(zhandle_t *zh, const char *path)
{
    int rc = zoo_create(zh, path, value, VALUE, &ZOO_OPEN_ACL_UNSAFE, 0, NULL, 0);
    must(rc == ZNODEEXISTS ? ZOK : rc, path);
}

static void on_created(int rc, const char *path, const void *arg)
{
    (void)path;
    must(rc == ZNODEEXISTS ? ZOK : rc, arg);
    progress++;
    in_flight--;
}

static void create_nodes(zhandle_t *zh)
{
    for (int i = 0; i < node_count; i++) {
        while (in_flight >= CREATES_IN_FLIGHT) usleep(1000);
        in_flight++;
        must(zoo_acreate(zh, nodes[i], value, VALUE, &ZOO_OPEN_ACL_UNSAFE, 0, on_created, nodes[i]),
             "send");
    }
}

/* read and write: each slot keeps one request in flight. */
static void issue(struct slot *s);

static void on_set(int rc, const struct Stat *stat, const void *arg)
{
    (void)stat;
    struct slot *s = (struct slot *)arg;
    must(rc, "request");
    done(s->sent);
    if (stopping)
        in_flight--;
    else
        issue(s);
}

static void on_get(int rc, const char *data, int len, const struct Stat *stat, const void *arg)
{
    (void)data;
    if (rc == ZOK && len != VALUE) errx(1, "read %d bytes", len);
    on_set(rc, stat, arg);
}

static void issue(struct slot *s)
{
    const char *path = nodes[s->node++ % node_count];
    s->sent = now();
    must(reading ? zoo_aget(s->zh, path, 0, on_get, s)
                 : zoo_aset(s->zh, path, value, VALUE, -1, on_set, s),
         "send");
}

/* lock and handoff: the recipe from ZooKeeper's documentation. */
static void wake(zhandle_t *zh, int type, int state, const char *path, void *woken)
{
    (void)zh, (void)type, (void)state, (void)path;
    sem_post(woken);
}

static void acquire(struct zookeeper_session *s, char *mine)
{
    char path[2 * PATH], byte;
    snprintf(path, sizeof path, "%s/n-", s->dir);
    must(zoo_create(s->zh, path, NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL_SEQUENTIAL, mine,
                    PATH),
         "create");
    const char *name = strrchr(mine, '/') + 1;
    for (;;) {
        struct String_vector all;
        const char *before = NULL;
        must(zoo_get_children(s->zh, s->dir, 0, &all), "getChildren");
        for (int i = 0; i < all.count; i++)
            if (strcmp(all.data[i], name) < 0 && (!before || strcmp(all.data[i], before) > 0))
                before = all.data[i];
        int first = !before, len = 1;
        if (!first) snprintf(path, sizeof path, "%s/%s", s->dir, before);
        deallocate_String_vector(&all);
        if (first) return;
        int rc = zoo_wget(s->zh, path, wake, &s->woken, &byte, &len, NULL);
        if (rc != ZNONODE) {
            must(rc, "watch");
            sem_wait(&s->woken);
        }
    }
}

static void *lock_loop(void *arg)
{
    struct zookeeper_session *s = arg;
    char mine[PATH];
    while (!stopping) {
        double t = now();
        acquire(s, mine);
        must(zoo_delete(s->zh, mine, -1), "delete");
        done(t);
    }
    in_flight--;
    return NULL;
}

/* Writes serially, with retry, until FAILOVER_WRITES are acknowledged after "start". */
static void failover(const char *list, double warmup, double limit)
{
    zhandle_t *zh = dial(list);
    for (double end = now() + warmup; now() < end; progress++)
        must(zoo_set(zh, nodes[0], value, VALUE, -1), "set");
    double last = now(), end = last + limit, gap = 0;
    say("start");
    for (int acked = 0; acked < FAILOVER_WRITES;) {
        int rc = zoo_set(zh, nodes[0], value, VALUE, -1);
        double t = now();
        if (t > end) errx(1, "no recovery in %g s", limit);
        if (rc == ZOK) {
            gap = t - last > gap ? t - last : gap;
            last = t;
            acked++;
            progress++;
        } else if (is_unrecoverable(zh)) {
            zookeeper_close(zh);
            zh = dial(list);
        } else {
            usleep(10000);
        }
    }
    printf("end\n{\"gap_ms\":%.0f}\n", gap * 1e3);
    zookeeper_close(zh);
}

int main(int argc, char **argv)
{
    if (argc != 8)
        errx(2, "usage: zookeeper_load MODE HOST:PORT,... SESSIONS DEPTH WARMUP SECONDS NODES");
    const char *mode = argv[1];
    int n = (int)strtol(argv[3], NULL, 10), depth = (int)strtol(argv[4], NULL, 10);
    double warmup = strtod(argv[5], NULL), seconds = strtod(argv[6], NULL);
    zoo_set_debug_level(0);
    for (int i = 0; i < VALUE; i++) value[i] = (char)random();
    node_count = (int)strtol(argv[7], NULL, 10);
    nodes = calloc(node_count, sizeof *nodes);
    for (int i = 0; i < node_count; i++) snprintf(nodes[i], PATH, "/n%04d", i);
    for (char *h = strtok(strdup(argv[2]), ","); h && nhosts < MAX_HOSTS; h = strtok(NULL, ","))
        hosts[nhosts++] = h;
    if (strcmp(mode, "hold") != 0 && pthread_create(&(pthread_t){0}, NULL, nudge, NULL))
        errx(1, "pthread_create");
    if (!strcmp(mode, "failover")) {
        failover(argv[2], warmup, seconds);
        return 0;
    }

    struct zookeeper_session *sessions = calloc(n, sizeof *sessions);
    struct slot *slots = calloc(n * depth + 1, sizeof *slots);
    for (int i = 0; i < n; i++) sessions[i].zh = dial(hosts[i % nhosts]);

    if (!strcmp(mode, "create")) {
        create_nodes(sessions[0].zh);
    } else if (!strcmp(mode, "write") || (reading = !strcmp(mode, "read"))) {
        for (int i = 0; i < n * depth; i++) {
            slots[i] = (struct slot){.zh = sessions[i / depth].zh, .node = i};
            in_flight++;
            issue(&slots[i]);
        }
    } else if (!strcmp(mode, "lock") || (contended = !strcmp(mode, "handoff"))) {
        for (int i = 0; i < n; i++) {
            snprintf(sessions[i].dir, PATH, "/%s%d", mode, contended ? 0 : i);
            ensure(sessions[i].zh, sessions[i].dir);
            sem_init(&sessions[i].woken, 0, 0);
        }
        for (int i = 0; i < n; i++) {
            in_flight++;
            if (pthread_create(&sessions[i].thread, NULL, lock_loop, &sessions[i]))
                errx(1, "pthread_create");
        }
    } else if (strcmp(mode, "hold") != 0) {
        errx(2, "unknown mode %s", mode);
    }

    usleep(warmup * 1e6);
    say("start");
    double began = now();
    measuring = 1;
    usleep(seconds * 1e6);
    measuring = 0;
    seconds = now() - began;
    say("end");
    stopping = 1;
    while (in_flight) usleep(1000);
    for (int i = 0; i < n; i++)
        if (zoo_state(sessions[i].zh) != ZOO_CONNECTED_STATE) errx(1, "session %d is lost", i);
    printf("{\"stalls\":%d}\n", stalls);
    report(seconds);
    if (strcmp(mode, "hold") != 0) /* closing thousands is slow; they expire instead */
        for (int i = 0; i < n; i++) zookeeper_close(sessions[i].zh);
}
