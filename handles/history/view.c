#include "handles/history/view.h"

#include "handles/tree/denial.h"

enum pawl_status view_refuse_gone(uint64_t revision, uint64_t oldest, struct refusal *refusal)
{
    refuse(refusal, PAWL_HISTORY_GONE,
           "revision %" PRIu64 " has left the history, whose oldest is %" PRIu64
           ": start again from the present",
           revision, oldest);
    refusal->failure.detail = oldest;
    return PAWL_HISTORY_GONE;
}

enum pawl_status view_open(struct view *view, const struct history *history,
                           const struct asker *asker, uint64_t revision, struct refusal *refusal)
{
    const struct tree *tree = history->tree;
    *view = (struct view){tree, history, asker, tree->revision, history->end};
    if (revision == 0) return PAWL_OK;
    if (revision > tree->revision)
        return refuse(refusal, PAWL_INVALID,
                      "revision %" PRIu64 " lies in the future: the cell is at %" PRIu64, revision,
                      tree->revision);
    if (revision < history->floor) return view_refuse_gone(revision, history->floor, refusal);
    view->revision = revision;
    view->place = history_after(history, revision);
    return PAWL_OK;
}

static struct node *tombstone_from(const struct view *view, const struct node *parent,
                                   struct text name, uint64_t place)
{
    if (view->place == view->history->end) return NULL;
    return node_tombstone_from(parent, name, place);
}

const struct node *view_child(const struct view *view, const struct node *parent, struct text name)
{
    /* Several nodes may have had the name in turn. The view can hold only the first that was
     * deleted after it, or else the present one. */
    struct node *node = tombstone_from(view, parent, name, view->place);
    if (node == NULL || !text_equal(node_name(node), name)) node = node_child(parent, name);
    return node != NULL && node->instance <= view->revision ? node : NULL;
}

const struct node *view_next_name(const struct view *view, const struct node *parent,
                                  struct text name)
{
    const struct node *child = node_child_after(parent, name);
    const struct node *tombstone = tombstone_from(view, parent, name, UINT64_MAX);
    if (child == NULL || tombstone == NULL) return child != NULL ? child : tombstone;
    return bytes_compare(text_bytes(node_path(child)), text_bytes(node_path(tombstone))) <= 0
               ? child
               : tombstone;
}

/* The node's first edit that the view does not include, or NULL. */
static const struct edit *next_edit(const struct view *view, const struct node *node)
{
    const struct edit *edit = NULL;
    for (uint64_t place = node->last_edit; place >= view->place;) {
        edit = history_at(view->history, place);
        uint64_t short_cut = edit_earlier_block(edit, place);
        place = short_cut >= view->place ? short_cut : edit_previous(edit, place);
    }
    return edit;
}

const struct version *view_version(const struct view *view, const struct node *node)
{
    const struct edit *edit = next_edit(view, node);
    return edit != NULL ? &edit->prior : &node->now;
}

const struct child_counts *view_children(const struct view *view, const struct node *node)
{
    const struct edit *edit = node->has_extra ? next_edit(view, node) : NULL;
    return edit != NULL ? edit_prior_children(edit) : &node_extra(node)->counts;
}

struct pawl_stat view_stat(const struct view *view, const struct node *node)
{
    const struct edit *edit = next_edit(view, node);
    return edit != NULL ? node_stat_as(view->tree, node, &edit->prior, edit_prior_children(edit))
                        : node_stat(view->tree, node);
}

/* Whether `above`, which is at or over the tombstone's path, has shut the principal out since. */
static bool has_closed_since(const struct history *history, struct text principal,
                             const struct node *above, const struct node *tombstone)
{
    if (tree_allows(history->tree, above, RIGHT_READ, principal)) return false;
    struct view deletion = {.history = history, .place = tombstone->last_edit};
    return above->instance >= history_at(history, tombstone->last_edit)->revision ||
           view_version(&deletion, above)->acl_generation != above->now.acl_generation;
}

bool view_hides_tombstone(const struct history *history, struct text principal,
                          const struct node *node)
{
    if (!node->deleted) return false;
    for (const struct node *above = node; above->deleted; above = above->parent)
        if (has_closed_since(history, principal, above->parent, node)) return true;
    return has_closed_since(history, principal, tree_nearest(history->tree, node_path(node)), node);
}

bool view_may_read(const struct view *view, const struct node *node, const struct version *version)
{
    return tree_allows(view->tree, node, RIGHT_READ, view->asker->principal) &&
           (version->acl == node->now.acl ||
            acl_allows(view->tree->acls, version->acl, RIGHT_READ, view->asker->principal)) &&
           !view_hides_tombstone(view->history, view->asker->principal, node);
}

bool view_list_allows(const struct view *view, const struct node *node,
                      const struct version *version)
{
    return tree_list_allows(view->tree, node, PAWL_MAY_READ, view->asker) &&
           (version->acl == node->now.acl ||
            acl_list_allows(view->tree->acls, version->acl, PAWL_MAY_READ, view->asker));
}

enum pawl_status view_find(const struct view *view, struct text path, const struct node **node,
                           struct refusal *refusal)
{
    const struct node *nearest = tree_find(view->tree, path);
    if (nearest == NULL || nearest->instance > view->revision) nearest = view->tree->root;
    if (nearest->instance > view->revision) return denial_refuse_missing(path, refusal);
    while (nearest->path_size < path.size) {
        const struct node *child =
            view_child(view, nearest, tree_next_part(path, nearest->path_size));
        if (child == NULL) break;
        nearest = child;
    }
    /* Only those who may read the directory above an absent node learn that it is absent. */
    RETURN_IF_FAILED(denial_require_read(view->tree, nearest, view->asker, path, refusal));
    const struct version *version = view_version(view, nearest);
    if (!view_may_read(view, nearest, version) ||
        (nearest->path_size == path.size && !view_list_allows(view, nearest, version)))
        return refuse(refusal, PAWL_DENIED,
                      "%.*s may not read %.*s as it was then: read a later revision",
                      TEXT_ARGUMENTS(view->asker->principal), TEXT_ARGUMENTS(path));
    *node = nearest;
    return nearest->path_size == path.size ? PAWL_OK : denial_refuse_missing(path, refusal);
}
