/* handles/operations/write_set.h: the paths whose cached copies a change could make stale. The
 * master invalidates those copies before it proposes the change, so a path that is left out here is
 * a stale read for some client.
 *
 * A session caches a node's stat and contents, and its children's names, under the node's path. So
 * a write, a grant or a new ACL touches that path, and a create or a delete touches the parent's
 * too. Other changes may apply between this walk and the change itself, so each function covers
 * whichever branch is taken and whichever handles are open by then. Too wide a set costs only time.
 */
#pragma once

#include "handles/locks/handle_table.h"

struct write_set_walk {
    const struct tree *tree;
    const struct handle_table *table;
    uint64_t session; /* That makes the change, or that is being swept. */
    path_visitor *visit;
    void *context;
};

typedef enum write_set write_set_finder(const struct write_set_walk *walk,
                                        const struct request *request);

write_set_finder write_set_nothing, write_set_everything;
write_set_finder write_set_of_open, write_set_of_close, write_set_of_claim;
write_set_finder write_set_of_create, write_set_of_set, write_set_of_delete, write_set_of_set_acl;
write_set_finder write_set_of_identify, write_set_of_set_counters;
write_set_finder write_set_of_transact;

void write_set_of_sweep(const struct write_set_walk *walk, uint32_t max_steps);
void write_set_of_lapse(const struct write_set_walk *walk, struct text path);
