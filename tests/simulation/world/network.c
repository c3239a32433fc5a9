#include "tests/simulation/world/network.h"

#define MILLION 1000000
#define RETRANSMISSION (200 * MILLISECOND)
#define WALL_ORIGIN_MS 1800000000000

static uint64_t local_time(const struct host *host)
{
    const struct clock *clock = &host->clock;
    return clock->local_base +
           (host->network->world->now - clock->true_base) * clock->rate_ppm / MILLION;
}

uint64_t host_now_ms(const struct host *host)
{
    return local_time(host) / MILLISECOND;
}

uint64_t host_wall_ms(const struct host *host)
{
    return host->clock.wall_offset_ms + host->network->world->now / MILLISECOND;
}

void host_set_rate(struct host *host, uint64_t rate_ppm)
{
    host->clock.local_base = local_time(host);
    host->clock.true_base = host->network->world->now;
    host->clock.rate_ppm = rate_ppm;
    host_wake(host);
}

void host_wake_by(struct host *host, uint64_t due)
{
    if (host->running)
        timer_hasten(host->network->world, &host->timer, MAX(due, host->paused_until));
}

void host_wake(struct host *host)
{
    struct world *world = host->network->world;
    host_wake_by(host, world->now + 1 + draw_below(world, host->network->settings.turn_delay + 1));
}

void host_wake_at(struct host *host, uint64_t local_ms)
{
    const struct clock *clock = &host->clock;
    if (local_ms >= UINT64_MAX / MILLISECOND) return;
    if (local_ms <= host_now_ms(host)) {
        /* A turn takes time, so that a program which always wants one cannot stop the clock. */
        host_wake_by(host, host->network->world->now + 20);
        return;
    }
    uint64_t span = MIN(local_ms * MILLISECOND - clock->local_base, 100000 * SECOND);
    host_wake_by(host, clock->true_base + (span * MILLION + clock->rate_ppm - 1) / clock->rate_ppm);
}

void host_pause(struct host *host, uint64_t length)
{
    struct world *world = host->network->world;
    host->paused_until = world->now + length;
    timer_cancel(world, &host->timer);
    host_wake(host);
}

void host_resume(struct host *host)
{
    host->paused_until = 0;
    host_wake(host);
}

void host_join(struct host *host, struct network *network)
{
    INVARIANT(network->hosts.count < NETWORK_MAX_HOSTS);
    host->network = network;
    host->index = network->hosts.count;
    host->powered = true;
    host->timer = (struct timer){host->turn, host->context};
    host->clock = (struct clock){.true_base = network->world->now,
                                 .local_base = draw_scale(network->world, SECOND, 1ULL << 45),
                                 .rate_ppm = MILLION,
                                 .wall_offset_ms = WALL_ORIGIN_MS};
    VECTOR_PUSH(network->hosts, host);
}

static bool flows(const struct host *from, const struct host *to)
{
    return to->network->cuts[from->index][to->index] == 0;
}

static uint64_t travel_time(const struct network *network)
{
    const struct network_settings *settings = &network->settings;
    uint64_t time = settings->latency + draw_below(network->world, settings->jitter + 1);
    if (settings->late_per_10000 > 0 &&
        draw_below(network->world, 10000) < settings->late_per_10000)
        time += draw_scale(network->world, MILLISECOND, settings->late);
    return time;
}

static void expect_next(struct socket *socket)
{
    if (socket->segments.count > 0)
        timer_set(socket->host->network->world, &socket->timer,
                  MAX(socket->segments.items[0].due, socket->stalled_until));
}

static void dispatch(struct socket *to, size_t size, uint64_t delay)
{
    struct network *network = to->host->network;
    struct segment segment = {network->world->now + delay + travel_time(network), size};
    VECTOR_PUSH(to->segments, segment);
    if (to->segments.count == 1) expect_next(to);
}

static void end_stream(struct socket *to, uint64_t delay)
{
    if (!to->ending) dispatch(to, 0, delay);
    to->ending = true;
}

