#include "cell/daemon/door.h"

#include "cell/daemon/monitor.h"
#include "cell/daemon/throttle.h"
#include "cell/store/store.h"
#include "common/api/status.h"
#include "common/base/log.h"
#include "common/net/listener.h"
#include "common/wire/methods.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    ADMIN_PLACES = 16,
    /* One place in this many is kept from any one principal, so that others can still get in. */
    KEPT_SHARE = 16,
    MAX_REFUSALS = 16,
    /* Each peer may have a link, a dial and a look-up; the process has a few files besides. */
    OTHER_DESCRIPTORS = 4 * PAXOS_MAX_MEMBERS + 24,
    KEPT_DESCRIPTORS = STORE_DESCRIPTORS + MONITOR_MAX_CONNECTIONS + ADMIN_PLACES + MAX_REFUSALS +
                       OTHER_DESCRIPTORS,
    MIN_DESCRIPTORS = KEPT_DESCRIPTORS + 16,
    MAX_HANDSHAKES = 512,
    HANDSHAKE_TIMEOUT_MS = 10000,
    MAX_HELLO_BYTES = 4096,
    HELLO_TIMEOUT_MS = 2000,
};

/* A client that we have no room for, kept only until its hello can be answered. */
struct unwelcome {
    struct door *door;
    struct stream *stream; /* NULL if this place is free. */
    const struct refusal *refusal;
    ev_timer deadline;
};

struct door {
    struct ev_loop *loop;
    struct links *links;
    struct listener *listener;
    struct unwelcome unwelcome[MAX_REFUSALS];
    uint64_t max_per_principal;
    struct refusal full;
    struct refusal past_share;
    struct rate_limit handshake_warnings;
    struct rate_limit room_warnings;
    struct door_statistics statistics;
};

static void dismiss(struct unwelcome *client)
{
    ev_timer_stop(client->door->loop, &client->deadline);
    stream_close(client->stream);
    client->stream = NULL;
}

static size_t on_hello(void *owner, struct bytes input)
{
    struct unwelcome *client = owner;
    struct decoder decoder;
    struct rpc_message hello;
    decoder_init(&decoder);
    enum frame_state state =
        rpc_read(&decoder, &(struct frame_scanner){0}, input, MAX_HELLO_BYTES, &hello);
    if (state == FRAME_COMPLETE && hello.type == RPC_REQUEST) {
        struct buffer answer = {0};
        failure_write(&answer, hello.id, &client->refusal->failure);
        stream_send(client->stream, buffer_bytes(&answer));
        buffer_free(&answer);
    }
    decoder_free(&decoder);
    if (state != FRAME_PARTIAL) stream_finish(client->stream, HELLO_TIMEOUT_MS);
    return 0;
}

static void on_left(void *owner, const struct net_failure *failure)
{
    (void)failure;
    dismiss(owner);
}

static void on_no_hello(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    dismiss(CONTAINER_OF(watcher, struct unwelcome, deadline));
}

static void turn_away(struct door *door, struct stream *stream, const struct refusal *refusal)
{
    static const struct stream_callbacks callbacks = {.on_input = on_hello, .on_closed = on_left};
    door->statistics.turned_away++;
    throttle_warn(&door->room_warnings, "refused %s at %s: %s", stream_identity(stream)->name,
                  stream_remote(stream), refusal->message);
    for (struct unwelcome *client = door->unwelcome; client < door->unwelcome + MAX_REFUSALS;
         client++) {
        if (client->stream != NULL) continue;
        client->stream = stream;
        client->refusal = refusal;
        ev_timer_set(&client->deadline, HELLO_TIMEOUT_MS / 1e3, 0);
        ev_timer_start(door->loop, &client->deadline);
        stream_start(stream, &callbacks, client);
        return;
    }
    stream_close(stream);
}

/* NULL if there is room for the client. */
static const struct refusal *judge(const struct door *door, const char *principal)
{
    uint64_t clients = links_statistics(door->links).clients;
    if (strcmp(principal, "admin") == 0)
        return clients < door->statistics.max_clients + ADMIN_PLACES ? NULL : &door->full;
    if (clients >= door->statistics.max_clients) return &door->full;
    return links_count_of(door->links, principal) < door->max_per_principal ? NULL
                                                                            : &door->past_share;
}

static void on_stream(void *owner, struct stream *stream)
{
    struct door *door = owner;
    const struct identity *identity = stream_identity(stream);
    const struct refusal *refusal = identity->is_replica ? NULL : judge(door, identity->name);
    if (refusal == NULL) {
        door->statistics.accepted++;
        links_add(door->links, stream, false);
    } else {
        turn_away(door, stream, refusal);
    }
}

static void on_failure(void *owner, const char *remote, const struct net_failure *failure)
{
    struct door *door = owner;
    if (remote == NULL) {
        throttle_warn(&door->room_warnings, "cannot accept connections for now: %s",
                      failure->message);
        return;
    }
    door->statistics.handshake_failures++;
    /* Port checks and abandoned dials just hang up, which is no news. */
    if (failure->cause != NET_CLOSED)
        throttle_warn(&door->handshake_warnings, "refused a connection from %s: %s", remote,
                      failure->message);
}

static uint64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

struct door *door_open(struct ev_loop *loop, const struct address *address,
                       const struct sockets *sockets, const struct tls *tls, struct links *links,
                       uint64_t max_connections, char **error)
{
    uint64_t descriptors = raise_descriptor_limit();
    if (descriptors < MIN_DESCRIPTORS) {
        *error = memory_format("the limit on open files is %" PRIu64 ", and a replica needs %d and "
                               "one more for each client; raise it with 'ulimit -n' or LimitNOFILE",
                               descriptors, MIN_DESCRIPTORS);
        return NULL;
    }
    uint64_t spare = descriptors - KEPT_DESCRIPTORS;
    size_t max_handshakes = MIN(MAX_HANDSHAKES, spare / 4);
    uint64_t max_clients = MIN(max_connections, spare - max_handshakes);
    struct door *door = memory_allocate(sizeof *door);
    *door = (struct door){loop, links, .statistics.max_clients = max_clients};
    door->max_per_principal = max_clients - max_clients / KEPT_SHARE;
    const char *setting = max_clients == max_connections ? "max_connections in pawld.conf"
                                                         : "its limit on open files";
    refuse(&door->past_share, PAWL_OVER_LIMIT,
           "one principal may have %" PRIu64 " of the replica's %" PRIu64
           " client connections; close some, or raise %s",
           door->max_per_principal, max_clients, setting);
    refuse(&door->full, PAWL_OVER_LIMIT,
           "the replica is at its limit of %" PRIu64 " client connections; close some, or raise %s",
           max_clients, setting);
    for (size_t i = 0; i < MAX_REFUSALS; i++) {
        door->unwelcome[i].door = door;
        ev_init(&door->unwelcome[i].deadline, on_no_hello);
    }
    struct listener_options options = {tls,       max_handshakes, HANDSHAKE_TIMEOUT_MS,
                                       on_stream, on_failure,     door};
    door->listener = listener_start(loop, sockets, &options);
    log_info("listening on %s, with room for %" PRIu64 " clients", address_format(address).text,
             max_clients);
    return door;
}

void door_close(struct door *door)
{
    if (door == NULL) return;
    listener_close(door->listener);
    for (size_t i = 0; i < MAX_REFUSALS; i++) dismiss(&door->unwelcome[i]);
    free(door);
}

struct door_statistics door_statistics(const struct door *door)
{
    return door->statistics;
}
