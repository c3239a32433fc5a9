/* common/base/thread.h: threads that leave signals to the rest of the program. */
#pragma once

#include <pthread.h>

/* Every signal is blocked in the new thread. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* Why thread_start failed, and which limits to look at. */
const char *thread_explain(int error);
