#include "common/net/listener.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/channel.h"

#include <bsd/sys/queue.h>
#include <errno.h>
#include <ev.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BUDGET_PER_TURN_US = 2000,
    ACCEPTS_PER_TURN = 64,
    TLS_FIRST_BYTE = 0x16
};
static const double sweep_interval_s = 0.05;

struct handshake {
    struct listener *listener;
    struct channel *channel;
    uint64_t accepted_ms;
    uint64_t waiting_since_ms;
    bool has_begun;
    bool may_be_plain;
    ev_io ready; /* Stopped while it is in the listener's ready list. */
    TAILQ_ENTRY(handshake) link;
};

TAILQ_HEAD(handshake_list, handshake);

struct listener {
    struct ev_loop *loop;
    struct listener_options options;
    struct handshake_list waiting; /* For the other end, longest first. */
    struct handshake_list ready;   /* For us: those that have begun, and then the oldest. */
    size_t count;
    uint64_t completed_ms;         /* When a handshake last ended well. */
    ev_io incoming[MAX_ENDPOINTS]; /* Stopped while there is no room; the sweep starts them. */
    size_t socket_count;
    ev_timer work;
    ev_timer sweep;
};

static void set_accepting(struct listener *listener, bool is_accepting)
{
    for (size_t i = 0; i < listener->socket_count; i++)
        (is_accepting ? ev_io_start : ev_io_stop)(listener->loop, &listener->incoming[i]);
}

static void wait_for_other_end(struct handshake *handshake)
{
    struct listener *listener = handshake->listener;
    int events = EV_READ | (channel_backlog(handshake->channel) > 0 ? EV_WRITE : 0);
    ev_io_set(&handshake->ready, handshake->channel->descriptor, events);
    ev_io_start(listener->loop, &handshake->ready);
    handshake->waiting_since_ms = clock_now_ms();
    TAILQ_INSERT_TAIL(&listener->waiting, handshake, link);
}

/* Frees a handshake that is in neither list, and returns its channel. */
static struct channel *release(struct handshake *handshake)
{
    struct listener *listener = handshake->listener;
    struct channel *channel = handshake->channel;
    ev_io_stop(listener->loop, &handshake->ready);
    free(handshake);
    listener->count--;
    set_accepting(listener, true);
    return channel;
}

static void fail(struct handshake *handshake, const struct net_failure *failure)
{
    const struct listener_options *options = &handshake->listener->options;
    options->on_failure(options->owner, handshake->channel->remote, failure);
    channel_close(release(handshake));
}

static void complete(struct handshake *handshake)
{
    struct listener *listener = handshake->listener;
    listener->completed_ms = clock_now_ms();
    listener->options.on_stream(listener->options.owner,
                                stream_adopt(listener->loop, release(handshake)));
}

static bool starts_in_plain_text(const struct channel *channel)
{
    uint8_t first = 0;
    return channel->is_guest && recv(channel->descriptor, &first, 1, MSG_PEEK) == 1 &&
           first != TLS_FIRST_BYTE;
}

static enum handshake_state judge_plain_text(struct handshake *handshake,
                                             struct net_failure *failure)
{
    channel_drop_tls(handshake->channel);
    if (handshake->may_be_plain) return HANDSHAKE_DONE;
    net_fail(failure, NET_PLAIN_TEXT, "plain text is not allowed from that address");
    return HANDSHAKE_FAILED;
}

/* After a fail-over every client calls at once, and many have found the master elsewhere by the
 * time that their turn comes. */
static enum handshake_state advance(struct handshake *handshake, struct net_failure *failure)
{
    if (!handshake->has_begun && starts_in_plain_text(handshake->channel))
        return judge_plain_text(handshake, failure);
    struct pollfd hang_up = {handshake->channel->descriptor, POLLRDHUP};
    if (!handshake->has_begun && poll(&hang_up, 1, 0) == 1) {
        net_fail(failure, NET_CLOSED, "the other end closed the connection");
        return HANDSHAKE_FAILED;
    }
    handshake->has_begun = true;
    return channel_handshake(handshake->channel, failure);
}

static void on_work(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    struct listener *listener = CONTAINER_OF(watcher, struct listener, work);
    uint64_t end_us = clock_now_us() + BUDGET_PER_TURN_US;
    struct handshake *handshake;
    while ((handshake = TAILQ_FIRST(&listener->ready)) != NULL) {
        TAILQ_REMOVE(&listener->ready, handshake, link);
        struct net_failure failure;
        enum handshake_state state = advance(handshake, &failure);
        if (state == HANDSHAKE_WAITING)
            wait_for_other_end(handshake);
        else if (state == HANDSHAKE_FAILED)
            fail(handshake, &failure);
        else
            complete(handshake);
        if (clock_now_us() >= end_us) break;
    }
    if (!TAILQ_EMPTY(&listener->ready)) ev_timer_start(loop, &listener->work);
}

