#include "handles/history/history.h"

/* Dropping an edit reads its node and its contents, which have long left the processor's cache. */
#define PREFETCH_EDITS 8
/* With this, even the lightest edit outweighs its entries in the edit index. */
#define SPARE_WEIGHT 8

_Static_assert(EDITS_PER_BLOCK <= UINT8_MAX + 1, "a step within a block must fit its field");

void history_init(struct history *history, struct tree *tree, size_t max_bytes)
{
    *history = (struct history){.tree = tree, .first = 1, .end = 1, .max_bytes = max_bytes};
}

struct edit *history_push(struct history *history)
{
    size_t block = history->end / EDITS_PER_BLOCK - history->first / EDITS_PER_BLOCK;
    if (block == history->blocks.size / sizeof(void *)) {
        INVARIANT((history->end + EDITS_PER_BLOCK) >> PLACE_BITS == 0);
        void *edits = memory_allocate(EDITS_PER_BLOCK * sizeof(struct edit));
        buffer_append(&history->blocks, &edits, sizeof edits);
    }
    return history_at(history, history->end++);
}

void history_chain(struct history *history, uint64_t place)
{
    struct edit *edit = history_at(history, place);
    uint64_t previous = edit->node->last_edit;
    edit->node->last_edit = place;
    edit->back_in_block = 0;
    edit->back_to_block = 0;
    if (previous < history->first) return;
    if (previous / EDITS_PER_BLOCK == place / EDITS_PER_BLOCK) {
        edit->back_in_block = (uint8_t)(place - previous);
        previous = edit_earlier_block(history_at(history, previous), previous);
    }
    if (previous >= history->first) edit->back_to_block = (uint32_t)(place - previous);
}

void edit_keep_children(struct edit *edit, const struct child_counts *counts)
{
    edit->prior_children = NULL;
    if ((counts->revision | counts->count | counts->created) == 0) return;
    edit->prior_children = memory_allocate(sizeof *counts);
    *edit->prior_children = *counts;
}

size_t edit_weight(const struct edit *edit)
{
    size_t weight = sizeof *edit + SPARE_WEIGHT;
    if (edit->prior_children != NULL) weight += sizeof(struct child_counts) + MALLOC_OVERHEAD;
    if (edit->type == EDIT_WRITTEN || edit->type == EDIT_DELETED)
        weight += CONTENTS_OVERHEAD + contents_size(edit->prior.contents);
    if (edit->type == EDIT_DELETED) weight += NODE_PRICE;
    if (edit->type == EDIT_ACL || edit->type == EDIT_DELETED) {
        const struct acl_list *list = acl_list_of(edit->prior.acl);
        weight += acl_stored_bytes(edit->prior.acl) + (list != NULL ? acl_list_weight(list) : 0);
    }
    /* Each stored edit repeats the path, so this bounds the disk too. */
    return weight + edit->node->path_size;
}

struct edit *history_record(struct history *history, struct node *node, enum edit_type type,
                            const struct account *actor)
{
    INVARIANT(!node->deleted);
    history->recorded_count++;
    struct edit *edit = history_push(history);
    edit->revision = history->tree->revision;
    edit->type = (uint8_t)type;
    edit->node = node;
    edit->actor = actor;
    edit->prior = node->now;
    edit_keep_children(edit, &node_extra(node)->counts);
    edit->token = 0;
    history_chain(history, history->end - 1);
    size_t weight = edit_weight(edit);
    history->bytes += weight;
    history->unsaved_bytes += weight;
    history->recorded_bytes += weight;
    return edit;
}

struct edit history_pop(struct history *history)
{
    struct edit edit = *history_at(history, --history->end);
    size_t weight = edit_weight(&edit);
    history->bytes -= weight;
    history->unsaved_bytes -= weight;
    edit.node->last_edit = edit_previous(&edit, history->end);
    node_set_children(edit.node, *edit_prior_children(&edit));
    free(edit.prior_children);
    edit.prior_children = NULL;
    return edit;
}

/* Notes in the edit's node, and in the directories above it, that the edit has left the history.
 * watch_can_start uses that to let a watch from before the floor go on if it has missed nothing. */
static void note_trimmed(struct history *history, const struct edit *edit)
{
    if (!history->has_trimmed) history->first_floor = history->floor;
    history->has_trimmed = true;
    if (!edit_is_reported(edit)) return;
    struct node *node = edit->node;
    if (edit_is_about_leader(edit)) node_get_extra(node)->trimmed.leader = edit->revision;
    for (struct node *above = node->parent; above != NULL; above = above->parent) {
        struct trimmed *below = &node_get_extra(above)->trimmed;
        if (above == node->parent) {
            below->child = edit->revision;
            if (edit->type == EDIT_DELETED) below->child_deleted = edit->revision;
        }
        if (below->descendant == edit->revision) break;
        below->descendant = edit->revision;
    }
}

static void drop_oldest(struct history *history)
{
    if (history->first + PREFETCH_EDITS < history->end) {
        const struct edit *later = history_at(history, history->first + PREFETCH_EDITS);
        node_prefetch(later->node);
        contents_prefetch(later->prior.contents, sizeof(struct contents));
    }
    struct edit *edit = history_at(history, history->first);
    size_t weight = edit_weight(edit);
    history->bytes -= weight;
    if (history->first >= history->counted_from) history->unsaved_bytes -= weight;
    note_trimmed(history, edit);
    history->floor = edit->revision;
    free(edit->prior_children);
    if (edit->type == EDIT_WRITTEN) contents_drop(edit->prior.contents);
    if (edit->type == EDIT_ACL) acl_drop(history->tree->acls, edit->prior.acl);
    if (edit->type == EDIT_DELETED) {
        node_remove_tombstone(edit->node);
        tree_free_node(history->tree, edit->node);
    }
    if (++history->first % EDITS_PER_BLOCK == 0) {
        free(*(void **)history->blocks.data);
        buffer_consume(&history->blocks, sizeof(void *));
    }
}

void history_trim(struct history *history, uint64_t place, size_t max_bytes)
{
    while (history->first < place &&
           (history->bytes > max_bytes ||
            history_at(history, history->first)->revision == history->floor))
        drop_oldest(history);
}

void history_forget(struct history *history)
{
    history_trim(history, history->end, 0);
    history->floor = history->tree->revision;
    history->has_trimmed = false;
}

void history_free(struct history *history)
{
    history_trim(history, history->end, 0);
    for (size_t i = 0; i < history->blocks.size / sizeof(void *); i++)
        free(((void **)history->blocks.data)[i]);
    buffer_free(&history->blocks);
}

uint64_t history_after(const struct history *history, uint64_t revision)
{
    uint64_t low = history->first;
    uint64_t high = history->end;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (history_at(history, middle)->revision > revision)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
