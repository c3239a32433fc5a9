/* common/base/deadlines.h: things ordered by when they fall due, equal times in the order set. The
 * caller embeds a `struct deadline` and finds its owner with CONTAINER_OF. Both start zeroed. */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

struct deadline {
    RB_ENTRY(deadline) link;
    uint64_t due_ms;
    uint64_t order; /* Zero while it is not set. */
};

struct deadlines {
    RB_HEAD(deadline_tree, deadline) tree;
    uint64_t last_order;
};

/* Sets it, or moves it. */
void deadlines_set(struct deadlines *deadlines, struct deadline *deadline, uint64_t due_ms);
/* Does nothing if it is not set. */
void deadlines_cancel(struct deadlines *deadlines, struct deadline *deadline);
/* Removes and returns the earliest that is due by `now_ms`; NULL if none is. */
struct deadline *deadlines_take_due(struct deadlines *deadlines, uint64_t now_ms);
/* UINT64_MAX if there is none. */
uint64_t deadlines_next_ms(const struct deadlines *deadlines);