static void lose_tail(struct socket *to)
{
    if (to->ending) return;
    size_t kept = draw_below(to->host->network->world, to->incoming.size - to->arrived + 1);
    to->incoming.size = to->arrived + kept;
    size_t count = 0;
    for (; kept > 0; count++) {
        struct segment *segment = &to->segments.items[count];
        segment->size = MIN(segment->size, kept);
        kept -= segment->size;
    }
    to->segments.count = count;
}

static void tell(struct socket *socket)
{
    socket->news = true;
    host_wake(socket->host);
}

static void deliver(struct socket *socket)
{
    uint64_t now = socket->host->network->world->now;
    if (!flows(socket->remote, socket->host)) return;
    bool any = false;
    while (socket->segments.count > 0 &&
           MAX(socket->segments.items[0].due, socket->stalled_until) <= now) {
        size_t size = socket->segments.items[0].size;
        /* A machine without power sends no reset; it does when it is back. */
        if (size == 0 && !socket->remote->powered) {
            socket->segments.items[0].due = now + RETRANSMISSION;
            break;
        }
        socket->arrived += size;
        if (size == 0) socket->state = SOCKET_ENDED;
        VECTOR_REMOVE(socket->segments, 0);
        any = true;
    }
    if (any) tell(socket);
    expect_next(socket);
}

static void on_socket_timer(void *context);

static struct socket *socket_create(struct host *host, struct host *remote, enum socket_state state)
{
    struct socket *socket = memory_zeroed(sizeof *socket);
    socket->host = host;
    socket->remote = remote;
    socket->state = state;
    socket->timer = (struct timer){on_socket_timer, socket};
    VECTOR_PUSH(host->sockets, socket);
    return socket;
}

static void try_dial(struct socket *socket)
{
    struct world *world = socket->host->network->world;
    struct host *remote = socket->remote;
    bool reached = remote != NULL && remote->powered && flows(socket->host, remote) &&
                   flows(remote, socket->host);
    if (reached && !remote->listening) {
        socket->state = SOCKET_REFUSED;
    } else if (reached && remote->paused_until <= world->now) {
        /* A paused program cannot finish a handshake. */
        socket->other = socket_create(remote, socket->host, SOCKET_OPEN);
        socket->other->other = socket;
        socket->state = SOCKET_OPEN;
        tell(socket->other);
    } else if (world->now >= socket->dial_deadline) {
        socket->state = SOCKET_ENDED;
    } else {
        timer_set(world, &socket->timer, MIN(socket->dial_deadline, world->now + RETRANSMISSION));
        return;
    }
    tell(socket);
}

static void on_socket_timer(void *context)
{
    struct socket *socket = context;
    if (socket->state == SOCKET_DIALLING)
        try_dial(socket);
    else
        deliver(socket);
}

struct socket *socket_dial(struct host *host, struct host *remote, uint64_t timeout)
{
    struct network *network = host->network;
    struct socket *socket = socket_create(host, remote, SOCKET_DIALLING);
    socket->dialled = true;
    socket->dial_deadline = network->world->now + timeout;
    timer_set(network->world, &socket->timer, network->world->now + 2 * travel_time(network));
    return socket;
}

void socket_send(struct socket *socket, struct bytes bytes)
{
    struct network *network = socket->host->network;
    struct socket *to = socket->other;
    world_note(network->world, bytes);
    if (to == NULL || to->ending || bytes.size == 0) return;
    buffer_append(&to->incoming, bytes.data, bytes.size);
    size_t first = 0;
    if (draw_percent(network->world, network->settings.split_percent))
        first = draw_below(network->world, bytes.size);
    if (first > 0) dispatch(to, first, 0);
    dispatch(to, bytes.size - first, 0);
}

struct bytes socket_input(const struct socket *socket)
{
    return bytes_of(socket->incoming.data, socket->arrived);
}

size_t socket_backlog(const struct socket *socket)
{
    size_t window = socket->host->network->settings.window_bytes;
    size_t size = socket->other != NULL ? socket->other->incoming.size : 0;
    return size > window ? size - window : 0;
}

