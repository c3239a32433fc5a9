/* fault-client ROLE NUMBER SEED: works on a cell until it is killed, and reports on standard output
 * what it asks, what it is told and what it believes. A report is a line: the time in microseconds
 * on the machine's clock, a word, and details. It exits 1 on a status that no fault can explain.
 *
 * A request is reported before it is made, and a belief before it is given up, so the reports stay
 * true wherever the process is killed or paused. */
#include <inttypes.h>
#include <pawl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LEASE_MS = 2000,
    GRACE_MS = 4000,
    TIMEOUT_MS = 1500,
    REGISTER_TURN_MS = 15000, /* All move to a new register, which keeps each history short. */
    LOCK_TURN_MS = 2000,      /* All move to the next lock, so that each is fought over. */
    APPEND_BURST = 4,
    APPEND_BYTES = 500
};

static struct pawl_session *session;
static uint64_t last_value; /* Unique among all clients. */

static uint64_t draw(uint64_t bound)
{
    return (uint64_t)random() % bound;
}

static void rest(uint64_t most_ms)
{
    usleep((useconds_t)draw(most_ms * 1000));
}

__attribute__((format(printf, 1, 2))) static void report(const char *format, ...)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    printf("%" PRIu64 " ", (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

static bool succeeded(enum pawl_status status)
{
    if (status == PAWL_OK) return true;
    if (status == PAWL_NOT_SENT || status == PAWL_TIMED_OUT || status == PAWL_PENDING ||
        status == PAWL_OUTCOME_UNKNOWN || status == PAWL_SESSION_EXPIRED)
        return false;
    fprintf(stderr, "unexpected %s: %s\n", pawl_status_name(status), pawl_message());
    exit(1);
}

static bool session_lives(void)
{
    return pawl_session_state(session) != PAWL_SESSION_EXPIRED;
}

/* Waits for a change's outcome, and names it: "ok", "unknown", or "void" if it had no effect. */
static const char *outcome(enum pawl_status status, struct pawl_call *call)
{
    if (status == PAWL_PENDING) status = pawl_call_wait(call, PAWL_FOREVER);
    if (succeeded(status)) return "ok";
    return status == PAWL_OUTCOME_UNKNOWN ? "unknown" : "void";
}

struct cell_register {
    uint64_t turn;
    char path[64];
    char seen[32]; /* Empty until it has been written. */
    struct pawl_handle *cache;
};

static void read_register(struct cell_register *at)
{
    struct pawl_call *call;
    report("call %" PRIu64 " read", at->turn);
    enum pawl_status status = at->cache != NULL ? pawl_get_contents(at->cache, NULL, &call)
                                                : pawl_node_get(session, at->path, NULL, &call);
    if ((status == PAWL_NOT_FOUND && at->cache == NULL) || succeeded(status)) {
        snprintf(at->seen, sizeof at->seen, "%s", pawl_call_result(call)->contents);
        report("return %s", at->seen[0] != '\0' ? at->seen : "null");
    } else {
        report("return void");
    }
    pawl_call_free(call);
}

static void change_register(struct cell_register *at, bool compare)
{
    char value[32];
    size_t size = (size_t)snprintf(value, sizeof value, "%" PRIu64, ++last_value);
    struct pawl_call *call;
    enum pawl_status status;
    if (compare) {
        struct pawl_transaction *swap = pawl_transaction_create();
        pawl_transaction_if(swap, PAWL_IF_CONTENTS, at->path, 0, at->seen, strlen(at->seen));
        pawl_transaction_then(swap, PAWL_DO_SET, at->path, value, size, 0, PAWL_PERMANENT);
        report("call %" PRIu64 " cas %s %s", at->turn, value, at->seen);
        status = pawl_transact(session, swap, NULL, &call);
        pawl_transaction_free(swap);
    } else {
        report("call %" PRIu64 " write %s", at->turn, value);
        status = pawl_node_set(session, at->path, value, size, PAWL_OPTIONS(.flags = PAWL_CREATE),
                               &call);
    }
    const char *result = outcome(status, call);
    if (compare && strcmp(result, "ok") == 0 && !pawl_call_result(call)->succeeded) result = "fail";
    report("return %s", result);
    pawl_call_free(call);
}

static void use_register(bool through_cache)
{
    struct cell_register at = {.turn = pawl_now_ms() / REGISTER_TURN_MS};
    snprintf(at.path, sizeof at.path, "/registers/%" PRIu64, at.turn);
    if (through_cache &&
        !succeeded(pawl_open(session, at.path,
                             PAWL_OPTIONS(.flags = PAWL_READ | PAWL_CACHE | PAWL_CREATE), &at.cache,
                             NULL)))
        return;
    while (session_lives() && at.turn == pawl_now_ms() / REGISTER_TURN_MS) {
        if (through_cache || draw(2) == 0)
            read_register(&at);
        else
            change_register(&at, at.seen[0] != '\0' && draw(3) != 0);
        rest(through_cache ? 60 : 200);
    }
    pawl_close(at.cache, NULL, NULL);
}

static void be_writer(void)
{
    use_register(false);
}

static void be_cached_reader(void)
{
    use_register(true);
}

/* Pipelined creates: one that was applied twice would be answered PAWL_EXISTS. */
static void be_appender(void)
{
    static const char contents[APPEND_BYTES];
    struct pawl_call *calls[APPEND_BURST];
    enum pawl_status statuses[APPEND_BURST];
    uint64_t first = last_value + 1;
    for (size_t i = 0; i < APPEND_BURST; i++) {
        char path[64];
        snprintf(path, sizeof path, "/set/%" PRIu64, ++last_value);
        report("append %" PRIu64, last_value);
        statuses[i] = pawl_node_create(session, path, contents, sizeof contents,
                                       PAWL_OPTIONS(.pipelined = 1), &calls[i]);
    }
    for (size_t i = 0; i < APPEND_BURST; i++) {
        const char *result = outcome(statuses[i], calls[i]);
        report("appended %" PRIu64 " %s %" PRIu64, first + i, result,
               pawl_call_result(calls[i])->revision);
        pawl_call_free(calls[i]);
    }
    rest(400);
}

/* A new session's watch goes on from where the last one stopped. */
static void be_watcher(void)
{
    static uint64_t position;
    struct pawl_watch *watch;
    enum pawl_status status = pawl_watch_open(
        session, "/set", PAWL_OPTIONS(.flags = PAWL_CHILDREN, .revision = position), &watch, NULL);
    while (status == PAWL_OK || (status == PAWL_TIMED_OUT && watch != NULL)) {
        struct pawl_call *call;
        status = pawl_watch_next(watch, NULL, &call);
        const struct pawl_result *result = pawl_call_result(call);
        for (size_t i = 0; i < result->count; i++)
            report("saw %s %" PRIu64, strrchr(result->changes[i]->path, '/') + 1,
                   result->changes[i]->revision);
        pawl_call_free(call);
        position = pawl_watch_position(watch);
    }
    if (status == PAWL_HISTORY_GONE) {
        report("behind");
        position = 0;
    } else {
        succeeded(status);
    }
    pawl_watch_close(watch);
}

static void hold(struct pawl_handle *handle)
{
    uint64_t promised_ms = 0;
    uint64_t done_ms = pawl_now_ms() + 20 + draw(300);
    enum pawl_status status;
    while ((status = pawl_holding(handle, NULL)) == PAWL_IN_DOUBT || succeeded(status)) {
        uint64_t lease_end_ms = pawl_session_lease_end_ms(session);
        if (status == PAWL_OK && lease_end_ms > promised_ms)
            report("until %" PRIu64, (promised_ms = lease_end_ms) * 1000);
        if (status == PAWL_OK && pawl_now_ms() >= done_ms) break;
        usleep(20000);
    }
    report("release");
}

static void be_locker(void)
{
    static const char *const paths[] = {"/locks/exclusive", "/locks/shared", "/locks/counted"};
    uint64_t kind = pawl_now_ms() / LOCK_TURN_MS % 3;
    bool shared = kind == 2 || (kind == 1 && draw(3) != 0);
    uint32_t limit = kind == 2 ? 2 : 0;
    struct pawl_handle *handle;
    struct pawl_call *call;
    report("ask %s %s %" PRIu32, paths[kind], shared ? "shared" : "exclusive", limit);
    enum pawl_status status =
        pawl_lock(session, paths[kind],
                  PAWL_OPTIONS(.mode = shared ? PAWL_SHARED : PAWL_EXCLUSIVE, .limit = limit,
                               .lock_delay_ms = PAWL_NO_LOCK_DELAY, .timeout_ms = 100 + draw(4000)),
                  &handle, &call);
    if (succeeded(status)) {
        report("granted %" PRIu64, pawl_call_result(call)->token);
        hold(handle);
    }
    pawl_call_free(call);
    pawl_close(handle, NULL, NULL);
    rest(100);
}

static const struct role {
    const char *name;
    void (*act)(void);
} roles[] = {{"writer", be_writer},     {"cached-reader", be_cached_reader},
             {"appender", be_appender}, {"watcher", be_watcher},
             {"locker", be_locker},     {0}};

int main(int argc, char **argv)
{
    const struct role *role = roles;
    while (argc == 4 && role->name != NULL && strcmp(role->name, argv[1]) != 0) role++;
    if (argc != 4 || role->name == NULL) {
        fprintf(stderr, "usage: fault-client ROLE NUMBER SEED\n");
        return 2;
    }
    last_value = strtoull(argv[2], NULL, 10) * 1000000000;
    srandom((unsigned)strtoul(argv[3], NULL, 10));

    struct pawl_client *client;
    if (!succeeded(pawl_client_open(PAWL_CLIENT_OPTIONS(.timeout_ms = TIMEOUT_MS), &client)))
        return 1;
    for (;;) {
        const struct pawl_session_options *options =
            PAWL_SESSION_OPTIONS(.lease_ms = LEASE_MS, .grace_ms = GRACE_MS, .label = role->name);
        if (!succeeded(pawl_session_open(client, options, NULL, &session, NULL))) continue;
        while (session_lives()) role->act();
        report("expired");
        pawl_session_close(session, NULL, NULL);
    }
}
