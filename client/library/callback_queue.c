#include "client/library/callback_queue.h"

#include "common/base/descriptor.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

int callback_queue_init(struct callback_queue *queue, bool is_manual)
{
    *queue = (struct callback_queue){.wants_signal = is_manual, .descriptor = -1};
    STAILQ_INIT(&queue->callbacks);
    sem_init(&queue->arrived, 0, 0);
    if (!is_manual) return 0;
    queue->descriptor = descriptor_avoid_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    return queue->descriptor < 0 ? errno : 0;
}

void callback_queue_finish(struct callback_queue *queue)
{
    if (queue->descriptor >= 0) close(queue->descriptor);
    shared_input_finish(&queue->input);
    sem_destroy(&queue->arrived);
}

void callback_queue_add(struct callback_queue *queue, struct queued_callback *callback)
{
    STAILQ_INSERT_TAIL(&queue->callbacks, callback, entry);
}

bool callback_queue_announce(struct callback_queue *queue)
{
    if (!queue->wants_signal || callback_queue_is_empty(queue)) return false;
    queue->wants_signal = false;
    if (queue->descriptor < 0) return true;
    eventfd_write(queue->descriptor, 1);
    return false;
}

void callback_queue_wake(struct callback_queue *queue)
{
    if (shared_input_has_started(&queue->input))
        shared_input_ring(&queue->input);
    else
        sem_post(&queue->arrived);
}

struct queued_callback *callback_queue_take(struct callback_queue *queue)
{
    struct queued_callback *first = STAILQ_FIRST(&queue->callbacks);
    STAILQ_INIT(&queue->callbacks);
    queue->wants_signal = queue->descriptor >= 0;
    eventfd_t count;
    if (queue->descriptor >= 0) eventfd_read(queue->descriptor, &count);
    return first;
}
