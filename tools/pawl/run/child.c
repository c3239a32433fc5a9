#include "tools/pawl/run/child.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/descendants.h"
#include "tools/pawl/run/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILL_AGAIN_MS = 20
};

struct child {
    pid_t supervisor;
    int link;     /* -1 once the supervisor has died, or has reported. */
    int tripwire; /* Our end of the pipe that supervisor.h describes. */
    bool guarded; /* If the supervisor fails, we kill in its place. */
    bool killing;
    /* Children that pawl had before, as it does after `exec pawl lock ... 2> >(logger)`. */
    struct pid_list spared;
    uint64_t kill_by_ms;
    struct child_outcome outcome;
};

static int fork_supervisor(struct child *child, const struct child_plan *plan, uint64_t start_by_ms,
                           struct child_deadline deadline)
{
    int link[2], tripwire[2];
    if (pipe2(tripwire, O_CLOEXEC) < 0) return errno;
    child->tripwire = tripwire[0];
    if (child->guarded) {
        fcntl(child->tripwire, F_SETOWN, getpid());
        fcntl(child->tripwire, F_SETSIG, SIGCONT);
        fcntl(child->tripwire, F_SETFL, O_ASYNC);
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0) {
        int error = errno;
        close(tripwire[1]);
        return error;
    }
    pid_t pid = fork();
    if (pid == 0) {
        close(link[0]);
        supervisor_run(link[1], tripwire, plan, start_by_ms, deadline);
    }
    int error = errno;
    close(link[1]);
    close(tripwire[1]);
    if (pid < 0) {
        close(link[0]);
        return error;
    }
    child->supervisor = pid;
    child->link = link[0];
    int early_signal = signals_pending_fatal();
    send(child->link, &early_signal, sizeof early_signal, MSG_NOSIGNAL);
    return 0;
}

struct child *child_start(const struct child_plan *plan, uint64_t start_by_ms,
                          struct child_deadline deadline)
{
    struct child *child = memory_zeroed(sizeof *child);
    child->link = child->tripwire = -1;
    child->kill_by_ms = deadline.kill_by_ms;
    child->guarded = plan->kind == CHILD_WHOLE_TREE || plan->kind == CHILD_LEAVES_DAEMONS;
    if (child->guarded) {
        child->spared = descendants_list(getpid(), (struct pid_list){0});
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    }
    int error = fork_supervisor(child, plan, start_by_ms, deadline);
    if (error != 0) child->outcome = (struct child_outcome){CHILD_NOT_RUN, EXIT_CANNOT_RUN, error};
    return child;
}

/* A supervisor that has stopped reading keeps an earlier deadline, which is safe. A signal or a
 * stop is urgent, so a supervisor that has been stopped is continued for it. */
static void send_order(struct child *child, struct supervisor_order order)
{
    if (child->link < 0) return;
    send(child->link, &order, sizeof order, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (order.type != ORDER_DEADLINE && order.type != ORDER_LAST_CHANGE)
        kill(child->supervisor, SIGCONT);
}

void child_set_deadline(struct child *child, struct child_deadline deadline)
{
    child->kill_by_ms = deadline.kill_by_ms;
    send_order(child, (struct supervisor_order){.type = ORDER_DEADLINE, .deadline = deadline});
}

void child_set_last_change(struct child *child, uint64_t number)
{
    send_order(child, (struct supervisor_order){.type = ORDER_LAST_CHANGE, .last_change = number});
}

void child_forward(struct child *child, struct caught_signal caught)
{
    send_order(child, (struct supervisor_order){.type = ORDER_FORWARD, .caught = caught});
}

void child_kill_later(struct child *child)
{
    send_order(child, (struct supervisor_order){.type = ORDER_KILL_LATER});
}

void child_stop(struct child *child)
{
    send_order(child, (struct supervisor_order){.type = ORDER_STOP});
}

int child_descriptor(const struct child *child)
{
    return child->link;
}

uint64_t child_wake_ms(const struct child *child)
{
    uint64_t again_ms = clock_now_ms() + KILL_AGAIN_MS;
    if (child->link < 0) return again_ms;
    if (!child->guarded) return NEVER;
    return child->kill_by_ms > again_ms ? child->kill_by_ms : again_ms;
}

/* The supervisor does the same, unless something like a debugger holds it still. */
static void kill_if_due(struct child *child)
{
    if (!child->guarded || clock_now_ms() < child->kill_by_ms) return;
    child_stop(child);
    struct pid_list descendants = descendants_list(child->supervisor, (struct pid_list){0});
    descendants_signal(descendants, SIGKILL);
    free(descendants.items);
}

static void hear_supervisor(struct child *child)
{
    ssize_t size = recv(child->link, &child->outcome, sizeof child->outcome, MSG_DONTWAIT);
    /* If it exited with orders unread, a reset is reported ahead of its last words. */
    if (size < 0 && errno == ECONNRESET)
        size = recv(child->link, &child->outcome, sizeof child->outcome, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) {
        kill_if_due(child);
        return;
    }
    if (size != sizeof child->outcome) {
        child->outcome = (struct child_outcome){CHILD_UNSUPERVISED, EXIT_SIGNAL + SIGKILL};
        child->killing = child->guarded;
    }
    kill(child->supervisor, SIGKILL);
    waitpid(child->supervisor, NULL, 0);
    close(child->link);
    child->link = -1;
}

/* The supervisor's orphans are ours now. True once none is left. */
static bool kill_orphans(struct child *child)
{
    struct pid_list orphans = descendants_list(getpid(), child->spared);
    descendants_signal(orphans, SIGKILL);
    for (size_t i = 0; i < orphans.count; i++) waitpid(orphans.items[i], NULL, WNOHANG | __WALL);
    free(orphans.items);
    return orphans.count == 0 && !orphans.is_partial;
}

bool child_finish(struct child *child, struct child_outcome *outcome)
{
    if (child->link >= 0) hear_supervisor(child);
    if (child->link >= 0 || (child->killing && !kill_orphans(child))) return false;
    *outcome = child->outcome;
    child_abandon(child);
    return true;
}

void child_abandon(struct child *child)
{
    if (child->link >= 0) close(child->link);
    if (child->tripwire >= 0) close(child->tripwire);
    if (child->guarded) prctl(PR_SET_CHILD_SUBREAPER, 0);
    free(child->spared.items);
    free(child);
}
