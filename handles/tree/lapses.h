/* handles/tree/lapses.h: the containers and the nodes with a time to live that nothing keeps, in
 * the order in which they fall due. The times only advise the master. They are not stored and may
 * differ between replicas, so no change may depend on one. The editor cannot undo these calls. */
#pragma once

#include "handles/tree/node.h"

#define CONTAINER_LINGER_MS 3000

struct lapses {
    RB_HEAD(lapse_tree, node_refs) by_due;
};

RB_PROTOTYPE(lapse_tree, node_refs, by_due, )

/* Whether the node is of a kind that lapses, and only time keeps it: no child and no claim on its
 * lock. A container must have had a child. This and the stamp are the same on every replica. */
bool lapse_is_possible(const struct node *node);
uint64_t lapse_stamp(const struct node *node);

/* Each does nothing for a node of another lifetime. Call the first for a node that has been edited
 * or loaded; with `children_changed`, a container's wait starts again at `time_ms`. Call the second
 * when a node is deleted, and when its lock is first wanted or is free again. */
void lapses_schedule(struct lapses *lapses, struct node *node, bool children_changed,
                     uint64_t time_ms);
void lapses_review(struct lapses *lapses, struct node *node);

/* See handles_next_lapse_ms and handles_due_lapses. */
uint64_t lapses_next_ms(const struct lapses *lapses);
size_t lapses_list_due(const struct lapses *lapses, uint64_t time_ms, struct lapse *due,
                       size_t most);
