#include "common/service/signals.h"

#include "common/base/memory.h"

static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop;
    (void)events;
    const struct service_signals *signals = watcher->data;
    if (watcher->signum == SIGHUP)
        signals->on_reload(signals->owner);
    else
        signals->on_stop(signals->owner, watcher->signum == SIGINT ? "SIGINT" : "SIGTERM");
}

void service_signals_watch(struct service_signals *signals, struct ev_loop *loop)
{
    _Static_assert(COUNT_OF(numbers) == COUNT_OF(signals->watchers), "a watcher for each signal");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        ev_signal_init(&signals->watchers[i], on_signal, numbers[i]);
        signals->watchers[i].data = signals;
        ev_signal_start(loop, &signals->watchers[i]);
    }
}

void service_signals_ignore(void)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) signal(numbers[i], SIG_IGN);
}
