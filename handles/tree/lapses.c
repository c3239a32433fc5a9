#include "handles/tree/lapses.h"

/* A deleted node leaves the index before its successor enters, so paths are distinct. */
static int compare_due(const struct node_refs *left, const struct node_refs *right)
{
    if (left->due_ms != right->due_ms) return ORDER_OF(left->due_ms, right->due_ms);
    return bytes_compare(text_bytes(node_path(left->node)), text_bytes(node_path(right->node)));
}

RB_GENERATE(lapse_tree, node_refs, by_due, compare_due)

static bool children_let_it_go(const struct node *node)
{
    return node_children(node).count == 0 &&
           (node->now.lifetime == PAWL_WITH_TTL || node_children(node).created > 0);
}

bool lapse_is_possible(const struct node *node)
{
    return lifetime_lapses(node->now.lifetime) && !node->deleted && children_let_it_go(node) &&
           node_lock(node) == NULL;
}

uint64_t lapse_stamp(const struct node *node)
{
    return MAX(node->now.revision, node_children(node).revision);
}

static void set_indexed(struct lapses *lapses, struct node *node, bool indexed)
{
    if (indexed == node->is_lapsing) return;
    if (indexed)
        INVARIANT(RB_INSERT(lapse_tree, &lapses->by_due, node_refs(node)) == NULL);
    else
        RB_REMOVE(lapse_tree, &lapses->by_due, node_refs(node));
    node->is_lapsing = indexed;
}

void lapses_review(struct lapses *lapses, struct node *node)
{
    set_indexed(lapses, node, lapse_is_possible(node) && node_refs(node)->due_ms != 0);
}

void lapses_schedule(struct lapses *lapses, struct node *node, bool children_changed,
                     uint64_t time_ms)
{
    if (!lifetime_lapses(node->now.lifetime)) return;
    struct node_refs *refs = node_refs(node);
    set_indexed(lapses, node, false);
    if (!children_let_it_go(node))
        refs->due_ms = 0;
    else if (node->now.lifetime == PAWL_WITH_TTL)
        refs->due_ms = node->now.modified_ms + refs->ttl_ms;
    else if (children_changed || refs->due_ms == 0)
        refs->due_ms = time_ms + CONTAINER_LINGER_MS;
    lapses_review(lapses, node);
}

uint64_t lapses_next_ms(const struct lapses *lapses)
{
    const struct node_refs *first = TREE_FIRST(lapse_tree, &lapses->by_due);
    return first != NULL ? first->due_ms : UINT64_MAX;
}

size_t lapses_list_due(const struct lapses *lapses, uint64_t time_ms, struct lapse *due,
                       size_t most)
{
    size_t count = 0;
    struct node_refs *refs;
    TREE_FOREACH (refs, lapse_tree, &lapses->by_due) {
        if (count == most || refs->due_ms > time_ms) break;
        due[count++] = (struct lapse){node_path(refs->node), lapse_stamp(refs->node)};
    }
    return count;
}
