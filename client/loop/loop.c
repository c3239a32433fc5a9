#include "client/loop/loop.h"

#include "client/loop/connections.h"
#include "common/base/clock.h"
#include "common/base/descriptor.h"
#include "common/net/tls.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define LINGER_US 200
#define FAR_OFF_MS 300

struct client_loop {
    struct ev_loop *events;
    struct client_loop_hooks hooks;
    struct tls *tls;
    struct loop_connections connections;
    struct deadlines deadlines;      /* Of the drivers. */
    TAILQ_HEAD(, client_driver) due; /* The drivers to flush before the next poll. */
    ev_prepare turn_end;
    /* A timerfd, because unlike an ev_timer it counts through a suspend, as leases do, and another
     * thread can set it without waking the loop. */
    ev_io alarm;
    uint64_t alarm_us; /* CLIENT_NEVER while it is not set. */
};

static void set_alarm(struct client_loop *loop, uint64_t alarm_us)
{
    loop->alarm_us = alarm_us;
    if (alarm_us == 0) alarm_us = 1; /* Zero would disarm it. */
    struct itimerspec when = {0};
    if (alarm_us != CLIENT_NEVER)
        when.it_value =
            (struct timespec){(time_t)(alarm_us / 1000000), (long)(alarm_us % 1000000) * 1000};
    timerfd_settime(loop->alarm.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/* Makes the alarm ring no later than the next deadline. */
static void aim_alarm(struct client_loop *loop, bool may_postpone)
{
    uint64_t next_ms = deadlines_next_ms(&loop->deadlines);
    uint64_t next_us = next_ms != CLIENT_NEVER ? next_ms * 1000 : CLIENT_NEVER;
    if (next_us < loop->alarm_us || (may_postpone && next_us != loop->alarm_us))
        set_alarm(loop, next_us);
}

void client_driver_flush_after_turn(struct client_driver *driver)
{
    if (!driver->is_due) TAILQ_INSERT_TAIL(&driver->loop->due, driver, due);
    driver->is_due = true;
}

static void clear_due(struct client_driver *driver)
{
    if (driver->is_due) TAILQ_REMOVE(&driver->loop->due, driver, due);
    driver->is_due = false;
}

static void flush(struct client_driver *driver)
{
    struct client_loop *loop = driver->loop;
    clear_due(driver);
    uint64_t now_ms = clock_now_ms();
    client_flush(driver->core, now_ms);
    deadlines_set(&loop->deadlines, &driver->deadline, client_deadline_ms(driver->core));
    /* An alarm that is too early is usually left to ring, which costs less than a system call at
     * every flush. It is postponed if it was set for the calls that have just left, or is so far
     * off that the client was idle; but never while another driver is waiting for it. */
    bool lingered = atomic_exchange_explicit(&driver->lingering, false, memory_order_relaxed);
    bool is_far_off = loop->alarm_us > (now_ms + FAR_OFF_MS) * 1000;
    aim_alarm(loop, (lingered || is_far_off) && TAILQ_EMPTY(&loop->due));
}

void client_driver_flush(struct client_driver *driver)
{
    if (driver->core != NULL && (driver->is_due || client_needs_flush(driver->core))) flush(driver);
}

void client_driver_flush_soon(struct client_driver *driver, bool more_follow)
{
    if (driver->core == NULL || !client_needs_flush(driver->core)) return;
    if (atomic_load_explicit(&driver->lingering, memory_order_relaxed)) return;
    /* This is Nagle's rule. It also saves setting the alarm twice. */
    if (client_is_idle(driver->core) && !more_follow) {
        flush(driver);
        return;
    }
    atomic_store_explicit(&driver->lingering, true, memory_order_relaxed);
    client_driver_flush_after_turn(driver);
    uint64_t alarm_us = clock_now_us() + LINGER_US;
    if (alarm_us < driver->loop->alarm_us) set_alarm(driver->loop, alarm_us);
}

static void on_alarm(struct ev_loop *events, ev_io *watcher, int revents)
{
    (void)events;
    (void)revents;
    struct client_loop *loop = CONTAINER_OF(watcher, struct client_loop, alarm);
    uint64_t rings;
    if (read(watcher->fd, &rings, sizeof rings) > 0) loop->alarm_us = CLIENT_NEVER;
    uint64_t now_ms = clock_now_ms();
    struct deadline *deadline;
    while ((deadline = deadlines_take_due(&loop->deadlines, now_ms)) != NULL)
        client_driver_flush_after_turn(CONTAINER_OF(deadline, struct client_driver, deadline));
}

/* Runs before each poll, so a core sees all the input of the last poll before it acts on the time.
 * Otherwise a slow turn could pass for the master's silence. */
static void on_turn_end(struct ev_loop *events, ev_prepare *watcher, int revents)
{
    (void)events;
    (void)revents;
    struct client_loop *loop = CONTAINER_OF(watcher, struct client_loop, turn_end);
    for (;;) {
        connections_dial_and_close(&loop->connections);
        if (TAILQ_EMPTY(&loop->due)) break;
        flush(TAILQ_FIRST(&loop->due));
    }
    aim_alarm(loop, false);
    if (loop->hooks.flushed != NULL) loop->hooks.flushed(loop->hooks.context);
}

static void on_core_changed(void *driver)
{
    client_driver_flush_after_turn(driver);
}

struct client_loop *client_loop_open(struct ev_loop *events, const struct client_config *config,
                                     const struct client_loop_hooks *hooks, char **problem)
{
    errno = 0;
    struct tls_options files = client_config_tls(config);
    struct tls *tls = tls_open(&files, problem);
    if (tls == NULL) return NULL;
    int alarm =
        descriptor_avoid_standard(timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK));
    if (alarm < 0) {
        int error = errno;
        tls_close(tls);
        errno = error;
        return NULL;
    }
    struct client_loop *loop = memory_allocate(sizeof *loop);
    *loop = (struct client_loop){
        .events = events, .hooks = *hooks, .tls = tls, .alarm_us = CLIENT_NEVER};
    connections_init(&loop->connections, events, tls,
                     (struct connections_callbacks){hooks->context, hooks->wake,
                                                    hooks->refuse_input, on_core_changed});
    TAILQ_INIT(&loop->due);
    ev_io_init(&loop->alarm, on_alarm, alarm, EV_READ);
    ev_io_start(events, &loop->alarm);
    ev_prepare_init(&loop->turn_end, on_turn_end);
    /* After the owner's own prepare watchers, which may still make calls. */
    ev_set_priority(&loop->turn_end, EV_MINPRI);
    ev_prepare_start(events, &loop->turn_end);
    return loop;
}

void client_loop_close(struct client_loop *loop)
{
    connections_finish(&loop->connections);
    tls_close(loop->tls);
    ev_prepare_stop(loop->events, &loop->turn_end);
    ev_io_stop(loop->events, &loop->alarm);
    close(loop->alarm.fd);
    free(loop);
}

struct ev_loop *client_loop_events(const struct client_loop *loop)
{
    return loop->events;
}

void client_loop_share_input(struct client_loop *loop, int epoll)
{
    connections_share_input(&loop->connections, epoll);
}

void client_loop_read(struct client_loop *loop, int descriptor)
{
    connections_read(&loop->connections, descriptor);
}

static void *on_dial(void *context, struct client_link *link, const char *address)
{
    struct client_driver *driver = context;
    return connections_add(&driver->loop->connections, driver->core, link, address, driver);
}

int client_driver_start(struct client_driver *driver, struct client_loop *loop,
                        const struct client_config *config, struct client_effects effects)
{
    *driver = (struct client_driver){.loop = loop};
    effects.context = driver;
    effects.dial = on_dial;
    effects.send = connections_on_send;
    effects.close = connections_on_close;
    effects.may_dial = connections_on_may_dial;
    char host[PAWL_MAX_LABEL] = "";
    if (gethostname(host, sizeof host - 1) != 0 || !text_is_utf8(text_of(host))) host[0] = '\0';
    struct client_settings settings = {
        .effects = effects,
        .lineage = config->lineage,
        .addresses = (const char *const *)config->replicas.items,
        .address_count = config->replicas.count,
        .host = text_of(host),
        .pid = (uint32_t)getpid(),
    };
    if (TEMP_FAILURE_RETRY(getrandom(settings.seed, sizeof settings.seed, 0)) < 0) return errno;
    driver->core = client_create(&settings);
    return 0;
}

void client_driver_stop(struct client_driver *driver)
{
    client_destroy(driver->core);
    driver->core = NULL;
    clear_due(driver);
    deadlines_cancel(&driver->loop->deadlines, &driver->deadline);
}
