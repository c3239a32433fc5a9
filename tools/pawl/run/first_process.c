#include "tools/pawl/run/first_process.h"

#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void reap(pid_t child)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        if (pid == child)
            _exit(WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status));
}

static _Noreturn void serve(pid_t child, const sigset_t *awaited)
{
    /* A Ctrl-C from before the fork reached us alone. */
    int early = signals_pending_fatal();
    if (early != 0) kill(child, early);
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(awaited, &info);
        if (number == SIGCHLD)
            reap(child);
        else if (number > 0 && !signals_came_from_terminal(number, info.si_code))
            kill(child, number);
    }
}

void first_process_fork(void)
{
    if (getpid() != 1) return;
    sigset_t awaited = signals_forwarded(), mask;
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, &mask);
    struct sigaction child_action;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child_action);
    pid_t child = fork();
    if (child < 0) exit(report(EXIT_NO, "cannot start a process: %s", strerror(errno)));
    if (child > 0) serve(child, &awaited);
    sigaction(SIGCHLD, &child_action, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}
