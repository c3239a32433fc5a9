/* tools/pawl/run/supervisor.h: the supervisor's side of child.h. It reads orders from a packet
 * socket, and writes one struct child_outcome there just before it exits. */
#pragma once

#include "tools/pawl/run/child.h"

struct supervisor_order {
    enum {
        ORDER_DEADLINE,
        ORDER_FORWARD,
        ORDER_STOP
    } type;
    struct child_deadline deadline;
    struct caught_signal caught;
};

/* For a process just forked from pawl. */
_Noreturn void supervisor_run(int link, const struct child_plan *plan, uint64_t start_by_ms,
                              struct child_deadline deadline);
