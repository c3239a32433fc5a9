/* The I/O thread, which keeps the leases: its loop and the core's alarm. Nothing that can block
 * runs on it once it has started, or under the client's mutex. */
#include "client/library/shell.h"
#include "common/base/clock.h"
#include "common/base/descriptor.h"
#include "common/base/thread.h"
#include "common/net/crypto.h"
#include "common/net/tls.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Pipelined calls wait this long for company, unless their thread blocks or ends its callbacks. */
#define LINGER_US 200
#define FAR_OFF_MS 300

/* The thread opens the credentials itself, so that OpenSSL's error queue on the caller's thread
 * stays as the program left it. */
struct startup {
    struct pawl_client *client;
    struct tls_options files;
    char *problem;
    int error;
    sem_t done;
};

void shell_io_wake(struct pawl_client *client)
{
    if (!pthread_equal(pthread_self(), client->io.thread)) eventfd_write(client->io.wake.fd, 1);
}

static void set_alarm(struct pawl_client *client, uint64_t alarm_us)
{
    client->io.alarm_us = alarm_us;
    struct itimerspec when = {0};
    if (alarm_us != CLIENT_NEVER)
        when.it_value =
            (struct timespec){(time_t)(alarm_us / 1000000), (long)(alarm_us % 1000000) * 1000};
    timerfd_settime(client->io.alarm.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/* An alarm that is too early is left to ring, which costs less than moving it at every turn. One
 * that is far off was an idle client's, and moving that costs less than waking the thread. */
static void flush(struct pawl_client *client)
{
    uint64_t now_ms = clock_now_ms();
    client_flush(client->core, now_ms);
    uint64_t deadline_ms = client_deadline_ms(client->core);
    uint64_t alarm_us = deadline_ms != CLIENT_NEVER ? deadline_ms * 1000 : CLIENT_NEVER;
    bool lingered = atomic_exchange_explicit(&client->io.lingering, false, memory_order_relaxed);
    bool is_far_off = client->io.alarm_us > (now_ms + FAR_OFF_MS) * 1000;
    if (lingered || alarm_us < client->io.alarm_us ||
        (is_far_off && alarm_us != client->io.alarm_us))
        set_alarm(client, alarm_us);
}

void shell_flush(struct pawl_client *client)
{
    if (client->core != NULL && client_needs_flush(client->core)) flush(client);
}

void shell_flush_soon(struct pawl_client *client)
{
    if (client->core == NULL || !client_needs_flush(client->core)) return;
    if (atomic_load_explicit(&client->io.lingering, memory_order_relaxed)) return;
    /* As with Nagle's rule, a lone call leaves at once; that also saves setting the alarm twice. */
    if (client_is_idle(client->core) &&
        !atomic_load_explicit(&client->dispatch.more_follow, memory_order_relaxed)) {
        flush(client);
        return;
    }
    atomic_store_explicit(&client->io.lingering, true, memory_order_relaxed);
    uint64_t alarm_us = clock_now_us() + LINGER_US;
    if (alarm_us < client->io.alarm_us) set_alarm(client, alarm_us);
}

static void on_alarm(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct pawl_client *client = ev_userdata(loop);
    uint64_t rings;
    if (read(watcher->fd, &rings, sizeof rings) > 0) client->io.alarm_us = CLIENT_NEVER;
}

static void on_wake(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    const struct pawl_client *client = ev_userdata(loop);
    eventfd_t count;
    eventfd_read(watcher->fd, &count);
    if (client->io.stopping) ev_break(loop, EVBREAK_ALL);
}

/* Runs before each poll, so after all the input that the last one brought. */
static void on_turn(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)watcher;
    (void)events;
    struct pawl_client *client = ev_userdata(loop);
    do {
        shell_run_errands(client);
        flush(client);
    } while (!STAILQ_EMPTY(&client->io.errands));
}

static void before_poll(struct ev_loop *loop)
{
    shell_unlock(ev_userdata(loop));
}

static void after_poll(struct ev_loop *loop)
{
    shell_lock(ev_userdata(loop));
}

static void *run(void *argument)
{
    struct startup *startup = argument;
    struct pawl_client *client = startup->client;
    pthread_setname_np(pthread_self(), "pawl-io");
    errno = 0;
    client->io.tls = tls_open(&startup->files, &startup->problem);
    startup->error = errno;
    sem_post(&startup->done);

    shell_lock(client);
    ev_run(client->io.loop, 0);
    client_destroy(client->core);
    client->core = NULL;
    shell_free_connections(client);
    tls_close(client->io.tls);
    shell_unlock(client);
    crypto_end_thread();
    return NULL;
}

/* Returns 0 or an errno value, as do the next two. */
static int create_core(struct pawl_client *client, const struct client_config *config)
{
    char host[PAWL_MAX_LABEL] = "";
    if (gethostname(host, sizeof host - 1) != 0 || !text_is_utf8(text_of(host))) host[0] = '\0';
    struct client_settings settings = {
        .effects = {client, shell_on_dial, shell_on_send, shell_on_close, shell_on_complete,
                    shell_on_overdue, shell_on_event, shell_on_events_ready, shell_on_may_dial},
        .lineage = config->lineage,
        .addresses = (const char *const *)config->replicas.items,
        .address_count = config->replicas.count,
        .host = text_of(host),
        .pid = (uint32_t)getpid(),
    };
    if (TEMP_FAILURE_RETRY(getrandom(settings.seed, sizeof settings.seed, 0)) < 0) return errno;
    client->core = client_create(&settings);
    return 0;
}

/* libev aborts when a system call fails, so it is left none that can. An ev_async would open a
 * descriptor, epoll needs a new one after the program forks, and poll fails under a low limit on
 * open files. libev's select takes descriptors of any number. */
static int create_loop(struct pawl_client *client)
{
    int alarm =
        descriptor_avoid_standard(timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK));
    if (alarm < 0) return errno;
    int wake = descriptor_avoid_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    struct ev_loop *loop =
        wake >= 0 ? ev_loop_new(EVBACKEND_SELECT | EVFLAG_NOENV | EVFLAG_NOSIGMASK) : NULL;
    if (loop == NULL) {
        int error = wake < 0 ? errno : ENOSYS;
        close(alarm);
        if (wake >= 0) close(wake);
        return error;
    }
    client->io.loop = loop;
    client->io.alarm_us = CLIENT_NEVER;
    ev_set_userdata(loop, client);
    ev_set_loop_release_cb(loop, before_poll, after_poll);
    ev_io_init(&client->io.alarm, on_alarm, alarm, EV_READ);
    ev_io_start(loop, &client->io.alarm);
    ev_io_init(&client->io.wake, on_wake, wake, EV_READ);
    ev_io_start(loop, &client->io.wake);
    ev_prepare_init(&client->io.turn, on_turn);
    ev_prepare_start(loop, &client->io.turn);
    return 0;
}

