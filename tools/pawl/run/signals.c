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
static sigset_t original_mask;
static struct sigaction original_child_action;

void signals_catch(void)
{
    if (queue >= 0) return;
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++) sigaddset(&set, forwarded[i]);
    queue = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (queue < 0 || bell < 0) exit(report(EXIT_NO, "cannot catch signals: %s", strerror(errno)));

    /* A closed standard error must not end a holder. */
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, &original_mask);
    /* If it came to us ignored, the kernel would throw the command's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_child_action);
}

void signals_restore(void)
{
    sigaction(SIGCHLD, &original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

void signals_die_by(int number)
{
    signals_restore();
    raise(number);
    exit(EXIT_SIGNAL + number);
}

bool signals_next(struct caught_signal *caught)
{
    struct signalfd_siginfo info;
    if (read(queue, &info, sizeof info) != sizeof info) return false;
    int number = (int)info.ssi_signo;
    struct sigaction action;
    sigaction(number, NULL, &action);
    /* The kernel sends an alarm to us alone, and a hang-up to a session's leader alone. */
    bool ours_alone = number == SIGALRM || (number == SIGHUP && getsid(0) == getpid());
    *caught = (struct caught_signal){
        .number = number,
        .from_terminal = info.ssi_code == SI_KERNEL && !ours_alone,
        .fatal = number != SIGWINCH && action.sa_handler != SIG_IGN,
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
    uint64_t sleep_ms = until_ms > now_ms ? earlier_of(until_ms - now_ms, LONGEST_SLEEP_MS) : 0;
    poll(watched, 2 + count, (int)sleep_ms);
    eventfd_t rings;
    eventfd_read(bell, &rings);
}

void signals_wake(void)
{
    eventfd_write(bell, 1);
}
