/* hold_locks COUNT LEASE_MS: takes a lock in each of that many sessions, and prints a line. At the
 * end of its input it fails unless every grant still stands. */
#include "tests/end_to_end/programs/library_checks.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    struct {
        struct pawl_session *session;
        struct pawl_call *grant;
    } holders[1000];
    size_t count = strtoul(argv[1], NULL, 10);
    REQUIRE(count <= sizeof holders / sizeof holders[0]);
    const struct pawl_session_options *options =
        PAWL_SESSION_OPTIONS(.lease_ms = (uint32_t)strtoul(argv[2], NULL, 10));
    struct pawl_client *client;
    OK(pawl_client_open(PAWL_CLIENT_OPTIONS(.timeout_ms = 50000), &client));
    for (size_t i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "/held/%zu", i);
        struct pawl_handle *handle;
        EXPECT(PAWL_PENDING, pawl_session_open(client, options, PAWL_OPTIONS(.pipelined = 1),
                                               &holders[i].session, NULL));
        EXPECT(PAWL_PENDING, pawl_lock(holders[i].session, path, PAWL_OPTIONS(.pipelined = 1),
                                       &handle, &holders[i].grant));
    }
    for (size_t i = 0; i < count; i++) OK(pawl_call_wait(holders[i].grant, PAWL_FOREVER));
    dprintf(STDOUT_FILENO, "holding\n");

    REQUIRE(getchar() == EOF);
    for (size_t i = 0; i < count; i++) {
        OK(pawl_check_sequencer(holders[i].session, pawl_call_result(holders[i].grant)->sequencer,
                                NULL, NULL));
        pawl_call_free(holders[i].grant);
    }
    pawl_client_close(client);
    return 0;
}
