#include "tools/pawl/run/supervisor.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/descendants.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILL_AGAIN_MS = 20,
    MAX_ARGUMENT_BYTES = 8 << 20
};

struct supervisor {
    const struct child_plan *plan;
    struct child_deadline deadline;
    int link;  /* To pawl; -1 once pawl has gone. */
    int exits; /* Readable after a SIGCHLD. */
    int timer;
    int gate;            /* To the command, until its exec. */
    pid_t group;         /* pawl's process group. */
    pid_t command;       /* Zero once it has been reaped. */
    bool interrupted;    /* A signal ended the command, or was meant to. */
    uint64_t kill_at_ms; /* NEVER until a stop begins. */
    struct child_outcome outcome;
};

static _Noreturn void finish(int link, struct child_outcome outcome)
{
    send(link, &outcome, sizeof outcome, MSG_NOSIGNAL);
    _exit(0);
}

static _Noreturn void fail_to_run(int link, int error)
{
    int status = error == ENOENT ? EXIT_NO_PROGRAM : EXIT_CANNOT_RUN;
    finish(link, (struct child_outcome){CHILD_NOT_RUN, status, error});
}

/* A file rather than a pipe, so that nobody has to feed it. */
static bool replace_input(struct bytes input)
{
    int file = memfd_create("input", 0);
    if (file < 0 || file_write_descriptor(file, input) != 0) return false;
    if (lseek(file, 0, SEEK_SET) < 0 || dup2(file, STDIN_FILENO) < 0) return false;
    return file == STDIN_FILENO || close(file) == 0;
}

static bool leave_terminal(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        if (dup2(null, standard) < 0) return false;
    return setsid() >= 0;
}

static _Noreturn void become_command(const struct child_plan *plan, int gate)
{
    /* If the supervisor died before this call, the gate never opens. */
    if (plan->kind != CHILD_INDEPENDENT) prctl(PR_SET_PDEATHSIG, SIGKILL);
    uint64_t start_by_ms;
    if (recv(gate, &start_by_ms, sizeof start_by_ms, 0) != sizeof start_by_ms) _exit(EXIT_NO);

    if (plan->kind == CHILD_PROBE && !leave_terminal()) fail_to_run(gate, errno);
    if (plan->input != NULL && !replace_input(*plan->input)) fail_to_run(gate, errno);
    for (char *const *setting = plan->environment; setting != NULL && *setting != NULL; setting++)
        if (putenv(*setting) != 0) fail_to_run(gate, errno);
    if (clock_now_ms() >= start_by_ms) finish(gate, (struct child_outcome){CHILD_TOO_LATE});
    signals_restore();
    execvp(plan->program[0], plan->program);
    fail_to_run(gate, errno);
}

/* Copies of pawl's sockets would hide its death from the cell, and copies of its pipes would hide
 * the end of the command's output from their readers. */
static void close_all_but(int one, int other)
{
    unsigned low = one < other ? one : other, high = one < other ? other : one;
    if (low > 0) close_range(0, low - 1, 0);
    if (high > low + 1) close_range(low + 1, high - 1, 0);
    close_range(high + 1, ~0U, 0);
}

/* So that `killall -9 pawl` and `pkill -9 -f "pawl lock"` leave someone to clean up. This
 * overwrites our copy of the arguments, and with them the plan's program. */
static void take_own_name(void)
{
    static const char name[] = "lock-supervisor";
    prctl(PR_SET_NAME, name);
    struct buffer arguments = {0};
    if (file_read("/proc/self/cmdline", MAX_ARGUMENT_BYTES, &arguments) == 0) {
        memset(program_invocation_name, 0, arguments.size);
        snprintf(program_invocation_name, arguments.size, "%s", name);
    }
    buffer_free(&arguments);
}

static void start_command(struct supervisor *self, uint64_t start_by_ms)
{
    int gate[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) < 0 ||
        (self->command = fork()) < 0)
        fail_to_run(self->link, errno);
    if (self->command == 0) {
        close(gate[0]);
        close(self->link);
        become_command(self->plan, gate[1]);
    }
    self->gate = gate[0];
    close(gate[1]);
    close_all_but(self->link, self->gate);
    take_own_name();

    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    self->exits = signalfd(-1, &child_signal, SFD_NONBLOCK);
    self->timer = timerfd_create(CLOCK_BOOTTIME, 0);
    /* The command waits until we are out of reach of a SIGSTOP or SIGKILL for pawl's group. */
    if (self->exits < 0 || self->timer < 0 || setsid() < 0) fail_to_run(self->link, errno);
    send(self->gate, &start_by_ms, sizeof start_by_ms, MSG_NOSIGNAL);
}

