#include "common/base/deadlines.h"

#include <stddef.h>

static int compare(const struct deadline *left, const struct deadline *right)
{
    if (left->due_ms != right->due_ms) return left->due_ms < right->due_ms ? -1 : 1;
    return (left->order > right->order) - (left->order < right->order);
}

RB_GENERATE_INTERNAL(deadline_tree, deadline, link, compare, __attribute__((unused)) static)

static struct deadline *earliest(const struct deadlines *deadlines)
{
    return RB_MIN(deadline_tree, (struct deadline_tree *)&deadlines->tree);
}

void deadlines_set(struct deadlines *deadlines, struct deadline *deadline, uint64_t due_ms)
{
    deadlines_cancel(deadlines, deadline);
    deadline->due_ms = due_ms;
    deadline->order = ++deadlines->last_order;
    RB_INSERT(deadline_tree, &deadlines->tree, deadline);
}

void deadlines_cancel(struct deadlines *deadlines, struct deadline *deadline)
{
    if (deadline->order != 0) RB_REMOVE(deadline_tree, &deadlines->tree, deadline);
    deadline->order = 0;
}

struct deadline *deadlines_take_due(struct deadlines *deadlines, uint64_t now_ms)
{
    struct deadline *deadline = earliest(deadlines);
    if (deadline == NULL || deadline->due_ms > now_ms) return NULL;
    deadlines_cancel(deadlines, deadline);
    return deadline;
}

uint64_t deadlines_next_ms(const struct deadlines *deadlines)
{
    const struct deadline *deadline = earliest(deadlines);
    return deadline != NULL ? deadline->due_ms : UINT64_MAX;
}
