#include "cell/daemon/streams.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/read_budget.h"
#include "common/service/throttle.h"

enum {
    /* So that thousands of clients who speak at once cannot keep a master from its peers. */
    CLIENTS_READ_PER_TURN = 256,
    VERIFY_BUDGET_PER_TURN_US = 2000,
    VERIFY_INTERVAL_S = 1
};

struct open_stream {
    struct streams *streams;
    struct stream *stream;
    struct connection *connection;
    TAILQ_ENTRY(open_stream) entry;
};

struct streams {
    struct ev_loop *loop;
    struct replica *replica;
    const struct tls *tls;
    TAILQ_HEAD(, open_stream) all;
    struct open_stream *next_to_verify;
    ev_timer verify;
    struct read_budget clients;
    struct rate_limit warnings;
    struct rate_limit room_warnings;
    struct streams_statistics statistics;
};

static void destroy(struct open_stream *open)
{
    struct streams *streams = open->streams;
    if (streams->next_to_verify == open) streams->next_to_verify = TAILQ_NEXT(open, entry);
    TAILQ_REMOVE(&streams->all, open, entry);
    stream_close(open->stream);
    free(open);
}

static void drop(struct open_stream *open)
{
    replica_on_closed(open->streams->replica, open->connection, clock_now_ms());
    destroy(open);
}

static size_t on_input(void *owner, struct bytes input)
{
    struct open_stream *open = owner;
    struct streams *streams = open->streams;
    size_t consumed = replica_on_input(streams->replica, open->connection, input, clock_now_ms());
    streams->statistics.received_bytes += consumed;
    return consumed;
}

static void on_drained(void *owner)
{
    struct open_stream *open = owner;
    replica_on_drained(open->streams->replica, open->connection, 0);
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    struct open_stream *open = owner;
    if (failure->cause == NET_REJECTED)
        throttle_warn(&open->streams->warnings, "lost the connection to %s at %s: %s",
                      stream_identity(open->stream)->name, stream_remote(open->stream),
                      failure->message);
    drop(open);
}

static bool is_verified(struct streams *streams, struct stream *stream)
{
    const char *flaw = stream_verify_again(stream, streams->tls);
    if (flaw == NULL) return true;
    streams->statistics.closed_unverified++;
    throttle_warn(&streams->warnings, "closed the connection of %s at %s: its certificate %s",
                  stream_identity(stream)->name, stream_remote(stream), flaw);
    return false;
}

static void verify_after(struct streams *streams, double delay_s)
{
    ev_timer_stop(streams->loop, &streams->verify);
    ev_timer_set(&streams->verify, delay_s, 0);
    ev_timer_start(streams->loop, &streams->verify);
}

static void on_verify(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct streams *streams = CONTAINER_OF(watcher, struct streams, verify);
    if (streams->next_to_verify == NULL) streams->next_to_verify = TAILQ_FIRST(&streams->all);
    uint64_t end_us = clock_now_us() + VERIFY_BUDGET_PER_TURN_US;
    while (streams->next_to_verify != NULL && clock_now_us() < end_us) {
        struct open_stream *open = streams->next_to_verify;
        streams->next_to_verify = TAILQ_NEXT(open, entry);
        if (!is_verified(streams, open->stream)) drop(open);
    }
    verify_after(streams, streams->next_to_verify != NULL ? 0 : VERIFY_INTERVAL_S);
}

struct streams *streams_create(struct ev_loop *loop, struct replica *replica, const struct tls *tls)
{
    struct streams *streams = memory_allocate(sizeof *streams);
    *streams = (struct streams){loop, replica, tls};
    TAILQ_INIT(&streams->all);
    read_budget_init(&streams->clients, loop, CLIENTS_READ_PER_TURN);
    ev_init(&streams->verify, on_verify);
    verify_after(streams, VERIFY_INTERVAL_S);
    return streams;
}

void streams_destroy(struct streams *streams)
{
    if (streams == NULL) return;
    struct open_stream *open;
    struct open_stream *next;
    TAILQ_FOREACH_SAFE (open, &streams->all, entry, next) destroy(open);
    ev_timer_stop(streams->loop, &streams->verify);
    free(streams);
}

void streams_add(struct streams *streams, struct stream *stream, bool dialed)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    /* Its handshake may have begun before a reload. */
    if (!is_verified(streams, stream)) {
        stream_close(stream);
        return;
    }
    const struct identity *identity = stream_identity(stream);
    struct open_stream *open = memory_allocate(sizeof *open);
    *open = (struct open_stream){streams, stream};
    TAILQ_INSERT_TAIL(&streams->all, open, entry);
    if (!identity->is_replica) {
        const char *no_room = replica_lack_of_room(streams->replica, identity);
        if (no_room != NULL)
            throttle_warn(&streams->room_warnings, "refused %s at %s: %s", identity->name,
                          stream_remote(stream), no_room);
        stream_read_through(stream, &streams->clients);
    }
    stream_start(stream, &callbacks, open);
    open->connection = replica_on_opened(streams->replica, open, identity, dialed, clock_now_ms());
    if (open->connection == NULL) destroy(open);
}

void streams_verify(struct streams *streams)
{
    streams->next_to_verify = NULL;
    verify_after(streams, 0);
}

uint64_t streams_input_delay_ms(const struct streams *streams)
{
    return read_budget_delay_ms(&streams->clients);
}

struct streams_statistics streams_statistics(const struct streams *streams)
{
    return streams->statistics;
}

size_t streams_send(void *context, void *name, struct bytes bytes)
{
    (void)context;
    struct open_stream *open = name;
    open->streams->statistics.sent_bytes += bytes.size;
    return stream_send(open->stream, bytes);
}

bool streams_names_address(void *context, void *name, const char *address)
{
    (void)context;
    const struct open_stream *open = name;
    return stream_names_address(open->stream, address);
}

void streams_close(void *context, void *name)
{
    (void)context;
    destroy(name);
}

void streams_pause(void *context, void *name, bool paused)
{
    (void)context;
    struct open_stream *open = name;
    if (paused)
        stream_pause(open->stream);
    else
        stream_resume(open->stream);
}
