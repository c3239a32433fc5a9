/* Watchers that do not read, and a writer that does not stop.
 *
 *   idle_watchers watch COUNT   as many sessions watch /flood. At the end of input each reads until
 *                               it has the deletion or cannot go on, and prints which, and its
 * count. idle_watchers write COUNT   writes /flood that often, deletes it, and prints the time.
 */
#include "tests/end_to_end/programs/ordered.h"

enum {
    MAX_WATCHERS = 100,
    IN_FLIGHT = 256,
    VALUE_BYTES = 2000
};

static void drain(struct pawl_watch *watch)
{
    uint64_t seen = 0;
    enum pawl_status status = PAWL_OK;
    for (bool is_there = true; is_there && status == PAWL_OK;) {
        struct pawl_call *call;
        status = pawl_watch_next(watch, NULL, &call);
        const struct pawl_result *result = pawl_call_result(call);
        for (size_t i = 0; i < result->count; i++) {
            is_there = result->changes[i]->type != PAWL_DELETED;
            if (is_there) REQUIRE(number_in(result->changes[i]->contents) == seen++);
        }
        pawl_call_free(call);
    }
    SAY("%s %" PRIu64 "\n", pawl_status_name(status), seen);
}

static void watch_idly(size_t count)
{
    struct pawl_session *sessions[MAX_WATCHERS];
    struct pawl_watch *watches[MAX_WATCHERS];
    REQUIRE(count <= MAX_WATCHERS);
    for (size_t i = 0; i < count; i++) {
        sessions[i] = connected();
        MUST(pawl_watch_open(sessions[i], "/flood", PAWL_OPTIONS(.flags = PAWL_WITH_CONTENTS),
                             &watches[i], NULL));
    }
    SAY("watching\n");
    while (getchar() != EOF) continue;
    for (size_t i = 0; i < count; i++) {
        drain(watches[i]);
        pawl_session_close(sessions[i], NULL, NULL);
    }
}

static void flood(uint64_t count)
{
    struct pawl_session *session = connected();
    uint64_t began_ms = pawl_now_ms();
    for (uint64_t i = 0; i < count; i++) {
        char value[VALUE_BYTES] = {0};
        snprintf(value, sizeof value, "%" PRIu64, i);
        bool waits = i % IN_FLIGHT == 0;
        REQUIRE(pawl_node_set(session, "/flood", value, sizeof value,
                              PAWL_OPTIONS(.flags = PAWL_CREATE, .pipelined = !waits),
                              NULL) == (waits ? PAWL_OK : PAWL_PENDING));
    }
    MUST(pawl_node_delete(session, "/flood", NULL, NULL));
    SAY("%" PRIu64 " writes took %" PRIu64 " ms\n", count, pawl_now_ms() - began_ms);
    pawl_session_close(session, NULL, NULL);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    if (strcmp(argv[1], "watch") == 0)
        watch_idly(number_in(argv[2]));
    else
        flood(number_in(argv[2]));
    return 0;
}
