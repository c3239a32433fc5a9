/* tools/pawl/run/child.h: a command under a supervisor.
 *
 * The supervisor is a process between pawl and the command. It holds a deadline of its own, so the
 * command is stopped on time even if pawl has been stopped, and at once if pawl has died. In turn
 * pawl kills the command if the supervisor dies or misses the deadline. If either of the two has
 * been stopped by a signal, the kernel continues it when it has to act.
 *
 * To stop a command, every descendant gets the stop signal, and SIGKILL later. The stop is over
 * only when the last one has gone. The command stays in pawl's process group, so a terminal treats
 * it as if a shell had run it.
 *
 * Times are those of clock_now_ms. No call blocks. Main thread only, after signals_catch. */
#pragma once

#include "common/base/bytes.h"
#include "tools/pawl/run/keeper.h"
#include "tools/pawl/run/signals.h"

struct child_deadline {
    uint64_t stop_at_ms;
    uint64_t kill_by_ms; /* Cuts kill_after_ms short, whatever the reason for the stop. */
    /* pawl should have renewed its lease by then. From then on, the supervisor has a keeper renew
     * it if there is a descendant that cannot be killed. */
    uint64_t keep_from_ms;
};

#define NO_DEADLINE ((struct child_deadline){NEVER, NEVER, NEVER})

enum child_kind {
    CHILD_WHOLE_TREE,     /* Has ended once every descendant has. */
    CHILD_LEAVES_DAEMONS, /* Has ended once the command has, unless it was being stopped. */
    CHILD_INDEPENDENT,    /* The same, and it runs on if pawl or the supervisor dies. */
    CHILD_PROBE           /* Has no terminal, input or output. What it leaves behind is stopped. */
};

struct child_plan {
    char *const *program;
    char *const *environment;  /* "NAME=value" to add, ending with NULL; or NULL. */
    const struct bytes *input; /* NULL to share pawl's standard input. */
    enum child_kind kind;
    uint64_t kill_after_ms;
    struct keeper_plan keeper;
    int stop_signal;    /* Zero for SIGTERM. */
    const char *folder; /* To run in; NULL for pawl's. */
    int output;         /* A descriptor to be its standard output and error; zero for pawl's. */
};

enum child_ending {
    CHILD_EXITED,       /* By itself, or by a signal that was not the supervisor's. */
    CHILD_NOT_RUN,      /* `error` says why. */
    CHILD_TOO_LATE,     /* `start_by_ms` passed before it could start. */
    CHILD_CANCELLED,    /* `signal` came before it could start. */
    CHILD_STOPPED,      /* By the deadline or by child_stop. */
    CHILD_UNSUPERVISED, /* Its supervisor was killed. */
};

struct child_outcome {
    enum child_ending ending;
    int status; /* As a shell would give it. */
    int error;
    int signal; /* That killed the command, or a SIGINT that came after its end; else zero. */
};

struct child;

/* Never NULL: a failure to start is an outcome. */
struct child *child_start(const struct child_plan *plan, uint64_t start_by_ms,
                          struct child_deadline deadline);
/* Too late once the last one has passed: a stop is never called off. */
void child_set_deadline(struct child *child, struct child_deadline deadline);
/* The number of the latest change of the keeper plan's session, without which it cannot be closed.
 */
void child_set_last_change(struct child *child, uint64_t number);
/* After one that asks it to end, descendants that outlast the command are stopped. */
void child_forward(struct child *child, struct caught_signal caught);
/* Kills every descendant that is left after kill_after_ms. The ending is still CHILD_EXITED. */
void child_kill_later(struct child *child);
void child_stop(struct child *child);

/* Call child_finish when this is readable (it is -1 if the supervisor has gone), and at
 * child_wake_ms. */
int child_descriptor(const struct child *child);
uint64_t child_wake_ms(const struct child *child);
/* If it has ended: fills `outcome`, frees the child and returns true. */
bool child_finish(struct child *child, struct child_outcome *outcome);
/* Frees it without waiting. The supervisor acts as if pawl had died. */
void child_abandon(struct child *child);
