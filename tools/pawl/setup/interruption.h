/* tools/pawl/setup/interruption.h: lets a command tidy up before Ctrl-C, SIGTERM or SIGHUP ends it.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* From here on those signals only interrupt system calls, and are remembered. */
void interruption_defer(void);
/* The signal that came, or zero. */
int interruption_signal(void);
/* Lets them end the process again, and at once if one has come. */
void interruption_resume(void);
/* As under nohup, which should keep its meaning. */
bool hangups_are_ignored(void);
