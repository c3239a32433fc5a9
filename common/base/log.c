#include "common/base/log.h"

#include "common/base/clock.h"
#include "common/base/escape.h"
#include "common/base/file.h"
#include "common/base/invariant.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_MESSAGE_BYTES = 4096,
    MAX_QUEUE_BYTES = 256 * 1024
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool has_writer;
    bool is_writing;
    struct buffer lines;
    uint64_t dropped;
    uint64_t dropped_unreported;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void append_line(struct buffer *lines, enum log_level level, const char *message)
{
    static const char *const names[] = {"info", "warning", "error"};
    uint64_t now_ms = clock_wall_ms();
    time_t seconds = (time_t)(now_ms / 1000);
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    buffer_format(lines, "%s.%03uZ %s: ", stamp, (unsigned)(now_ms % 1000), names[level]);
    escape_append(lines, text_of(message));
    buffer_append(lines, "\n", 1);
}

/* Lines are dropped only while the queue is full, so its end is where the gap lies. */
static struct buffer take_lines(void)
{
    struct buffer lines = queue.lines;
    queue.lines = (struct buffer){0};
    if (queue.dropped_unreported > 0) {
        char message[128];
        snprintf(message, sizeof message,
                 "dropped %" PRIu64 " log lines because standard error was not being read",
                 queue.dropped_unreported);
        append_line(&lines, LOG_LEVEL_WARNING, message);
        queue.dropped_unreported = 0;
    }
    return lines;
}

static void write_and_free(struct buffer *lines)
{
    /* There is nowhere to report that the log cannot be written. */
    (void)file_write_descriptor(STDERR_FILENO, buffer_bytes(lines));
    buffer_free(lines);
}

static void *run_writer(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue.mutex);
        queue.is_writing = false;
        pthread_cond_broadcast(&queue.changed);
        while (queue.lines.size == 0) pthread_cond_wait(&queue.changed, &queue.mutex);
        struct buffer lines = take_lines();
        queue.is_writing = true;
        pthread_mutex_unlock(&queue.mutex);
        write_and_free(&lines);
    }
    return unused;
}

static void wait_for_writer(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += 1;
    pthread_mutex_lock(&queue.mutex);
    while (queue.lines.size > 0 || queue.is_writing)
        if (pthread_cond_clockwait(&queue.changed, &queue.mutex, CLOCK_MONOTONIC, &deadline) != 0)
            break;
    pthread_mutex_unlock(&queue.mutex);
}

void log_write(enum log_level level, const char *format, ...)
{
    char message[MAX_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct buffer direct = {0};
    pthread_mutex_lock(&queue.mutex);
    if (!queue.has_writer) {
        append_line(&direct, level, message);
    } else if (queue.lines.size < MAX_QUEUE_BYTES) {
        append_line(&queue.lines, level, message);
        pthread_cond_broadcast(&queue.changed);
    } else {
        queue.dropped++;
        queue.dropped_unreported++;
    }
    pthread_mutex_unlock(&queue.mutex);
    write_and_free(&direct);
}

void log_start_writer(void)
{
    /* The thread inherits a full mask, so that signals go to threads that expect them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t writer;
    int error = pthread_create(&writer, NULL, run_writer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    INVARIANT(error == 0);
    pthread_detach(writer);

    pthread_mutex_lock(&queue.mutex);
    queue.has_writer = true;
    pthread_mutex_unlock(&queue.mutex);
    atexit(wait_for_writer);
}

uint64_t log_dropped_count(void)
{
    pthread_mutex_lock(&queue.mutex);
    uint64_t dropped = queue.dropped;
    pthread_mutex_unlock(&queue.mutex);
    return dropped;
}
