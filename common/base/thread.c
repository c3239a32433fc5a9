#include "common/base/thread.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

const char *thread_explain(int error)
{
    return error == EAGAIN ? "this process is at its limit on threads or memory" : strerror(error);
}
