#include "tools/pawl/run/signals.h"

#include "common/base/clock.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Job control is left alone: a terminal stops and continues the whole process group. */
static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};

enum {
    MAX_DESCRIPTORS = 4,
    /* poll does not count a suspend, so no sleep is trusted for longer than this. */
    LONGEST_SLEEP_MS = 1000
};

static int queue = -1;
static int bell = -1;
static bool is_catching;
static int exit_signal;
static sigset_t original_mask;
static struct sigaction original_child_action;

sigset_t signals_forwarded(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++) sigaddset(&set, forwarded[i]);
    return set;
}

void signals_catch(void)
{
    if (is_catching) return;
    sigset_t set = signals_forwarded();
    if (queue < 0) queue = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (bell < 0) bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (queue < 0 || bell < 0) exit(report(EXIT_NO, "cannot catch signals: %s", strerror(errno)));

    /* A closed standard error must not end a holder. */
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, &original_mask);
    /* If it came to us ignored, the kernel would throw the command's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_child_action);
    is_catching = true;
}

void signals_restore(void)
{
    if (!is_catching) return;
    is_catching = false;
    sigaction(SIGCHLD, &original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

void signals_die_by(int number)
{
    /* Raised first, so that no other waiting signal takes its place. */
    raise(number);
    signals_restore();
    _exit(EXIT_SIGNAL + number);
}

void signals_die_at_exit(int number)
{
    if (number != 0) exit_signal = number;
}

void signals_exit(void)
{
    for (struct caught_signal caught; is_catching && signals_next(&caught);)
        if (caught.fatal && caught.number == SIGINT) exit_signal = SIGINT;
    if (exit_signal != 0) signals_die_by(exit_signal);
}

bool signals_came_from_terminal(int number, int code)
{
    /* The kernel sends an alarm to us alone, and a hang-up to a session's leader alone. */
    bool ours_alone = number == SIGALRM || (number == SIGHUP && getsid(0) == getpid());
    return code == SI_KERNEL && !ours_alone;
}

static bool is_fatal(int number)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    return number != SIGWINCH && action.sa_handler != SIG_IGN;
}

int signals_pending_fatal(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        if (sigismember(&pending, forwarded[i]) == 1 && is_fatal(forwarded[i])) return forwarded[i];
    return 0;
}

bool signals_next(struct caught_signal *caught)
{
    struct signalfd_siginfo info;
    if (read(queue, &info, sizeof info) != sizeof info) return false;
    int number = (int)info.ssi_signo;
    *caught = (struct caught_signal){
        .number = number,
        .from_terminal = signals_came_from_terminal(number, info.ssi_code),
        .fatal = is_fatal(number),
    };
    caught->asks_to_end = caught->fatal && (number == SIGHUP || number == SIGINT ||
                                            number == SIGQUIT || number == SIGTERM);
    return true;
}

int signals_next_fatal(void)
{
    int first = 0;
    for (struct caught_signal caught; signals_next(&caught);)
        if (caught.fatal && first == 0) first = caught.number;
    return first;
}

void signals_sleep(const int *descriptors, size_t count, uint64_t until_ms)
{
    INVARIANT(queue >= 0 && count <= MAX_DESCRIPTORS);
    struct pollfd watched[2 + MAX_DESCRIPTORS] = {{queue, POLLIN}, {bell, POLLIN}};
    for (size_t i = 0; i < count; i++) watched[2 + i] = (struct pollfd){descriptors[i], POLLIN};
    uint64_t now_ms = clock_now_ms();
    uint64_t sleep_ms = until_ms > now_ms ? MIN(until_ms - now_ms, LONGEST_SLEEP_MS) : 0;
    poll(watched, 2 + count, (int)sleep_ms);
    eventfd_t rings;
    eventfd_read(bell, &rings);
}

void signals_wake(void)
{
    eventfd_write(bell, 1);
}
