#include "common/net/dial.h"

#include "common/base/clock.h"
#include "common/base/descriptor.h"
#include "common/base/duration.h"
#include "common/base/memory.h"
#include "common/net/channel.h"
#include "common/net/lookup.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <unistd.h>

/* How long an address has to itself before the next is tried beside it, as in RFC 8305. One that
 * has taken the connection gets longer, since a second handshake would add to a busy replica's
 * load. */
static const double connect_head_start_s = 0.25;
static const double handshake_head_start_s = 0.5;

enum {
    BUDGET_PER_TURN_US = 5000
};

struct attempt {
    struct dial *dial;
    struct endpoint target;
    int connecting; /* The socket until it is connected, else -1. Then `channel` has it. */
    struct channel *channel;
    ev_io ready;
    ev_timer deadline;
};

struct dial {
    struct ev_loop *loop;
    const struct tls *tls;
    struct address address;
    uint64_t timeout_ms;
    bool is_patient;
    dial_callback *on_done;
    void *owner;

    struct lookup *lookup;
    struct attempt *attempts; /* One for each address. */
    size_t count;
    size_t begun;
    size_t failed;
    ev_timer head_start;
    struct net_failure failure; /* The most telling so far. */
};

static void drop_attempt(struct attempt *attempt)
{
    ev_io_stop(attempt->dial->loop, &attempt->ready);
    ev_timer_stop(attempt->dial->loop, &attempt->deadline);
    if (attempt->connecting >= 0) close(attempt->connecting);
    attempt->connecting = -1;
    channel_close(attempt->channel);
    attempt->channel = NULL;
}

