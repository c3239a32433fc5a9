#include "cell/daemon/inbound.h"

#include "cell/store/store.h"
#include "common/base/descriptor.h"
#include "common/base/log.h"
#include "common/net/listener.h"
#include "common/service/monitor.h"
#include "common/service/throttle.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* Each peer may have a link, a dial, a look-up and a request to rejoin; the process has a few
     * files besides. */
    OTHER_DESCRIPTORS = 4 * PAXOS_MAX_MEMBERS + 24,
    KEPT_DESCRIPTORS = STORE_DESCRIPTORS + MONITOR_MAX_CONNECTIONS + ADMISSION_ADMIN_PLACES +
                       FRONTEND_MAX_TURNED_AWAY + OTHER_DESCRIPTORS,
    MIN_DESCRIPTORS = KEPT_DESCRIPTORS + 16,
    MAX_HANDSHAKES = 512,
    HANDSHAKE_TIMEOUT_MS = 10000,
};

struct inbound {
    struct streams *streams;
    struct listener *listener;
    struct rate_limit handshake_warnings;
    struct rate_limit room_warnings;
    struct inbound_statistics statistics;
};

static void on_stream(void *owner, struct stream *stream)
{
    struct inbound *inbound = owner;
    inbound->statistics.handshakes++;
    streams_add(inbound->streams, stream, false);
}

static void on_failure(void *owner, const char *remote, const struct net_failure *failure)
{
    struct inbound *inbound = owner;
    if (remote == NULL) {
        throttle_warn(&inbound->room_warnings, "cannot accept connections for now: %s",
                      failure->message);
        return;
    }
    inbound->statistics.handshake_failures++;
    /* Port checks and abandoned dials just hang up, which is no news. */
    if (failure->cause != NET_CLOSED)
        throttle_warn(&inbound->handshake_warnings, "refused a connection from %s: %s", remote,
                      failure->message);
}

struct inbound *inbound_open(struct ev_loop *loop, const struct address *address,
                             const struct sockets *sockets, const struct tls *tls,
                             struct streams *streams, struct replica *replica,
                             uint64_t max_connections, char **error)
{
    uint64_t descriptors = descriptor_raise_limit();
    if (descriptors < MIN_DESCRIPTORS) {
        *error = memory_format("the limit on open files is %" PRIu64 ", and a replica needs %d and "
                               "one more for each client; raise it with 'ulimit -n' or LimitNOFILE",
                               descriptors, MIN_DESCRIPTORS);
        return NULL;
    }
    uint64_t spare = descriptors - KEPT_DESCRIPTORS;
    size_t max_handshakes = MIN(MAX_HANDSHAKES, spare / 4);
    uint64_t max_clients = MIN(max_connections, spare - max_handshakes);
    struct inbound *inbound = memory_allocate(sizeof *inbound);
    *inbound = (struct inbound){streams};
    const char *setting = max_clients == max_connections ? "max_connections in pawld.conf"
                                                         : "its limit on open files";
    replica_limit_clients(replica, max_clients, setting);
    struct listener_options options = {tls,       max_handshakes, HANDSHAKE_TIMEOUT_MS,
                                       on_stream, on_failure,     inbound};
    inbound->listener = listener_start(loop, sockets, &options);
    log_info("listening on %s, with room for %" PRIu64 " clients", address_format(address).text,
             max_clients);
    return inbound;
}

void inbound_close(struct inbound *inbound)
{
    if (inbound == NULL) return;
    listener_close(inbound->listener);
    free(inbound);
}

struct inbound_statistics inbound_statistics(const struct inbound *inbound)
{
    return inbound->statistics;
}
