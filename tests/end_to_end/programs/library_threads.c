/* libpawl among a program's threads, callbacks, signals and children. */
#include "tests/end_to_end/programs/library_checks.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/wait.h>

static struct pawl_session *session;
static sem_t called;

static void a_forked_child_fails_at_once_and_the_parent_keeps_its_lock(const char *path)
{
    session = connect_with(NULL);
    struct pawl_handle *held;
    char sequencer[PAWL_MAX_SEQUENCER];
    OK(pawl_lock(session, path, NULL, &held, NULL));
    OK(pawl_get_sequencer(held, sequencer, sizeof sequencer));
    pid_t child = fork();
    if (child == 0) {
        EXPECT(PAWL_FORKED, pawl_holding(held, NULL));
        EXPECT(PAWL_FORKED, pawl_release(held, NULL, NULL));
        EXPECT(PAWL_FORKED, pawl_close(held, NULL, NULL));
        EXPECT(PAWL_FORKED, pawl_session_close(session, NULL, NULL));
        _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    OK(pawl_holding(held, NULL));
    OK(pawl_check_sequencer(session, sequencer, NULL, NULL));
    finish(session);
}

enum {
    SHORT_LEASE_MS = 2000
};

static void block_and_then_read(void *path, struct pawl_call *call)
{
    OK(pawl_call_wait(call, 0));
    OK(pawl_node_get(session, path, NULL, NULL));
    usleep(2 * SHORT_LEASE_MS * 1000);
    OK(pawl_node_get(session, path, NULL, NULL));
    sem_post(&called);
}

static void a_callback_may_call_the_library_and_block_for_two_leases(const char *path)
{
    session = connect_with(PAWL_SESSION_OPTIONS(.lease_ms = SHORT_LEASE_MS));
    struct pawl_handle *held;
    EXPECT(PAWL_PENDING,
           pawl_lock(session, path,
                     PAWL_OPTIONS(.on_done = block_and_then_read, .context = (void *)path), &held,
                     NULL));
    sem_wait(&called);
    OK(pawl_holding(held, NULL));
    finish(session);
}

static atomic_bool must_stall;

/* Replaces the C library's, to stop the callbacks' thread when it has just been woken to read. */
int epoll_wait(int set, struct epoll_event *events, int room, int timeout_ms)
{
    int count = epoll_pwait(set, events, room, timeout_ms, NULL);
    if (timeout_ms != 0 && atomic_exchange(&must_stall, false)) {
        usleep(2 * SHORT_LEASE_MS * 1000);
        sem_post(&called);
    }
    return count;
}

static void forbid_jeopardy(void *context, const struct pawl_event *event)
{
    (void)context;
    REQUIRE(event->type != PAWL_EVENT_JEOPARDY);
}

static void a_reader_that_stalls_for_two_leases_costs_no_lock(const char *path)
{
    session =
        connect_with(PAWL_SESSION_OPTIONS(.lease_ms = SHORT_LEASE_MS, .on_event = forbid_jeopardy));
    struct pawl_handle *held;
    OK(pawl_lock(session, path, NULL, &held, NULL));
    must_stall = true;
    sem_wait(&called);
    OK(pawl_holding(held, NULL));
    finish(session);
}

static void skip_exit_handlers(void)
{
    _exit(0);
}

static void fork_and_return(void *child, struct pawl_call *call)
{
    (void)call;
    pid_t forked = fork();
    if (forked == 0) {
        atexit(skip_exit_handlers);
        return;
    }
    *(pid_t *)child = forked;
    sem_post(&called);
}

static void a_child_that_returns_from_a_callback_reads_none_of_its_parents_answers(const char *path)
{
    session = connect_with(NULL);
    pid_t child = 0;
    EXPECT(PAWL_PENDING,
           pawl_node_stat(session, path,
                          PAWL_OPTIONS(.on_done = fork_and_return, .context = &child), NULL));
    sem_wait(&called);
    /* It has no other thread, so it ends. */
    REQUIRE(waitpid(child, NULL, 0) == child);
    OK(pawl_node_create(session, path, "x", 1, NULL, NULL));
    finish(session);
}

static void close_everything(void *context, struct pawl_call *call)
{
    (void)context;
    (void)call;
    finish(session);
    sem_post(&called);
}

static void a_callback_may_close_its_own_client(const char *path)
{
    session = connect_with(NULL);
    EXPECT(PAWL_PENDING,
           pawl_node_stat(session, path, PAWL_OPTIONS(.on_done = close_everything), NULL));
    sem_wait(&called);
}

static void post(void *context, const struct pawl_event *event)
{
    (void)context;
    REQUIRE(event->type == PAWL_EVENT_QUEUED);
    sem_post(&called);
}

static void *wait_for_lock(void *handle)
{
    EXPECT(PAWL_POISONED, pawl_acquire(handle, NULL, NULL));
    return NULL;
}

static void poison_stops_another_threads_wait(const char *path)
{
    session = connect_with(NULL);
    struct pawl_handle *held, *waiting, *next;
    OK(pawl_lock(session, path, NULL, &held, NULL));
    OK(pawl_open(session, path,
                 PAWL_OPTIONS(.flags = PAWL_WRITE, .events = PAWL_EVENT_QUEUED, .on_event = post),
                 &waiting, NULL));
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, wait_for_lock, waiting) == 0);
    sem_wait(&called);
    pawl_poison(waiting);
    pthread_join(thread, NULL);
    EXPECT(PAWL_POISONED, pawl_get_stat(waiting, NULL, NULL));
    OK(pawl_close(held, NULL, NULL));
    OK(pawl_lock(session, path, PAWL_OPTIONS(.flags = PAWL_TRY), &next, NULL));
    OK(pawl_close(waiting, NULL, NULL));
    finish(session);
}