static void signal_everyone(int signal_number)
{
    struct pid_list everyone = descendants_list((struct pid_list){0});
    descendants_signal(everyone, signal_number);
    /* A stopped process cannot act on SIGTERM. */
    if (signal_number == SIGTERM) descendants_signal(everyone, SIGCONT);
    free(everyone.items);
}

static void begin_stop(struct supervisor *self)
{
    if (self->kill_at_ms != NEVER) return;
    self->kill_at_ms = earlier_of(later_by(clock_now_ms(), self->plan->kill_after_ms), NEVER - 1);
    signal_everyone(SIGTERM);
}

static void cut_short(struct supervisor *self)
{
    if (self->outcome.ending == CHILD_EXITED) self->outcome.ending = CHILD_STOPPED;
    begin_stop(self);
}

static void forward(struct supervisor *self, struct caught_signal caught)
{
    self->interrupted |= caught.asks_to_end;
    if (self->command == 0) return;
    /* Many programs take a second Ctrl-C to mean "skip the clean-up". */
    if (caught.from_terminal && getpgid(self->command) == self->group) return;
    kill(self->command, caught.number);
}

static void take_orders(struct supervisor *self)
{
    while (self->link >= 0) {
        struct supervisor_order order;
        ssize_t size = recv(self->link, &order, sizeof order, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN) return;
        if (size != sizeof order) {
            if (self->plan->kind == CHILD_INDEPENDENT) _exit(0);
            close(self->link);
            self->link = -1;
            cut_short(self);
        } else if (order.type == ORDER_DEADLINE) {
            self->deadline = order.deadline;
        } else if (order.type == ORDER_FORWARD) {
            forward(self, order.caught);
        } else {
            cut_short(self);
        }
    }
}

static void note_exit(struct supervisor *self, int status)
{
    self->command = 0;
    self->interrupted |= WIFSIGNALED(status);
    self->outcome.status =
        WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    struct child_outcome before_exec;
    if (recv(self->gate, &before_exec, sizeof before_exec, MSG_DONTWAIT) == sizeof before_exec)
        self->outcome = before_exec;
}

/* Orphans become our children, so having no child proves that no descendant is left. */
static bool reap_and_find_survivors(struct supervisor *self)
{
    struct signalfd_siginfo info;
    while (read(self->exits, &info, sizeof info) > 0) continue;
    for (;;) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid <= 0) return pid == 0;
        if (pid == self->command) note_exit(self, status);
    }
}

/* Kills if it is time to, and returns when to look again. */
static uint64_t enforce(struct supervisor *self)
{
    if (self->kill_at_ms == NEVER) return self->deadline.stop_at_ms;
    uint64_t kill_ms = earlier_of(self->kill_at_ms, self->deadline.kill_by_ms);
    if (clock_now_ms() < kill_ms) return kill_ms;
    signal_everyone(SIGKILL);
    return clock_now_ms() + KILL_AGAIN_MS;
}

/* Unlike poll's own timeout, this timer counts the time that the machine spends suspended. */
static void sleep_until(struct supervisor *self, uint64_t wake_ms)
{
    struct itimerspec when = {0};
    if (wake_ms != NEVER)
        when.it_value = (struct timespec){(time_t)(wake_ms / 1000), wake_ms % 1000 * 1000000 + 1};
    timerfd_settime(self->timer, TFD_TIMER_ABSTIME, &when, NULL);
    struct pollfd watched[] = {{self->link, POLLIN}, {self->exits, POLLIN}, {self->timer, POLLIN}};
    poll(watched, COUNT_OF(watched), -1);
}

void supervisor_run(int link, const struct child_plan *plan, uint64_t start_by_ms,
                    struct child_deadline deadline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);

    struct supervisor self = {
        .plan = plan, .deadline = deadline, .link = link, .group = getpgrp(), .kill_at_ms = NEVER};
    bool leaves_daemons = plan->kind == CHILD_LEAVES_DAEMONS || plan->kind == CHILD_INDEPENDENT;
    start_command(&self, start_by_ms);
    for (;;) {
        take_orders(&self);
        /* Before reaping: after a pause we cannot tell whether the command ended in time. */
        if (clock_now_ms() >= self.deadline.stop_at_ms) cut_short(&self);
        if (!reap_and_find_survivors(&self)) break;
        if (self.command == 0 && self.kill_at_ms == NEVER) {
            if (leaves_daemons) break;
            if (self.interrupted || plan->kind == CHILD_PROBE) begin_stop(&self);
        }
        sleep_until(&self, enforce(&self));
    }
    finish(self.link, self.outcome);
}
