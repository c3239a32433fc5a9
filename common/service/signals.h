/* common/service/signals.h: the signals that a server heeds. SIGHUP asks it to read its files
 * again, and SIGINT or SIGTERM to stop. */
#pragma once

#include <ev.h>

struct service_signals {
    void (*on_reload)(void *owner);
    void (*on_stop)(void *owner, const char *signal_name);
    void *owner;

    ev_signal watchers[3];
};

/* Fill in the first three fields beforehand. From here on, a write to a closed pipe or past the
 * limit on a file's size fails instead of killing the process. */
void service_signals_watch(struct service_signals *signals, struct ev_loop *loop);
/* Before the loop is destroyed. A late signal must neither reach it nor change the exit status. */
void service_signals_ignore(void);
