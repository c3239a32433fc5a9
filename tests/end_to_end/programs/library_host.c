/* libpawl in a program that exits, forks, or runs out of descriptors or memory. */
#include "tests/end_to_end/programs/library_checks.h"

#include <fcntl.h>
#include <openssl/ssl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    ROUNDS = 60,
    ROUND_US = 50, /* Each round acts this much later in the course of a dial. */
    HUNG_AFTER_S = 50,
    LEASE_MS = 3000,
    MIB = 1024 * 1024,
};

static struct pawl_session *session;

static void require_success(pid_t child)
{
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static struct pawl_client *begin_to_dial(int round)
{
    struct pawl_client *client;
    OK(pawl_client_open(NULL, &client));
    pawl_session_open(client, PAWL_SESSION_OPTIONS(.lease_ms = LEASE_MS),
                      PAWL_OPTIONS(.pipelined = 1), &session, NULL);
    usleep((useconds_t)(round * ROUND_US));
    return client;
}

static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    REQUIRE(getrlimit(resource, &limit) == 0);
    REQUIRE(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}) == 0);
    return limit.rlim_cur;
}

static void a_program_that_used_openssl_first_may_exit_during_a_dial(const char *path)
{
    (void)path;
    for (int round = 0; round < ROUNDS; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(HUNG_AFTER_S);
            SSL_CTX_free(SSL_CTX_new(TLS_client_method()));
            begin_to_dial(round);
            exit(0);
        }
        require_success(child);
    }
}

static void close_the_session(void)
{
    finish(session);
}

static void an_exit_handler_can_release_a_lock(const char *path)
{
    struct pawl_handle *held;
    pid_t child = fork();
    if (child == 0) {
        atexit(close_the_session);
        session = connect_with(NULL);
        OK(pawl_lock(session, path, NULL, &held, NULL));
        exit(0);
    }
    require_success(child);
    session = connect_with(NULL);
    OK(pawl_lock(session, path, PAWL_OPTIONS(.flags = PAWL_TRY), &held, NULL));
    finish(session);
}

static void a_child_forked_during_a_dial_can_connect(const char *path)
{
    (void)path;
    for (int round = 0; round < ROUNDS; round++) {
        struct pawl_client *client = begin_to_dial(round);
        pid_t child = fork();
        if (child == 0) {
            alarm(HUNG_AFTER_S);
            finish(connect_with(NULL));
            _exit(0);
        }
        require_success(child);
        pawl_client_close(client);
    }
}

static void a_lack_of_descriptors_is_named(const char *path)
{
    (void)path;
    enum pawl_status status = PAWL_SYSTEM_ERROR;
    for (rlim_t limit = 3; status != PAWL_OK; limit++) {
        REQUIRE(limit < 64);
        rlim_t before = set_limit(RLIMIT_NOFILE, limit);
        status = pawl_connect(PAWL_CLIENT_OPTIONS(.timeout_ms = 100 * limit), NULL, &session);
        set_limit(RLIMIT_NOFILE, before);
        REQUIRE(status != PAWL_BAD_CONFIG && status != PAWL_BAD_CERTIFICATE);
        if (limit == 3) REQUIRE(strstr(pawl_message(), "open files") != NULL);
    }
    finish(session);
}

static void post(void *called, struct pawl_call *call)
{
    OK(pawl_call_wait(call, 0));
    sem_post(called);
}

static void callbacks_run_with_no_descriptor_to_spare(const char *path)
{
    session = connect_with(NULL);
    sem_t called;
    sem_init(&called, 0, 0);
    const struct pawl_options *options = PAWL_OPTIONS(.on_done = post, .context = &called);
    rlim_t before = set_limit(RLIMIT_NOFILE, 3);
    EXPECT(PAWL_PENDING, pawl_node_create(session, path, "x", 1, options, NULL));
    sem_wait(&called);
    EXPECT(PAWL_PENDING, pawl_node_get(session, path, options, NULL));
    sem_wait(&called);
    set_limit(RLIMIT_NOFILE, before);
    finish(session);
}

static void descriptors_may_have_high_numbers(const char *path)
{
    set_limit(RLIMIT_NOFILE, 2048);
    while (dup(STDIN_FILENO) < 1500) continue;
    session = connect_with(NULL);
    OK(pawl_node_create(session, path, "x", 1, NULL, NULL));
    finish(session);
}

static void a_closed_standard_descriptor_stays_the_programs(const char *path)
{
    close(STDIN_FILENO);
    session = connect_with(NULL);
    int null = open("/dev/null", O_RDONLY);
    REQUIRE(dup2(null, STDIN_FILENO) == STDIN_FILENO);
    OK(pawl_node_create(session, path, "x", 1, NULL, NULL));
    finish(session);
}

/* Returns a list, each block of which starts with the address of the next. */
static void **fill_the_heap(void)
{
    extern void *heap_malloc(size_t size) __asm__("__real_malloc");
    void **blocks = NULL;
    for (size_t size = MIB; size >= sizeof *blocks; size /= 2) {
        for (void **block; (block = heap_malloc(size)) != NULL; blocks = block) *block = blocks;
    }
    return blocks;
}

static void with_no_memory_calls_fail_and_the_lease_is_kept(const char *path)
{
    static char value[MIB];
    struct pawl_handle *held;
    session = connect_with(PAWL_SESSION_OPTIONS(.lease_ms = LEASE_MS));
    OK(pawl_node_create(session, path, value, sizeof value, NULL, NULL));
    OK(pawl_lock(session, path, NULL, &held, NULL));
    rlim_t before = set_limit(RLIMIT_DATA, 1);
    void **blocks = fill_the_heap();

    struct pawl_session *other;
    EXPECT(PAWL_SYSTEM_ERROR, pawl_connect(NULL, NULL, &other));
    struct pawl_call *calls[200];
    size_t count = 0;
    enum pawl_status status = PAWL_OK;
    while (status == PAWL_OK && count < 200)
        status = pawl_node_get(session, path, NULL, &calls[count++]);
    EXPECT(PAWL_SYSTEM_ERROR, status);
    REQUIRE(strstr(pawl_message(), "out of memory") != NULL);
    uint64_t first_end_ms = pawl_session_lease_end_ms(session);
    while (pawl_session_lease_end_ms(session) == first_end_ms) {
        OK(pawl_holding(held, NULL));
        usleep(10000);
    }
    OK(pawl_release(held, NULL, NULL));

    while (count > 0) pawl_call_free(calls[--count]);
    for (void **next; blocks != NULL; blocks = next) {
        next = *blocks;
        free(blocks);
    }
    set_limit(RLIMIT_DATA, before);
    OK(pawl_node_get(session, path, NULL, NULL));
    finish(session);
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        CHECK(a_program_that_used_openssl_first_may_exit_during_a_dial),
        CHECK(an_exit_handler_can_release_a_lock),
        CHECK(a_child_forked_during_a_dial_can_connect),
        CHECK(a_lack_of_descriptors_is_named),
        CHECK(callbacks_run_with_no_descriptor_to_spare),
        CHECK(descriptors_may_have_high_numbers),
        CHECK(a_closed_standard_descriptor_stays_the_programs),
        CHECK(with_no_memory_calls_fail_and_the_lease_is_kept),
        {0},
    };
    return run_check(checks, argc, argv);
}