static void on_handshake_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct handshake *handshake = CONTAINER_OF(watcher, struct handshake, ready);
    struct listener *listener = handshake->listener;
    ev_io_stop(loop, watcher);
    TAILQ_REMOVE(&listener->waiting, handshake, link);
    if (handshake->has_begun)
        TAILQ_INSERT_HEAD(&listener->ready, handshake, link);
    else
        TAILQ_INSERT_TAIL(&listener->ready, handshake, link);
    if (ev_is_pending(&listener->work) || ev_is_active(&listener->work)) return;
    ev_timer_set(&listener->work, 0, 0);
    ev_timer_start(loop, &listener->work);
}

static void on_sweep(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    struct listener *listener = CONTAINER_OF(watcher, struct listener, sweep);
    uint64_t now_ms = clock_now_ms();
    uint64_t timeout_ms = listener->options.handshake_timeout_ms;
    /* In a crowd that is getting in, to drop the slow is to have them start again. */
    bool is_blocked = listener->count >= listener->options.max_handshakes &&
                      now_ms - listener->completed_ms >= timeout_ms / 10;
    struct net_failure failure;
    net_fail(&failure, NET_UNREACHABLE, "it did not finish its TLS handshake in time");

    struct handshake *handshake;
    struct handshake *next;
    TAILQ_FOREACH_SAFE (handshake, &listener->waiting, link, next) {
        bool is_in_the_way = is_blocked && now_ms - handshake->waiting_since_ms >= timeout_ms / 10;
        if (!is_in_the_way && now_ms - handshake->accepted_ms < timeout_ms) continue;
        TAILQ_REMOVE(&listener->waiting, handshake, link);
        fail(handshake, &failure);
    }
    set_accepting(listener, true);
    if (listener->count == 0) ev_timer_stop(loop, watcher);
}

/* False when there is nothing more to accept for now. */
static bool accept_one(struct listener *listener, int listening)
{
    if (listener->count >= listener->options.max_handshakes) {
        set_accepting(listener, false);
        return false;
    }
    struct sockaddr_storage remote;
    socklen_t size = sizeof remote;
    int descriptor =
        accept4(listening, (struct sockaddr *)&remote, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (descriptor < 0) {
        /* These leave the socket readable, so going on watching it would spin. */
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            struct net_failure failure;
            net_fail_with_errno(&failure, errno);
            set_accepting(listener, false);
            listener->options.on_failure(listener->options.owner, NULL, &failure);
        }
        return false;
    }
    struct handshake *handshake = memory_zeroed(sizeof *handshake);
    handshake->listener = listener;
    handshake->channel =
        channel_open(descriptor, (struct sockaddr *)&remote, size, listener->options.tls, true);
    handshake->accepted_ms = clock_now_ms();
    ev_init(&handshake->ready, on_handshake_ready);
    listener->count++;
    const struct listener_options *options = &listener->options;
    handshake->may_be_plain =
        options->allows_plain_text != NULL &&
        options->allows_plain_text(options->owner, (struct sockaddr *)&remote);
    struct net_failure failure;
    if (options->tls != NULL)
        wait_for_other_end(handshake);
    else if (judge_plain_text(handshake, &failure) == HANDSHAKE_DONE)
        complete(handshake);
    else
        fail(handshake, &failure);
    return true;
}

static void on_incoming(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct listener *listener = watcher->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++)
        if (!accept_one(listener, watcher->fd)) break;
    if (!ev_is_active(&listener->sweep)) ev_timer_again(loop, &listener->sweep);
}

struct listener *listener_start(struct ev_loop *loop, const struct sockets *sockets,
                                const struct listener_options *options)
{
    struct listener *listener = memory_zeroed(sizeof *listener);
    listener->loop = loop;
    listener->options = *options;
    TAILQ_INIT(&listener->waiting);
    TAILQ_INIT(&listener->ready);
    ev_timer_init(&listener->work, on_work, 0, 0);
    ev_timer_init(&listener->sweep, on_sweep, 0, sweep_interval_s);
    listener->socket_count = sockets->count;
    for (size_t i = 0; i < sockets->count; i++) {
        ev_io_init(&listener->incoming[i], on_incoming, sockets->descriptors[i], EV_READ);
        listener->incoming[i].data = listener;
    }
    set_accepting(listener, true);
    return listener;
}

void listener_close(struct listener *listener)
{
    if (listener == NULL) return;
    TAILQ_CONCAT(&listener->waiting, &listener->ready, link);
    struct handshake *handshake;
    struct handshake *next;
    TAILQ_FOREACH_SAFE (handshake, &listener->waiting, link, next)
        channel_close(release(handshake));
    set_accepting(listener, false);
    ev_timer_stop(listener->loop, &listener->work);
    ev_timer_stop(listener->loop, &listener->sweep);
    for (size_t i = 0; i < listener->socket_count; i++) close(listener->incoming[i].fd);
    free(listener);
}
