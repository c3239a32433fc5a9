#include "common/net/dial.h"

#include "common/base/duration.h"
#include "common/base/memory.h"
#include "common/net/channel.h"
#include "common/net/lookup.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LOOKUP_TIMEOUT_S = 30
};

struct dial {
    struct ev_loop *loop;
    const struct tls *tls;
    uint64_t timeout_ms;
    bool is_patient;
    dial_callback *on_done;
    void *owner;

    struct lookup *lookup;
    struct addrinfo *addresses;
    const struct addrinfo *current;
    int connecting; /* The socket until it is connected, else -1. Then `channel` has it. */
    struct channel *channel;
    struct net_failure failure; /* The most telling so far. */
    ev_io ready;
    ev_timer deadline;
};

static void drop_attempt(struct dial *dial)
{
    ev_io_stop(dial->loop, &dial->ready);
    ev_timer_stop(dial->loop, &dial->deadline);
    if (dial->connecting >= 0) close(dial->connecting);
    dial->connecting = -1;
    channel_close(dial->channel);
    dial->channel = NULL;
}

void dial_cancel(struct dial *dial)
{
    if (dial == NULL) return;
    drop_attempt(dial);
    lookup_cancel(dial->lookup);
    if (dial->addresses != NULL) freeaddrinfo(dial->addresses);
    free(dial);
}

static void finish(struct dial *dial, struct stream *stream)
{
    dial_callback *on_done = dial->on_done;
    void *owner = dial->owner;
    struct net_failure failure = dial->failure;
    dial_cancel(dial);
    on_done(owner, stream, stream == NULL ? &failure : NULL);
}

static void watch(struct dial *dial, int descriptor, int events)
{
    ev_io_stop(dial->loop, &dial->ready);
    ev_io_set(&dial->ready, descriptor, events);
    ev_io_start(dial->loop, &dial->ready);
}

static void note_failure(struct dial *dial, const struct net_failure *failure)
{
    if (failure->cause >= dial->failure.cause) dial->failure = *failure;
    drop_attempt(dial);
    dial->current = dial->current->ai_next;
}

/* Returns 0 or an errno value. */
static int begin_attempt(struct dial *dial)
{
    const struct addrinfo *target = dial->current;
    dial->connecting = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->connecting < 0) return errno;
    channel_tune_socket(dial->connecting);
    if (connect(dial->connecting, target->ai_addr, target->ai_addrlen) != 0 && errno != EINPROGRESS)
        return errno;
    watch(dial, dial->connecting, EV_WRITE);
    ev_timer_set(&dial->deadline, (double)dial->timeout_ms / 1000, 0);
    ev_timer_start(dial->loop, &dial->deadline);
    return 0;
}

static void try_addresses(struct dial *dial)
{
    while (dial->current != NULL) {
        int error = begin_attempt(dial);
        if (error == 0) return;
        struct net_failure failure;
        net_fail_with_errno(&failure, error);
        note_failure(dial, &failure);
    }
    finish(dial, NULL);
}

static enum handshake_state advance(struct dial *dial, struct net_failure *failure)
{
    if (dial->channel == NULL) {
        int error = 0;
        socklen_t size = sizeof error;
        getsockopt(dial->connecting, SOL_SOCKET, SO_ERROR, &error, &size);
        if (error != 0) {
            net_fail_with_errno(failure, error);
            return HANDSHAKE_FAILED;
        }
        dial->channel = channel_open(dial->connecting, dial->current->ai_addr,
                                     dial->current->ai_addrlen, dial->tls, false);
        dial->connecting = -1;
        if (dial->is_patient && dial->current->ai_next == NULL)
            ev_timer_stop(dial->loop, &dial->deadline);
    }
    return channel_handshake(dial->channel, failure);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct dial *dial = CONTAINER_OF(watcher, struct dial, ready);
    struct net_failure failure;
    enum handshake_state state = advance(dial, &failure);
    struct channel *channel = dial->channel;
    if (state == HANDSHAKE_WAITING) {
        watch(dial, channel->descriptor, EV_READ | (channel_backlog(channel) > 0 ? EV_WRITE : 0));
    } else if (state == HANDSHAKE_DONE) {
        dial->channel = NULL;
        finish(dial, stream_adopt(loop, channel));
    } else {
        note_failure(dial, &failure);
        try_addresses(dial);
    }
}

static void on_deadline(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct dial *dial = CONTAINER_OF(watcher, struct dial, deadline);
    if (dial->lookup != NULL) {
        net_fail(&dial->failure, NET_UNREACHABLE, "looking up its name took over %ds",
                 LOOKUP_TIMEOUT_S);
    } else {
        struct net_failure failure;
        net_fail(&failure, NET_UNREACHABLE, "no answer within %s",
                 duration_format(dial->timeout_ms).text);
        note_failure(dial, &failure);
    }
    try_addresses(dial);
}

static void on_found(void *owner, struct addrinfo *found, int error)
{
    struct dial *dial = owner;
    dial->lookup = NULL;
    ev_timer_stop(dial->loop, &dial->deadline);
    dial->addresses = found;
    dial->current = found;
    if (error != 0)
        net_fail(&dial->failure, NET_UNREACHABLE, "cannot look up its name (%s)",
                 gai_strerror(error));
    try_addresses(dial);
}

struct dial *dial_start(struct ev_loop *loop, const struct tls *tls, const struct address *address,
                        uint64_t timeout_ms, bool is_patient, dial_callback *on_done, void *owner)
{
    struct dial *dial = memory_allocate(sizeof *dial);
    *dial = (struct dial){loop, tls, timeout_ms, is_patient, on_done, owner, .connecting = -1};
    ev_init(&dial->ready, on_ready);
    ev_timer_init(&dial->deadline, on_deadline, LOOKUP_TIMEOUT_S, 0);
    /* An answer comes first, or a long turn of the loop would pass for silence. */
    ev_set_priority(&dial->deadline, EV_MINPRI);
    ev_timer_start(loop, &dial->deadline);
    dial->lookup = lookup_start(loop, address, on_found, dial);
    return dial;
}
