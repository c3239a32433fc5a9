/* tools/pawl/run/descendants.h: finds the calling process's descendants in /proc, whatever process
 * group or session they are in. The caller must be a subreaper, or orphans would drop out of its
 * tree. A scan can miss a process that is being born, so repeat a kill until nothing is left. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct pid_list {
    pid_t *items; /* The caller frees it. */
    size_t count;
};

/* False if /proc is missing, or numbers processes for another namespace. */
bool descendants_visible(void);
/* Parents come before their children. Leaves out the `spared` children and all below them. */
struct pid_list descendants_list(struct pid_list spared);
void descendants_signal(struct pid_list descendants, int signal_number);
