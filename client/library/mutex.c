#include "client/library/mutex.h"

void library_mutex_init(struct library_mutex *mutex, struct callback_queue *callbacks)
{
    *mutex = (struct library_mutex){.callbacks = callbacks};
    pthread_mutex_init(&mutex->mutex, NULL);
    pthread_cond_init(&mutex->changed, NULL);
}

void library_mutex_finish(struct library_mutex *mutex)
{
    pthread_cond_destroy(&mutex->changed);
    pthread_mutex_destroy(&mutex->mutex);
}

void library_lock(struct library_mutex *mutex)
{
    pthread_mutex_lock(&mutex->mutex);
}

void library_unlock(struct library_mutex *mutex)
{
    struct pawl_call *to_wake = mutex->to_wake;
    mutex->to_wake = NULL;
    bool must_wake = callback_queue_announce(mutex->callbacks);
    pthread_mutex_unlock(&mutex->mutex);
    if (must_wake) callback_queue_wake(mutex->callbacks);
    library_call_wake_all(to_wake);
}

void library_await_change(struct library_mutex *mutex)
{
    /* The change may have to come from a callback that is asleep on one of these calls. */
    library_call_wake_all(mutex->to_wake);
    mutex->to_wake = NULL;
    pthread_cond_wait(&mutex->changed, &mutex->mutex);
}
