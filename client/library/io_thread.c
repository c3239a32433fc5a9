#include "client/library/io_thread.h"

#include "client/library/message.h"
#include "client/library/reserve.h"
#include "common/base/descriptor.h"
#include "common/base/thread.h"
#include "common/net/crypto.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The new thread opens the credentials itself, so that OpenSSL's error queue on the caller's thread
 * stays as the program left it. This lasts until `done` is posted. */
struct io_startup {
    struct io_thread *io;
    struct client_driver *driver;
    const struct client_config *config;
    struct client_effects effects;
    char *problem; /* With the certificate files. */
    int error;
    sem_t done;
};

static void wake(void *context)
{
    struct io_thread *io = context;
    if (!pthread_equal(pthread_self(), io->thread)) eventfd_write(io->wake.fd, 1);
}

static const char *refuse_input(void *context)
{
    (void)context;
    return reserve_is_critical() ? OUT_OF_MEMORY_MESSAGE : NULL;
}

static void on_wake(struct ev_loop *events, ev_io *watcher, int revents)
{
    (void)revents;
    const struct io_thread *io = ev_userdata(events);
    eventfd_t count;
    eventfd_read(watcher->fd, &count);
    if (io->stopping) ev_break(events, EVBREAK_ALL);
}

static void before_poll(struct ev_loop *events)
{
    library_unlock(((struct io_thread *)ev_userdata(events))->mutex);
}

static void after_poll(struct ev_loop *events)
{
    library_lock(((struct io_thread *)ev_userdata(events))->mutex);
}

static void *run(void *argument)
{
    struct io_startup *startup = argument;
    struct io_thread *io = startup->io;
    struct client_driver *driver = startup->driver;
    pthread_setname_np(pthread_self(), "pawl-io");
    struct client_loop_hooks hooks = {io, wake, refuse_input};
    struct client_loop *loop =
        client_loop_open(io->events, startup->config, &hooks, &startup->problem);
    startup->error =
        loop != NULL ? client_driver_start(driver, loop, startup->config, startup->effects) : errno;
    sem_post(&startup->done);

    if (loop != NULL) {
        library_lock(io->mutex);
        ev_run(io->events, 0);
        client_driver_stop(driver);
        client_loop_close(loop);
        library_unlock(io->mutex);
    }
    crypto_end_thread();
    return NULL;
}

/* Returns 0 or an errno value. libev aborts when a system call fails, so this avoids each that can:
 * an ev_async would open a descriptor, epoll needs a new one after the program forks, and poll
 * fails under a low limit on open files. libev's select takes descriptors of any number. */
static int create_events(struct io_thread *io)
{
    int descriptor = descriptor_avoid_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (descriptor < 0) return errno;
    io->events = ev_loop_new(EVBACKEND_SELECT | EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    if (io->events == NULL) {
        close(descriptor);
        return ENOSYS;
    }
    ev_set_userdata(io->events, io);
    ev_set_loop_release_cb(io->events, before_poll, after_poll);
    ev_io_init(&io->wake, on_wake, descriptor, EV_READ);
    ev_io_start(io->events, &io->wake);
    return 0;
}

/* Returns 0 or an errno value. The mutex keeps the loop from running before `thread` is set. */
static int start_thread(struct io_thread *io, struct io_startup *startup)
{
    sem_init(&startup->done, 0, 0);
    library_lock(io->mutex);
    int error = thread_start(&io->thread, run, startup);
    io->started = error == 0;
    library_unlock(io->mutex);
    if (error == 0) TEMP_FAILURE_RETRY(sem_wait(&startup->done));
    sem_destroy(&startup->done);
    return error != 0 ? error : startup->error;
}

enum pawl_status io_thread_start(struct io_thread *io, struct library_mutex *mutex,
                                 struct client_driver *driver, const struct client_config *config,
                                 struct client_effects effects)
{
    io->mutex = mutex;
    struct io_startup startup = {io, driver, config, effects};
    int error = create_events(io);
    if (error == 0) error = start_thread(io, &startup);
    if (startup.problem == NULL) return error == 0 ? PAWL_OK : library_fail_to_start(error);
    enum pawl_status status = library_fail_to_read(startup.problem, error);
    free(startup.problem);
    return status;
}

void io_thread_stop(struct io_thread *io)
{
    if (io->started) {
        library_lock(io->mutex);
        io->stopping = true;
        eventfd_write(io->wake.fd, 1);
        library_unlock(io->mutex);
        pthread_join(io->thread, NULL);
    }
    if (io->events == NULL) return;
    ev_loop_destroy(io->events);
    close(io->wake.fd);
}