static int start_thread(struct startup *startup)
{
    struct pawl_client *client = startup->client;
    sem_init(&startup->done, 0, 0);
    shell_lock(client);
    int error = thread_start(&client->io.thread, run, startup);
    client->io.started = error == 0;
    shell_unlock(client);
    if (error == 0) TEMP_FAILURE_RETRY(sem_wait(&startup->done));
    sem_destroy(&startup->done);
    return error;
}

enum pawl_status shell_io_start(struct pawl_client *client, const struct client_config *config)
{
    STAILQ_INIT(&client->io.errands);
    STAILQ_INIT(&client->io.awaiting_reload);
    struct startup startup = {client, {config->ca, config->certificate, config->key, false}};
    int error = create_core(client, config);
    if (error == 0) error = create_loop(client);
    if (error == 0) error = start_thread(&startup);
    if (error != 0) return shell_fail_to_start(error);
    if (startup.problem == NULL) return PAWL_OK;
    enum pawl_status status = shell_fail_to_read(startup.problem, startup.error);
    free(startup.problem);
    return status;
}

void shell_io_stop(struct pawl_client *client)
{
    if (client->io.started) {
        shell_lock(client);
        client->io.stopping = true;
        shell_io_wake(client);
        shell_unlock(client);
        pthread_join(client->io.thread, NULL);
    } else {
        client_destroy(client->core);
        client->core = NULL;
    }
    if (client->io.loop == NULL) return;
    ev_loop_destroy(client->io.loop);
    close(client->io.alarm.fd);
    close(client->io.wake.fd);
}
