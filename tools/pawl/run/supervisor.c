#include "tools/pawl/run/supervisor.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/descendants.h"
#include "tools/pawl/run/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    KILL_AGAIN_MS = 20,
    LOOK_AGAIN_MS = 100,
    MAX_ARGUMENT_BYTES = 8 << 20
};

struct supervisor {
    const struct child_plan *plan;
    struct child_deadline deadline;
    struct keeper_plan keeper_plan;
    int stop_signal;
    int link; /* To pawl; -1 once pawl has gone. */
    int tripwire[2];
    int gate;    /* To the command, until its exec. */
    int keeper;  /* -1 while there is none. */
    int signals; /* Readable after a SIGCHLD or a SIGCONT. */
    timer_t wake_timer;
    timer_t kill_timer;
    pid_t group;         /* pawl's process group. */
    pid_t command;       /* Zero once it has been reaped. */
    bool interrupted;    /* A signal ended the command, or was meant to. */
    bool stopping;       /* Every descendant has had the stop signal or SIGKILL. */
    uint64_t kill_at_ms; /* NEVER until a stop begins, or pawl orders a kill. */
    uint64_t killed_ms;  /* Of the first SIGKILL; else NEVER. */
    struct child_outcome outcome;
};

static void send_outcome(const struct supervisor *self, struct child_outcome outcome)
{
    fcntl(self->tripwire[0], F_SETFL, 0);
    send(self->link, &outcome, sizeof outcome, MSG_NOSIGNAL);
}

/* For a command that never started. */
static _Noreturn void finish(const struct supervisor *self, struct child_outcome outcome)
{
    send_outcome(self, outcome);
    _exit(0);
}

/* Copies of pawl's sockets would hide its death from the cell, and copies of its pipes would hide
 * the end of the command's output from their readers. So ours move to the lowest numbers, and
 * everything above is closed. */
static bool close_other_descriptors(struct supervisor *self)
{
    /* None of the four is below 3, so only the last move can replace one, and that has moved. */
    int *ours[] = {&self->link, &self->gate, &self->tripwire[0], &self->tripwire[1]};
    for (int i = 0; i < (int)COUNT_OF(ours); i++) {
        if (dup2(*ours[i], i) < 0) return false;
        *ours[i] = i;
    }
    closefrom(COUNT_OF(ours));
    return true;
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

/* The timers send SIGCONT, which wakes us even if we have been stopped. Unlike poll's own timeout,
 * they count the time that the machine spends suspended. */
static bool prepare_to_sleep(struct supervisor *self)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGCONT);
    self->signals = signalfd(-1, &awaited, SFD_NONBLOCK);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    return self->signals >= 0 && prctl(PR_SET_PDEATHSIG, SIGCONT) == 0 &&
           timer_create(CLOCK_BOOTTIME, &event, &self->wake_timer) == 0 &&
           timer_create(CLOCK_BOOTTIME, &event, &self->kill_timer) == 0;
}

/* It repeats, in case we are stopped again before we have set it anew. */
static void set_timer(timer_t timer, uint64_t due_ms)
{
    struct itimerspec when = {.it_interval.tv_nsec = LOOK_AGAIN_MS * 1000000L};
    if (due_ms != NEVER)
        when.it_value = (struct timespec){(time_t)(due_ms / 1000), due_ms % 1000 * 1000000 + 1};
    timer_settime(timer, TIMER_ABSTIME, &when, NULL);
}

/* A SIGSTOP discards a SIGCONT that has not been read, and that timer then never repeats. The kill
 * is too important to rest on one timer. */
static void set_timers(struct supervisor *self, uint64_t wake_ms)
{
    set_timer(self->wake_timer, wake_ms);
    uint64_t kill_by_ms = self->deadline.kill_by_ms;
    if (clock_now_ms() < kill_by_ms) set_timer(self->kill_timer, kill_by_ms);
}

/* A signal for pawl's process group that came before the command was forked never reaches it. Such
 * a signal is waiting for us, or was waiting for pawl when it forked us. */