static void poisoning_a_session_ends_every_wait_and_keeps_its_locks(const char *path)
{
    session = connect_with(NULL);
    struct pawl_session *other = connect_with(NULL);
    struct pawl_handle *held, *waiting, *next;
    struct pawl_watch *watch;
    struct pawl_call *change;
    OK(pawl_lock(session, path, NULL, &held, NULL));
    OK(pawl_open(session, path,
                 PAWL_OPTIONS(.flags = PAWL_WRITE, .events = PAWL_EVENT_QUEUED, .on_event = post),
                 &waiting, NULL));
    OK(pawl_watch_open(session, path, NULL, &watch, NULL));
    EXPECT(PAWL_PENDING, pawl_watch_next(watch, PAWL_OPTIONS(.pipelined = 1), &change));
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, wait_for_lock, waiting) == 0);
    sem_wait(&called);
    pawl_session_poison(session);
    pthread_join(thread, NULL);
    collect(PAWL_POISONED, change);
    EXPECT(PAWL_POISONED, pawl_node_stat(session, path, NULL, NULL));
    OK(pawl_holding(held, NULL));
    EXPECT(PAWL_LOCK_HELD, pawl_lock(other, path, PAWL_OPTIONS(.flags = PAWL_TRY), &next, NULL));
    OK(pawl_close(held, NULL, NULL));
    OK(pawl_lock(other, path, PAWL_OPTIONS(.flags = PAWL_TRY), &next, NULL));
    finish(other);
    finish(session);
}

enum {
    THREADS = 8,
    TURNS = 25
};

static void *add_under_lock(void *path)
{
    for (int i = 0; i < TURNS; i++) {
        struct pawl_handle *held;
        struct pawl_call *call;
        int count;
        OK(pawl_lock(session, path, NULL, &held, NULL));
        OK(pawl_get_contents(held, NULL, &call));
        memcpy(&count, pawl_call_result(call)->contents, sizeof count);
        pawl_call_free(call);
        count++;
        EXPECT(PAWL_PENDING,
               pawl_set_contents(held, &count, sizeof count, PAWL_OPTIONS(.pipelined = 1), NULL));
        OK(pawl_close(held, NULL, NULL));
    }
    return NULL;
}

static void threads_that_share_a_session_exclude_each_other(const char *path)
{
    session = connect_with(NULL);
    OK(pawl_node_create(session, path, &(int){0}, sizeof(int), NULL, NULL));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, add_under_lock, (void *)path) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    struct pawl_call *call;
    OK(pawl_node_get(session, path, NULL, &call));
    finish(session);
    REQUIRE(memcmp(pawl_call_result(call)->contents, &(int){THREADS * TURNS}, sizeof(int)) == 0);
    pawl_call_free(call);
}

static void note_thread(void *thread, struct pawl_call *call)
{
    (void)call;
    *(pid_t *)thread = gettid();
    sem_post(&called);
}

static void callbacks_can_run_in_the_programs_own_loop(const char *path)
{
    struct pawl_client *client;
    OK(pawl_client_open(PAWL_CLIENT_OPTIONS(.manual_dispatch = 1), &client));
    OK(pawl_session_open(client, NULL, NULL, &session, NULL));
    pid_t thread = 0;
    EXPECT(PAWL_PENDING,
           pawl_node_stat(session, path, PAWL_OPTIONS(.on_done = note_thread, .context = &thread),
                          NULL));
    struct pollfd ready = {.fd = pawl_client_descriptor(client), .events = POLLIN};
    REQUIRE(poll(&ready, 1, -1) == 1 && thread == 0);
    OK(pawl_client_dispatch(client, 0));
    REQUIRE(thread == gettid() && poll(&ready, 1, 0) == 0);
    EXPECT(PAWL_TIMED_OUT, pawl_client_dispatch(client, 0));
    pawl_client_close(client);
}

/* A library thread that took this signal would end the process. */
static void the_librarys_threads_take_no_signal(const char *path)
{
    session = connect_with(NULL);
    pid_t thread = 0;
    pawl_node_stat(session, path, PAWL_OPTIONS(.on_done = note_thread, .context = &thread), NULL);
    sem_wait(&called);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGUSR1);
    OK(pawl_node_stat(session, "/", NULL, NULL));
    REQUIRE(sigwaitinfo(&signals, NULL) == SIGUSR1);
    finish(session);
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        CHECK(a_forked_child_fails_at_once_and_the_parent_keeps_its_lock),
        CHECK(a_callback_may_call_the_library_and_block_for_two_leases),
        CHECK(a_reader_that_stalls_for_two_leases_costs_no_lock),
        CHECK(a_child_that_returns_from_a_callback_reads_none_of_its_parents_answers),
        CHECK(a_callback_may_close_its_own_client),
        CHECK(poison_stops_another_threads_wait),
        CHECK(poisoning_a_session_ends_every_wait_and_keeps_its_locks),
        CHECK(threads_that_share_a_session_exclude_each_other),
        CHECK(callbacks_can_run_in_the_programs_own_loop),
        CHECK(the_librarys_threads_take_no_signal),
        {0},
    };
    sem_init(&called, 0, 0);
    return run_check(checks, argc, argv);
}
