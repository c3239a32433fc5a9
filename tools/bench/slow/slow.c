/* Makes a fast machine behave like real hosts, for the benchmark: preloaded, it adds 5 ms to each
 * fdatasync and 1 ms to each send, in each direction. It keeps what is sent without limit, so it is
 * no test of back-pressure. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SYNC_DELAY_NS 5000000
#define LINK_DELAY_NS 1000000
#define SECOND_NS 1000000000

struct packet {
    STAILQ_ENTRY(packet) link;
    struct timespec due;
    int descriptor; /* A duplicate, so that the sender may close its own. */
    size_t size;
    char data[];
};

static STAILQ_HEAD(, packet) packets = STAILQ_HEAD_INITIALIZER(packets);
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t added = PTHREAD_COND_INITIALIZER;
static pthread_once_t started = PTHREAD_ONCE_INIT;

static void deliver(const struct packet *packet)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &packet->due, NULL);
    for (size_t sent = 0; sent < packet->size;) {
        poll(&(struct pollfd){packet->descriptor, POLLOUT}, 1, -1);
        ssize_t size = sendto(packet->descriptor, packet->data + sent, packet->size - sent,
                              MSG_NOSIGNAL, NULL, 0);
        if (size < 0) break;
        sent += (size_t)size;
    }
    close(packet->descriptor);
}

static void *deliver_all(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1);
    while (true) {
        pthread_mutex_lock(&mutex);
        while (STAILQ_EMPTY(&packets)) pthread_cond_wait(&added, &mutex);
        struct packet *packet = STAILQ_FIRST(&packets);
        STAILQ_REMOVE_HEAD(&packets, link);
        pthread_mutex_unlock(&mutex);
        deliver(packet);
        free(packet);
    }
    return unused;
}

static void start(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    if (pthread_create(&(pthread_t){0}, &attributes, deliver_all, NULL) != 0) abort();
    pthread_attr_destroy(&attributes);
}

__attribute__((visibility("default"))) ssize_t send(int descriptor, const void *data, size_t size,
                                                    int flags)
{
    (void)flags;
    pthread_once(&started, start);
    struct packet *packet = malloc(sizeof *packet + size);
    if (packet == NULL) abort();
    *packet = (struct packet){.descriptor = dup(descriptor), .size = size};
    memcpy(packet->data, data, size);
    clock_gettime(CLOCK_MONOTONIC, &packet->due);
    packet->due.tv_sec += (packet->due.tv_nsec + LINK_DELAY_NS) / SECOND_NS;
    packet->due.tv_nsec = (packet->due.tv_nsec + LINK_DELAY_NS) % SECOND_NS;
    pthread_mutex_lock(&mutex);
    STAILQ_INSERT_TAIL(&packets, packet, link);
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&added);
    return (ssize_t)size;
}

__attribute__((visibility("default"))) int fdatasync(int descriptor)
{
    nanosleep(&(struct timespec){.tv_nsec = SYNC_DELAY_NS}, NULL);
    return (int)syscall(SYS_fdatasync, descriptor);
}
