#include "handles/history/history.h"

void history_init(struct history *history, struct tree *tree, size_t max_bytes)
{
    *history = (struct history){.tree = tree, .first = 1, .end = 1, .max_bytes = max_bytes};
}

struct edit *history_push(struct history *history)
{
    size_t block = history->end / EDITS_PER_BLOCK - history->first / EDITS_PER_BLOCK;
    if (block == history->blocks.size / sizeof(void *)) {
        void *edits = memory_allocate(EDITS_PER_BLOCK * sizeof(struct edit));
        buffer_append(&history->blocks, &edits, sizeof edits);
    }
    return history_at(history, history->end++);
}

void history_chain(struct history *history, uint64_t place)
{
    struct edit *edit = history_at(history, place);
    uint64_t previous = edit->node->last_edit;
    bool same_block =
        previous >= history->first && previous / EDITS_PER_BLOCK == place / EDITS_PER_BLOCK;
    edit->previous = previous;
    edit->earlier_block = same_block ? history_at(history, previous)->earlier_block : previous;
    edit->node->last_edit = place;
}

size_t edit_weight(const struct edit *edit)
{
    size_t weight = sizeof *edit;
    if (edit->type == EDIT_WRITTEN || edit->type == EDIT_DELETED)
        weight += sizeof(struct contents) + contents_size(edit->prior.contents);
    if (edit->type == EDIT_DELETED) weight += sizeof(struct node);
    if (edit->type == EDIT_ACL || edit->type == EDIT_DELETED) {
        const struct acl_list *list = acl_list_of(edit->prior.acl);
        weight += acl_stored_bytes(edit->prior.acl) + (list != NULL ? acl_list_weight(list) : 0);
    }
    /* Each stored edit repeats the path, so this bounds the disk too. */
    return weight + edit->node->path.size;
}

struct edit *history_record(struct history *history, struct node *node, enum edit_type type)
{
    INVARIANT(!node->deleted);
    history->recorded_count++;
    struct edit *edit = history_push(history);
    edit->revision = history->tree->revision;
    edit->type = type;
    edit->node = node;
    edit->prior = node->now;
    edit->contents = node->now.contents;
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
    edit.node->last_edit = edit.previous;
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
    node->trimmed = edit->revision;
    for (struct node *above = node->parent; above != NULL; above = above->parent) {
        if (above->trimmed_below == NULL)
            above->trimmed_below = memory_zeroed(sizeof *above->trimmed_below);
        struct trimmed_below *below = above->trimmed_below;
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
    struct edit *edit = history_at(history, history->first);
    size_t weight = edit_weight(edit);
    history->bytes -= weight;
    if (history->first >= history->counted_from) history->unsaved_bytes -= weight;
    note_trimmed(history, edit);
    history->floor = edit->revision;
    if (edit->type == EDIT_WRITTEN) contents_drop(edit->prior.contents);
    if (edit->type == EDIT_ACL) acl_drop(history->tree->acls, edit->prior.acl);
    if (edit->type == EDIT_DELETED) {
        RB_REMOVE(tombstone_tree, &edit->node->parent->tombstones, edit->node);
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