void dial_cancel(struct dial *dial)
{
    if (dial == NULL) return;
    for (size_t i = 0; i < dial->begun; i++) drop_attempt(&dial->attempts[i]);
    ev_timer_stop(dial->loop, &dial->head_start);
    lookup_cancel(dial->lookup);
    free(dial->attempts);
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

static void watch(struct attempt *attempt, int descriptor, int events)
{
    ev_io_stop(attempt->dial->loop, &attempt->ready);
    ev_io_set(&attempt->ready, descriptor, events);
    ev_io_start(attempt->dial->loop, &attempt->ready);
}

static void give_head_start(struct dial *dial, double seconds)
{
    ev_timer_stop(dial->loop, &dial->head_start);
    if (dial->begun == dial->count) return;
    ev_timer_set(&dial->head_start, seconds, 0);
    ev_timer_start(dial->loop, &dial->head_start);
}

static void note_failure(struct attempt *attempt, const struct net_failure *failure)
{
    struct dial *dial = attempt->dial;
    if (failure->cause >= dial->failure.cause) dial->failure = *failure;
    dial->failed++;
    drop_attempt(attempt);
}

/* Returns 0 or an errno value. */
static int begin_attempt(struct attempt *attempt)
{
    const struct endpoint *target = &attempt->target;
    attempt->connecting = descriptor_avoid_standard(
        socket(target->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (attempt->connecting < 0) return errno;
    channel_tune_socket(attempt->connecting);
    if (connect(attempt->connecting, &target->any, target->size) != 0 && errno != EINPROGRESS)
        return errno;
    watch(attempt, attempt->connecting, EV_WRITE);
    ev_timer_start(attempt->dial->loop, &attempt->deadline);
    return 0;
}

static void explain_connect_error(const struct endpoint *target, int error,
                                  struct net_failure *failure)
{
    bool lacks_interface = target->any.sa_family == AF_INET6 && target->ipv6.sin6_scope_id == 0 &&
                           IN6_IS_ADDR_LINKLOCAL(&target->ipv6.sin6_addr);
    if (lacks_interface)
        net_fail(failure, NET_UNREACHABLE,
                 "a link-local address needs its interface, as in [fe80::1%%eth0]:7400");
    else
        net_fail_with_errno(failure, error);
}

static void try_next_address(struct dial *dial)
{
    while (dial->begun < dial->count) {
        struct attempt *attempt = &dial->attempts[dial->begun++];
        int error = begin_attempt(attempt);
        if (error == 0) {
            give_head_start(dial, connect_head_start_s);
            return;
        }
        struct net_failure failure;
        explain_connect_error(&attempt->target, error, &failure);
        note_failure(attempt, &failure);
    }
    if (dial->failed == dial->count) finish(dial, NULL);
}

static enum handshake_state advance(struct attempt *attempt, struct net_failure *failure)
{
    struct dial *dial = attempt->dial;
    if (attempt->channel == NULL) {
        int error = 0;
        socklen_t size = sizeof error;
        getsockopt(attempt->connecting, SOL_SOCKET, SO_ERROR, &error, &size);
        if (error != 0) {
            net_fail_with_errno(failure, error);
            return HANDSHAKE_FAILED;
        }
        attempt->channel = channel_open(attempt->connecting, &attempt->target.any,
                                        attempt->target.size, dial->tls, false);
        attempt->channel->handshake.host = dial->address.host;
        attempt->connecting = -1;
        if (dial->is_patient) ev_timer_stop(dial->loop, &attempt->deadline);
        give_head_start(dial, handshake_head_start_s);
    }
    return channel_handshake(attempt->channel, failure);
}

/* A loop with thousands of clients would spend seconds of one turn on their handshakes, while
 * answers lay unread and timeouts passed. The first handshake of a turn always goes ahead. */
static bool turn_has_room(struct ev_loop *loop)
{
    static _Thread_local struct {
        const struct ev_loop *loop;
        unsigned number;
        uint64_t end_us;
    } turn;
    if (turn.loop == loop && turn.number == ev_iteration(loop)) return clock_now_us() < turn.end_us;
    turn.loop = loop;
    turn.number = ev_iteration(loop);
    turn.end_us = clock_now_us() + BUDGET_PER_TURN_US;
    return true;
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct attempt *attempt = CONTAINER_OF(watcher, struct attempt, ready);
    struct dial *dial = attempt->dial;
    /* The socket stays ready, and a patient dial has no deadline to miss. */
    if (dial->is_patient && attempt->channel != NULL && !turn_has_room(loop)) return;
    struct net_failure failure;
    enum handshake_state state = advance(attempt, &failure);
    struct channel *channel = attempt->channel;
    if (state == HANDSHAKE_WAITING) {
        watch(attempt, channel->descriptor,
              EV_READ | (channel_backlog(channel) > 0 ? EV_WRITE : 0));
    } else if (state == HANDSHAKE_DONE) {
        attempt->channel = NULL;
        if (dial->count > 1) lookup_prefer(&dial->address, &attempt->target);
        finish(dial, stream_adopt(loop, channel));
    } else {
        note_failure(attempt, &failure);
        try_next_address(dial);
    }
}

static void on_deadline(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct attempt *attempt = CONTAINER_OF(watcher, struct attempt, deadline);
    struct net_failure failure;
    net_fail(&failure, NET_UNREACHABLE, "no answer within %s",
             duration_format(attempt->dial->timeout_ms).text);
    note_failure(attempt, &failure);
    try_next_address(attempt->dial);
}

static void on_head_start_over(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    try_next_address(CONTAINER_OF(watcher, struct dial, head_start));
}

static void init_attempt(struct attempt *attempt, struct dial *dial, const struct endpoint *target)
{
    *attempt = (struct attempt){dial, *target, .connecting = -1};
    ev_init(&attempt->ready, on_ready);
    ev_timer_init(&attempt->deadline, on_deadline, (double)dial->timeout_ms / 1000, 0);
    /* An answer comes first, or a long turn of the loop would pass for silence. */
    ev_set_priority(&attempt->deadline, EV_MINPRI);
}

static void on_found(void *owner, const struct endpoints *found, const struct net_failure *failure)
{
    struct dial *dial = owner;
    dial->lookup = NULL;
    if (found == NULL) {
        dial->failure = *failure;
        finish(dial, NULL);
        return;
    }
    dial->count = found->count;
    dial->attempts = memory_allocate(dial->count * sizeof *dial->attempts);
    for (size_t i = 0; i < dial->count; i++)
        init_attempt(&dial->attempts[i], dial, &found->items[i]);
    try_next_address(dial);
}

struct dial *dial_start(struct ev_loop *loop, const struct tls *tls, const struct address *address,
                        uint64_t timeout_ms, bool is_patient, dial_callback *on_done, void *owner)
{
    struct dial *dial = memory_allocate(sizeof *dial);
    *dial = (struct dial){loop, tls, *address, timeout_ms, is_patient, on_done, owner};
    ev_init(&dial->head_start, on_head_start_over);
    ev_set_priority(&dial->head_start, EV_MINPRI);
    dial->lookup = lookup_start(loop, address, on_found, dial);
    return dial;
}
