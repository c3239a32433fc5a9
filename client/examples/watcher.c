/* Prints each change under a path, through an outage of any length: watcher PATH. When its session
 * ends, it goes on in a new one from the first revision that it has not had. If the cell no longer
 * has one of those changes, it says so and stops. */
#include <inttypes.h>
#include <pawl.h>
#include <stdio.h>

static enum pawl_status print_changes(struct pawl_session *session, const char *path,
                                      uint64_t *position)
{
    struct pawl_watch *watch;
    enum pawl_status status = pawl_watch_open(
        session, path, PAWL_OPTIONS(.flags = PAWL_RECURSIVE, .revision = *position), &watch, NULL);
    if (status != PAWL_OK) return status;
    while (status == PAWL_OK) {
        struct pawl_call *call;
        status = pawl_watch_next(watch, NULL, &call);
        const struct pawl_result *result = pawl_call_result(call);
        for (size_t i = 0; i < result->count; i++)
            printf("%" PRIu64 " %s\n", result->changes[i]->revision, result->changes[i]->path);
        fflush(stdout);
        pawl_call_free(call);
    }
    *position = pawl_watch_position(watch);
    pawl_watch_close(watch);
    return status;
}

int main(int argc, char **argv)
{
    struct pawl_client *client;
    enum pawl_status status = pawl_client_open(NULL, &client);
    for (uint64_t position = 0; status == PAWL_OK;) {
        struct pawl_session *session;
        status = pawl_session_open(client, NULL, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER), &session,
                                   NULL);
        if (status == PAWL_OK) status = print_changes(session, argc > 1 ? argv[1] : "/", &position);
        if (status != PAWL_SESSION_EXPIRED && status != PAWL_SESSION_EVICTED) break;
        pawl_session_close(session, NULL, NULL);
        status = PAWL_OK;
    }
    fprintf(stderr, "stopped: %s\n", pawl_message());
    pawl_client_close(client);
    return 1;
}
