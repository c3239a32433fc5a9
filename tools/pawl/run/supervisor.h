/* tools/pawl/run/supervisor.h: the supervisor's side of child.h. It reads orders from a packet
 * socket, and writes one struct child_outcome there at the end. pawl then kills it. Ahead of the
 * orders comes an int: a fatal signal that was waiting for pawl just after the fork, or zero.
 *
 * The tripwire is a pipe whose write end only the supervisor has. If that end closes while the read
 * end has O_ASYNC, the kernel continues pawl. The supervisor clears the flag before it writes the
 * outcome, so this happens only if it is killed. */
#pragma once

#include "tools/pawl/run/child.h"

struct supervisor_order {
    enum {
        ORDER_DEADLINE,
        ORDER_LAST_CHANGE,
        ORDER_FORWARD,
        ORDER_KILL_LATER,
        ORDER_STOP
    } type;
    struct child_deadline deadline;
    struct caught_signal caught;
    uint64_t last_change;
};

/* For a process just forked from pawl. */
_Noreturn void supervisor_run(int link, const int tripwire[2], const struct child_plan *plan,
                              uint64_t start_by_ms, struct child_deadline deadline);
