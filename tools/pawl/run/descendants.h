/* tools/pawl/run/descendants.h: finds a process's descendants, whatever process group or session
 * they are in, by following the kernel's lists of children in /proc.
 *
 * The root must be a subreaper, or orphans would drop out of its tree. Its own children are always
 * found, even those that `hidepid` hides. The children of a hidden process are found only once it
 * has died, and a process that is being born can be missed, so repeat a kill until none is left. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct pid_list {
    pid_t *items; /* The caller frees it. */
    size_t count;
    bool is_partial; /* Some process's children could not be read. */
};

/* False if /proc is missing, lists no children, or numbers processes for another namespace. */
bool descendants_visible(void);
/* Parents come before their children. Leaves out the `spared` processes and all below them. */
struct pid_list descendants_list(pid_t root, struct pid_list spared);
void descendants_signal(struct pid_list descendants, int signal_number);
/* Whether the caller has a descendant that it may not signal, or one that could hide such. */
bool descendants_are_out_of_reach(void);
