/* What the library's test programs share. Each runs the check that its first argument names, on
 * nodes under its second, and exits 1 at the first thing that is not as promised. */
#pragma once

#include <pawl.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define EXPECT(expected, call) expect(expected, call, #call, __LINE__)
#define OK(call) EXPECT(PAWL_OK, call)

struct check {
    const char *name;
    void (*run)(const char *path);
};

static inline void require(bool holds, const char *condition, int line)
{
    if (holds) return;
    fprintf(stderr, "line %d: not so: %s\n", line, condition);
    _exit(1);
}

static inline void expect(enum pawl_status expected, enum pawl_status status, const char *call,
                          int line)
{
    if (status == expected) return;
    fprintf(stderr, "line %d: %s gave %s, not %s: %s\n", line, call, pawl_status_name(status),
            pawl_status_name(expected), pawl_message());
    _exit(1);
}

static inline struct pawl_session *connect_with(const struct pawl_session_options *options)
{
    struct pawl_session *session;
    OK(pawl_connect(PAWL_CLIENT_OPTIONS(.timeout_ms = 50000), options, &session));
    return session;
}

static inline void finish(struct pawl_session *session)
{
    OK(pawl_session_close(session, NULL, NULL));
}

static inline void collect(enum pawl_status expected, struct pawl_call *call)
{
    EXPECT(expected, pawl_call_wait(call, PAWL_FOREVER));
    pawl_call_free(call);
}

/* The path of a child. It lasts until the program ends. */
static inline const char *under(const char *path, const char *name)
{
    static char paths[64][128];
    static size_t used;
    REQUIRE(used < sizeof paths / sizeof paths[0]);
    char joined[sizeof paths[used]]; /* `path` may be an earlier result. */
    snprintf(joined, sizeof joined, "%.60s/%.60s", path, name);
    memcpy(paths[used], joined, sizeof joined);
    return paths[used++];
}

/* Waits until the node has been deleted. */
static inline void await_absence(struct pawl_session *session, const char *path)
{
    struct pawl_agent *agent;
    OK(pawl_agent_open(pawl_session_client(session), NULL, &agent));
    OK(pawl_wait(agent, path, PAWL_UNTIL_ABSENT, 0, PAWL_OPTIONS(.timeout_ms = 50000), NULL));
    pawl_agent_close(agent);
}

/* Says what the test is to do to the cell, and waits until it has. */
static inline void ask_for(const char *fault)
{
    dprintf(STDOUT_FILENO, "%s\n", fault);
    REQUIRE(getchar() == '\n');
}

/* `checks` ends with a zeroed entry. */
static inline int run_check(const struct check *checks, int argc, char **argv)
{
    REQUIRE(argc == 3);
    while (checks->name != NULL && strcmp(checks->name, argv[1]) != 0) checks++;
    REQUIRE(checks->name != NULL);
    checks->run(argv[2]);
    dprintf(STDOUT_FILENO, "done\n");
    return 0;
}

/* clang-format off */
#define CHECK(name) {#name, name}
/* clang-format on */
