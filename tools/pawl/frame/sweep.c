#include "tools/pawl/frame/sweep.h"

#include "common/api/path.h"
#include "tools/pawl/frame/listing.h"
#include "tools/pawl/frame/report.h"

#include <stdio.h>

/* Changes `deepest` and its ancestors, and shortens it, until it is one that holds `next`. */
static void climb(struct sweep *sweep, char *deepest, const char *next)
{
    while (!path_is_within(text_of(next), text_of(deepest)) &&
           sweep->pipeline.exit_status == EXIT_DONE) {
        pipeline_add(&sweep->pipeline,
                     sweep->change(sweep, deepest,
                                   PAWL_OPTIONS(.pipelined = true, .sequencer = sweep->sequencer)));
        deepest[path_parent(text_of(deepest)).size] = '\0';
    }
}

int sweep_descendants(struct sweep *sweep, const char *path)
{
    /* The node listed last. It and its ancestors are all that has been listed and not changed. */
    char deepest[PAWL_MAX_PATH + 1];
    snprintf(deepest, sizeof deepest, "%s", path);
    struct listing listing = {sweep->session, path, PAWL_RECURSIVE, .is_live = true};
    const struct pawl_node *node;
    while (sweep->pipeline.exit_status == EXIT_DONE && (node = listing_next(&listing)) != NULL) {
        climb(sweep, deepest, node->path);
        snprintf(deepest, sizeof deepest, "%s", node->path);
    }
    enum pawl_status listed = listing_end(&listing);
    if (listed == PAWL_OK)
        climb(sweep, deepest, path);
    else if (listed != PAWL_NOT_DIRECTORY)
        sweep->pipeline.exit_status = report_status(listed);
    return pipeline_finish(&sweep->pipeline);
}
