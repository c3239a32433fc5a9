/* cached_reader PATH LEASE_MS: for each line "COUNT TIMEOUT_MS" of input, reads the file that often
 * through a caching handle, and prints the last outcome and the bytes that it sent meanwhile. It
 * also prints "jeopardy" and "safe". */
#include "tests/end_to_end/programs/ordered.h"

#include <linux/tcp.h>
#include <netinet/in.h>

enum {
    DESCRIPTORS = 64
};

static uint64_t bytes_sent(void)
{
    uint64_t total = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++) {
        struct tcp_info info = {0};
        socklen_t size = sizeof info;
        if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
            total += info.tcpi_bytes_sent;
    }
    return total;
}

static void on_event(void *context, const struct pawl_event *event)
{
    (void)context;
    if (event->type == PAWL_EVENT_JEOPARDY) SAY("jeopardy\n");
    if (event->type == PAWL_EVENT_SAFE) SAY("safe\n");
}

static void read_often(struct pawl_handle *handle, uint64_t count, uint64_t timeout_ms)
{
    uint64_t before = bytes_sent();
    struct pawl_call *call = NULL;
    enum pawl_status status = PAWL_OK;
    for (uint64_t i = 0; i < count && status == PAWL_OK; i++) {
        pawl_call_free(call);
        status = pawl_get_contents(handle, PAWL_OPTIONS(.timeout_ms = timeout_ms), &call);
    }
    /* The sum falls when a connection closes. */
    uint64_t after = bytes_sent();
    SAY("read %s %" PRIu64 "\n",
        status == PAWL_OK ? pawl_call_result(call)->contents : pawl_status_name(status),
        after > before ? after - before : 0);
    pawl_call_free(call);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    struct pawl_session *session;
    struct pawl_handle *handle;
    MUST(pawl_connect(
        NULL, PAWL_SESSION_OPTIONS(.lease_ms = (uint32_t)number_in(argv[2]), .on_event = on_event),
        &session));
    MUST(pawl_open(session, argv[1], PAWL_OPTIONS(.flags = PAWL_READ | PAWL_CACHE), &handle, NULL));
    for (char line[64], *rest; fgets(line, sizeof line, stdin) != NULL;) {
        uint64_t count = strtoull(line, &rest, 10);
        read_often(handle, count, number_in(rest));
    }
    pawl_session_close(session, NULL, NULL);
    return 0;
}