void socket_consume(struct socket *socket, size_t size)
{
    if (size == 0) return;
    if (socket->other != NULL && socket_backlog(socket->other) > 0) tell(socket->other);
    buffer_consume(&socket->incoming, size);
    socket->arrived -= size;
}

static void socket_free(struct socket *socket)
{
    timer_cancel(socket->host->network->world, &socket->timer);
    VECTOR_DROP(socket->host->sockets, socket);
    buffer_free(&socket->incoming);
    free(socket->segments.items);
    free(socket);
}

void socket_close(struct socket *socket)
{
    struct socket *other = socket->other;
    if (other != NULL) {
        /* What the kernel never took is gone, and unread input turns a close into a reset. */
        if (socket_backlog(socket) > 0 || socket->arrived > 0) lose_tail(other);
        end_stream(other, 0);
        other->other = NULL;
    }
    socket_free(socket);
}

void socket_reset(struct socket *socket, uint64_t longest_delay)
{
    struct socket *ends[] = {socket, socket->other};
    struct world *world = socket->host->network->world;
    if (socket->state != SOCKET_OPEN) return;
    for (size_t i = 0; i < 2 && ends[i] != NULL; i++) {
        lose_tail(ends[i]);
        end_stream(ends[i], draw_scale(world, 1, longest_delay));
    }
}

void socket_abandon(struct socket *socket, uint64_t delay)
{
    end_stream(socket, delay);
}

void socket_stall(struct socket *socket, uint64_t length)
{
    socket->stalled_until = socket->host->network->world->now + length;
}

void host_halt(struct host *host, bool power_cut)
{
    struct world *world = host->network->world;
    host->running = false;
    host->listening = false;
    host->powered = !power_cut;
    host->paused_until = 0;
    timer_cancel(world, &host->timer);
    while (host->sockets.count > 0) {
        struct socket *socket = host->sockets.items[host->sockets.count - 1];
        if (socket->other != NULL && (power_cut || draw_percent(world, 30)))
            lose_tail(socket->other);
        socket_close(socket);
    }
}

void host_boot(struct host *host)
{
    /* A machine that lost power starts its clock again. */
    if (!host->powered) {
        host->clock.true_base = host->network->world->now;
        host->clock.local_base = draw_scale(host->network->world, SECOND, 100 * SECOND);
    }
    host->powered = true;
    host->running = true;
    host_wake(host);
}

void network_cut(struct network *network, const struct host *from, const struct host *to)
{
    network->cuts[from->index][to->index]++;
}

void network_mend(struct network *network, const struct host *from, const struct host *to)
{
    if (flows(from, to) || --network->cuts[from->index][to->index] > 0) return;
    for (size_t i = 0; i < to->sockets.count; i++) {
        struct socket *socket = to->sockets.items[i];
        if (socket->remote != from) continue;
        /* Each stream resumes at its own next retransmission. */
        uint64_t resumes = network->world->now + draw_scale(network->world, 1, RETRANSMISSION);
        socket->stalled_until = MAX(socket->stalled_until, resumes);
        expect_next(socket);
    }
}

void network_isolate(struct network *network, const struct host *host)
{
    for (size_t i = 0; i < network->hosts.count; i++) {
        network_cut(network, host, network->hosts.items[i]);
        network_cut(network, network->hosts.items[i], host);
    }
}

void network_heal(struct network *network)
{
    for (size_t i = 0; i < network->hosts.count; i++) {
        struct host *host = network->hosts.items[i];
        for (size_t j = 0; j < host->sockets.count; j++) {
            host->sockets.items[j]->stalled_until = 0;
            expect_next(host->sockets.items[j]);
        }
        for (size_t j = 0; j < network->hosts.count; j++)
            while (!flows(network->hosts.items[j], host))
                network_mend(network, network->hosts.items[j], host);
    }
}

void network_free(struct network *network)
{
    free(network->hosts.items);
}