static void cancel_if_signalled(struct supervisor *self)
{
    int number = 0;
    recv(self->link, &number, sizeof number, 0);
    if (number == 0) number = signals_pending_fatal();
    if (number == 0 || self->plan->kind == CHILD_PROBE) return;
    kill(self->command, SIGKILL);
    waitpid(self->command, NULL, 0);
    finish(self, (struct child_outcome){CHILD_CANCELLED, EXIT_SIGNAL + number, .signal = number});
}

static void start_command(struct supervisor *self, uint64_t start_by_ms)
{
    int gate[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) < 0 ||
        (self->command = fork()) < 0)
        finish(self, launch_failure(errno));
    if (self->command == 0) {
        close(gate[0]);
        close(self->link);
        close(self->tripwire[1]);
        launch_command(self->plan, gate[1]);
    }
    self->gate = gate[0];
    /* The command waits until we are out of reach of a SIGSTOP or SIGKILL for pawl's group. */
    if (!close_other_descriptors(self) || !prepare_to_sleep(self) || setsid() < 0)
        finish(self, launch_failure(errno));
    take_own_name();
    cancel_if_signalled(self);
    set_timers(self, self->deadline.stop_at_ms);
    send(self->gate, &start_by_ms, sizeof start_by_ms, MSG_NOSIGNAL);
}

static void signal_everyone(const struct supervisor *self, int signal_number)
{
    struct pid_list everyone = descendants_list(getpid(), (struct pid_list){0});
    descendants_signal(everyone, signal_number);
    /* Without /proc, which an independent command does not need, it alone can be found. */
    if (everyone.count == 0 && self->command != 0) kill(self->command, signal_number);
    /* A stopped process cannot act on the stop signal. */
    if (signal_number != SIGKILL) descendants_signal(everyone, SIGCONT);
    free(everyone.items);
}

static void kill_later(struct supervisor *self)
{
    uint64_t kill_ms = later_by(clock_now_ms(), self->plan->kill_after_ms);
    self->kill_at_ms = MIN(self->kill_at_ms, kill_ms);
}

static void begin_stop(struct supervisor *self)
{
    if (self->stopping) return;
    self->stopping = true;
    kill_later(self);
    signal_everyone(self, self->stop_signal);
}

static void cut_short(struct supervisor *self)
{
    if (self->outcome.ending == CHILD_EXITED) self->outcome.ending = CHILD_STOPPED;
    begin_stop(self);
}

static void note_exit(struct supervisor *self, int status)
{
    self->command = 0;
    self->interrupted |= WIFSIGNALED(status);
    self->outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    self->outcome.status =
        WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    struct child_outcome before_exec;
    if (recv(self->gate, &before_exec, sizeof before_exec, MSG_DONTWAIT) == sizeof before_exec)
        self->outcome = before_exec;
}

/* Orphans become our children, so having no child proves that no descendant is left. */
static bool reap_and_find_survivors(struct supervisor *self)
{
    for (;;) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid <= 0) return pid == 0;
        if (pid == self->command) note_exit(self, status);
    }
}

static void forward(struct supervisor *self, struct caught_signal caught)
{
    self->interrupted |= caught.asks_to_end;
    bool has_survivors = reap_and_find_survivors(self);
    if (self->command == 0) {
        /* Nothing tells whether a Ctrl-C came after the command's end or caused it. So a failure
         * keeps its status, and only a success that is still waiting for descendants is undone. */
        if (caught.fatal && caught.number == SIGINT && has_survivors && self->outcome.status == 0)
            self->outcome.signal = SIGINT;
        return;
    }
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
        } else if (order.type == ORDER_LAST_CHANGE) {
            self->keeper_plan.session.number = order.last_change;
        } else if (order.type == ORDER_FORWARD) {
            forward(self, order.caught);
        } else if (order.type == ORDER_KILL_LATER) {
            kill_later(self);
        } else {
            cut_short(self);
        }
    }
}

