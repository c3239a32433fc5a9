#include "common/net/crypto.h"

#include "common/net/fork_order.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* Users of OpenSSL share it; a fork and the shutdown take it alone. */
static pthread_rwlock_t in_use = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool is_shut_down;

bool crypto_enter(void)
{
    pthread_rwlock_rdlock(&in_use);
    if (!is_shut_down) return true;
    crypto_leave();
    return false;
}

void crypto_leave(void)
{
    pthread_rwlock_unlock(&in_use);
}

bool crypto_is_shut_down(void)
{
    return is_shut_down;
}

/* The wait is bounded because a signal handler may call exit on a thread that has entered. */
static void before_shutdown(void)
{
    is_shut_down = true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    if (pthread_rwlock_timedwrlock(&in_use, &deadline) == 0) crypto_leave();
}

static void watch_shutdown(void)
{
    OPENSSL_atexit(before_shutdown);
}

bool crypto_start(void)
{
    /* With no clean-up at exit, the program's own exit handlers can still release its locks. The
     * request counts only if we are OpenSSL's first user. */
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL)) return false;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_shutdown);
    return true;
}

/* OpenSSL would do this itself as the thread ends, where nothing holds off a fork. */
void crypto_end_thread(void)
{
    if (!crypto_enter()) return;
    OPENSSL_thread_stop();
    crypto_leave();
}

static void before_fork(void)
{
    pthread_rwlock_wrlock(&in_use);
}

static void in_child(void)
{
    in_use = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

__attribute__((constructor(FORK_ORDER_CRYPTO))) static void watch_forks(void)
{
    /* An allocator such as jemalloc adds its own fork handler when it is first used. That one must
     * run after ours, which waits for threads that allocate. */
    void *volatile first_use = malloc(1);
    free(first_use);
    pthread_atfork(before_fork, crypto_leave, in_child);
}
