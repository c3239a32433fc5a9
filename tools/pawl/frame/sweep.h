/* tools/pawl/frame/sweep.h: makes one change to every node of a tree of any size. Changes are
 * pipelined, and a node's comes after those of all its descendants. It is not atomic. */
#pragma once

#include "tools/pawl/frame/pipeline.h"

struct sweep {
    struct pawl_session *session;
    const char *sequencer; /* Guards every change; may be NULL. */
    /* Makes the change with these options, and gives its call. */
    struct pawl_call *(*change)(struct sweep *sweep, const char *path,
                                const struct pawl_options *options);
    const void *context;
    struct pipeline pipeline;
};

/* Leaves `path` itself alone. Returns an exit status, and has reported any failure. */
int sweep_descendants(struct sweep *sweep, const char *path);
