/* tools/pawl/run/first_process.h: pawl as a container's first process. The kernel gives process 1
 * no signal that it does not handle, and makes it the parent of every orphan. */
#pragma once

/* Does nothing unless this is process 1. Otherwise it returns in a child, which is an ordinary
 * process. Process 1 passes signals on to that child, reaps orphans, and exits with the child's
 * status as a shell would give it. Call it before starting any thread. */
void first_process_fork(void);
