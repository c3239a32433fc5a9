#include "handles/history/access_changes.h"

#include "handles/history/view.h"

struct access_search {
    const struct history *history;
    struct text top;
    const struct asker *asker;
    size_t work;
};

static bool may_read(const struct access_search *search, const struct acl *acl)
{
    const struct acls *acls = search->history->tree->acls;
    return acl_allows(acls, acl, RIGHT_READ, search->asker->principal) &&
           acl_list_allows(acls, acl, PAWL_MAY_READ, search->asker);
}

static bool alters_node(struct access_search *search, const struct edit *edit)
{
    const struct node *node = edit->node;
    if (!path_is_within(node_path(node), search->top)) return false;
    if (edit->type == EDIT_ACL)
        return may_read(search, edit->prior.acl) != may_read(search, node->now.acl);
    /* A top that may not be read must not pass for an absent one. */
    if (edit->type == EDIT_CREATED)
        return node->path_size == search->top.size && !may_read(search, edit->prior.acl);
    /* No watch reports the deletion of a node whose path a closed one has taken. */
    return edit->type == EDIT_DELETED && may_read(search, edit->prior.acl) &&
           view_hides_tombstone(search->history, search->asker->principal, node);
}

static bool file_lists(struct access_search *search, struct contents *file)
{
    for (struct text rest = acl_file_lines(contents_bytes(file)); rest.size > 0; search->work++) {
        struct text line = acl_file_take_line(&rest);
        if (text_equal(line, TEXT("*")) || text_equal(line, search->asker->principal)) return true;
    }
    return false;
}

/* It does not ask whether any node of the subtree names that file. */
static bool alters_membership(struct access_search *search, const struct edit *edit)
{
    if (!edit->node->is_acl_file || edit->type > EDIT_DELETED) return false;
    return (edit->type != EDIT_CREATED && file_lists(search, edit->prior.contents)) !=
           (edit->type != EDIT_DELETED && file_lists(search, edit_contents(edit)));
}

/* Tests what the index has for that subtree, from one place to just before another. */
static bool any_edit(struct access_search *search, struct edit_index *index, struct text top,
                     uint64_t from, uint64_t end,
                     bool (*test)(struct access_search *search, const struct edit *edit))
{
    for (; from < end; from += index->segment_edits - from % index->segment_edits) {
        search->work += edit_index_find(index, top, PAWL_RECURSIVE, from);
        const uint64_t *places = (const uint64_t *)index->found.data;
        for (size_t i = 0; i < index->found.size / sizeof *places; i++)
            if (places[i] < end && test(search, history_at(search->history, places[i])))
                return true;
    }
    return false;
}

bool access_changes_found(struct edit_index *index, struct text top, const struct asker *asker,
                          uint64_t after, uint64_t last, size_t *work)
{
    struct access_search search = {index->history, top, asker};
    uint64_t from = history_after(index->history, after);
    uint64_t end = history_after(index->history, last);
    bool found = any_edit(&search, index, top, from, end, alters_node) ||
                 any_edit(&search, index, TEXT(ACL_DIRECTORY), from, end, alters_membership);
    *work += search.work;
    return found;
}