/* Kills if it is time to, and returns when to look again. */
static uint64_t enforce(struct supervisor *self)
{
    uint64_t now_ms = clock_now_ms();
    uint64_t kill_ms = MIN(self->kill_at_ms, self->deadline.kill_by_ms);
    if (now_ms < kill_ms) return self->stopping ? kill_ms : MIN(kill_ms, self->deadline.stop_at_ms);
    self->stopping = true;
    self->killed_ms = MIN(self->killed_ms, now_ms);
    signal_everyone(self, SIGKILL);
    return now_ms + KILL_AGAIN_MS;
}

/* Has a keeper while the lock is needed and pawl does not renew it. Returns when to look again. */
static uint64_t tend_keeper(struct supervisor *self)
{
    struct keeper_plan plan = self->keeper_plan;
    if (plan.session.id == 0) return NEVER;
    uint64_t now_ms = clock_now_ms();
    bool is_holding = self->link < 0 && now_ms < plan.hold_until_ms;
    if (!is_holding && now_ms < self->deadline.keep_from_ms) {
        keeper_dismiss(self->keeper);
        self->keeper = -1;
        return self->deadline.keep_from_ms;
    }
    if (self->keeper >= 0) return NEVER;
    bool survived_kill = now_ms >= later_by(self->killed_ms, LOOK_AGAIN_MS);
    if (is_holding || survived_kill || descendants_are_out_of_reach())
        self->keeper = keeper_start_now(plan);
    return now_ms + LOOK_AGAIN_MS;
}

static void sleep_until(struct supervisor *self, uint64_t wake_ms)
{
    set_timers(self, wake_ms);
    struct pollfd watched[] = {{self->link, POLLIN}, {self->signals, POLLIN}};
    poll(watched, COUNT_OF(watched), -1);
    struct signalfd_siginfo info;
    while (read(self->signals, &info, sizeof info) > 0) continue;
}

/* A pawl that hears the outcome kills us, and releases the lock itself. The link closes first only
 * if pawl has died, perhaps by the same kill as the command, and then a keeper must do it. */
static _Noreturn void hand_over(struct supervisor *self)
{
    if (self->link >= 0) {
        keeper_dismiss(self->keeper);
        self->keeper = -1;
        send_outcome(self, self->outcome);
    }
    if (self->keeper_plan.session.id == 0) _exit(0);
    while (self->link >= 0) {
        struct supervisor_order order;
        if (TEMP_FAILURE_RETRY(recv(self->link, &order, sizeof order, 0)) != sizeof order) break;
        if (order.type == ORDER_LAST_CHANGE) self->keeper_plan.session.number = order.last_change;
    }
    keeper_finish(self->keeper >= 0 ? self->keeper : keeper_start_now(self->keeper_plan));
    _exit(0);
}

void supervisor_run(int link, const int tripwire[2], const struct child_plan *plan,
                    uint64_t start_by_ms, struct child_deadline deadline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);

    struct supervisor self = {.plan = plan,
                              .deadline = deadline,
                              .keeper_plan = plan->keeper,
                              .stop_signal = plan->stop_signal != 0 ? plan->stop_signal : SIGTERM,
                              .link = link,
                              .tripwire = {tripwire[0], tripwire[1]},
                              .keeper = -1,
                              .group = getpgrp(),
                              .kill_at_ms = NEVER,
                              .killed_ms = NEVER};
    bool leaves_daemons = plan->kind == CHILD_LEAVES_DAEMONS || plan->kind == CHILD_INDEPENDENT;
    start_command(&self, start_by_ms);
    for (;;) {
        take_orders(&self);
        /* Before reaping: after a pause we cannot tell whether the command ended in time. */
        if (clock_now_ms() >= self.deadline.stop_at_ms) cut_short(&self);
        uint64_t wake_ms = tend_keeper(&self);
        if (!reap_and_find_survivors(&self)) break;
        if (self.command == 0 && !self.stopping) {
            if (leaves_daemons) break;
            if (self.interrupted || plan->kind == CHILD_PROBE) begin_stop(&self);
        }
        uint64_t enforce_ms = enforce(&self);
        sleep_until(&self, MIN(wake_ms, enforce_ms));
    }
    hand_over(&self);
}
