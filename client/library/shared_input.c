#include "client/library/shared_input.h"

#include "common/base/descriptor.h"

#include <sys/eventfd.h>
#include <unistd.h>

static bool watch(int set, int operation, int descriptor, uint32_t events)
{
    return epoll_ctl(set, operation, descriptor,
                     &(struct epoll_event){events, {.fd = descriptor}}) == 0;
}

static void collect(const struct shared_input *input, struct ready_input *ready, int timeout_ms)
{
    ready->count = epoll_wait(input->sockets, ready->events, COUNT_OF(ready->events), timeout_ms);
}

/* Returns whether the bell had rung. */
static bool read_sockets(const struct shared_input *input, const struct ready_input *ready)
{
    bool has_rung = false;
    for (int i = 0; i < ready->count; i++) {
        if (ready->events[i].data.fd == input->bell)
            has_rung = true;
        else
            client_loop_read(input->driver->loop, ready->events[i].data.fd);
    }
    return has_rung;
}

static void on_polled(struct ev_loop *events, ev_check *watcher, int revents)
{
    (void)events;
    (void)revents;
    const struct shared_input *input = CONTAINER_OF(watcher, struct shared_input, after_poll);
    struct ready_input ready;
    collect(input, &ready, 0);
    /* The ring was meant for the other thread. */
    if (read_sockets(input, &ready) && input->is_taken) shared_input_ring(input);
}

/* The gate has only to end the poll. */
static void on_gate(struct ev_loop *events, ev_io *watcher, int revents)
{
    (void)events;
    (void)watcher;
    (void)revents;
}

static void close_descriptors(const struct shared_input *input)
{
    if (input->gate.fd >= 0) close(input->gate.fd);
    if (input->sockets >= 0) close(input->sockets);
    if (input->bell >= 0) close(input->bell);
}

void shared_input_start(struct shared_input *input, struct client_driver *driver)
{
    int gate = descriptor_avoid_standard(epoll_create1(EPOLL_CLOEXEC));
    ev_io_init(&input->gate, on_gate, gate, EV_READ);
    input->sockets = descriptor_avoid_standard(epoll_create1(EPOLL_CLOEXEC));
    input->bell = descriptor_avoid_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!watch(gate, EPOLL_CTL_ADD, input->sockets, EPOLLIN) ||
        !watch(input->sockets, EPOLL_CTL_ADD, input->bell, EPOLLIN | EPOLLET)) {
        close_descriptors(input);
        return;
    }
    input->driver = driver;
    struct ev_loop *events = client_loop_events(driver->loop);
    ev_io_start(events, &input->gate);
    ev_check_init(&input->after_poll, on_polled);
    ev_check_start(events, &input->after_poll);
    client_loop_share_input(driver->loop, input->sockets);
}

void shared_input_finish(struct shared_input *input)
{
    if (shared_input_has_started(input)) close_descriptors(input);
}

void shared_input_set_taken(struct shared_input *input, bool is_taken)
{
    if (!shared_input_has_started(input) || input->is_taken == is_taken) return;
    input->is_taken = is_taken;
    /* Unlike an addition, a change allocates nothing, and so cannot fail. */
    watch(input->gate.fd, EPOLL_CTL_MOD, input->sockets, is_taken ? 0 : EPOLLIN);
}

void shared_input_wait(const struct shared_input *input, struct ready_input *ready)
{
    collect(input, ready, -1);
}

void shared_input_read(const struct shared_input *input, const struct ready_input *ready)
{
    if (input->driver->core == NULL) return;
    read_sockets(input, ready);
    client_driver_flush(input->driver);
}

void shared_input_ring(const struct shared_input *input)
{
    eventfd_write(input->bell, 1);
}
