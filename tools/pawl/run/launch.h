/* tools/pawl/run/launch.h: what a supervisor's child does between the fork and the command's exec.
 *
 * The gate is a packet socket. The child waits there for the time by which it must start. If it
 * does not reach the exec, it writes a struct child_outcome back. */
#pragma once

#include "tools/pawl/run/child.h"

_Noreturn void launch_command(const struct child_plan *plan, int gate);
/* The outcome of a command that could not be run for that errno value. */
struct child_outcome launch_failure(int error);
/* Says why, in pawl itself. */
void launch_report_failure(const char *program, int error);
