#include "handles/history/view.h"

#include "handles/access/acl.h"
#include "handles/history/history.h"
#include "handles/tree/denial.h"
#include "handles/tree/tree.h"

#include <inttypes.h>

enum pawl_status view_refuse_gone(uint64_t revision, uint64_t oldest, struct refusal *refusal)
{
    refuse(refusal, PAWL_HISTORY_GONE,
           "revision %" PRIu64 " has left the history, whose oldest is %" PRIu64
           ": start again from the present",
           revision, oldest);
    refusal->failure.detail = oldest;
    return PAWL_HISTORY_GONE;
}

enum pawl_status view_open(struct view *view, const struct handles *handles, struct text principal,
                           uint64_t revision, struct refusal *refusal)
{
    *view = (struct view){handles, principal, handles->revision, handles->history.end};
    if (revision == 0) return PAWL_OK;
    if (revision > handles->revision)
        return refuse(refusal, PAWL_INVALID,
                      "revision %" PRIu64 " lies in the future: the cell is at %" PRIu64, revision,
                      handles->revision);
    if (revision < handles->history.floor)
        return view_refuse_gone(revision, handles->history.floor, refusal);
    view->revision = revision;
    view->place = events_after(&handles->history, revision);
    return PAWL_OK;
}

static struct node *grave_from(const struct view *view, const struct node *parent, struct text name,
                               uint64_t place)
{
    if (view->place == view->handles->history.end) return NULL;
    struct node key = {.path = name, .last_event = place};
    return TREE_FROM(grave_tree, &parent->graves, &key);
}

struct node *view_child(const struct view *view, const struct node *parent, struct text name)
{
    /* Of the nodes that have had the name, only the first to outlast the view can be in it. */
    struct node *node = grave_from(view, parent, name, view->place);
    if (node == NULL || !text_equal(tree_name(node), name)) node = tree_child(parent, name);
    return node != NULL && node->instance <= view->revision ? node : NULL;
}

const struct node *view_next_name(const struct view *view, const struct node *parent,
                                  struct text name)
{
    struct node *child = tree_child_from(parent, name);
    if (child != NULL && text_equal(tree_name(child), name)) child = RB_NEXT(child_tree, , child);
    const struct node *grave = grave_from(view, parent, name, UINT64_MAX);
    if (child == NULL || grave == NULL) return child != NULL ? child : grave;
    return bytes_compare(text_bytes(child->path), text_bytes(grave->path)) <= 0 ? child : grave;
}

const struct version *view_version(const struct view *view, const struct node *node)
{
    const struct version *version = &node->now;
    for (uint64_t place = node->last_event; place >= view->place;) {
        const struct event *event = events_at(&view->handles->history, place);
        version = &event->prior;
        place = event->earlier_block >= view->place ? event->earlier_block : event->previous;
    }
    return version;
}

/* Whether `above`, which is at or over the grave's path, has shut the principal out since. */
static bool has_closed_since(const struct handles *handles, struct text principal,
                             const struct node *above, const struct node *grave)
{
    if (acl_allows(handles, above->now.acl, RIGHT_READ, principal)) return false;
    struct view deletion = {.handles = handles, .place = grave->last_event};
    return above->instance >= events_at(&handles->history, grave->last_event)->revision ||
           view_version(&deletion, above)->acl_generation != above->now.acl_generation;
}

bool view_hides_grave(const struct handles *handles, struct text principal, const struct node *node)
{
    if (!node->deleted) return false;
    for (const struct node *above = node; above->deleted; above = above->parent)
        if (has_closed_since(handles, principal, above->parent, node)) return true;
    return has_closed_since(handles, principal, tree_nearest(handles, node->path), node);
}

bool view_may_read(const struct view *view, const struct node *node, const struct version *version)
{
    return acl_allows(view->handles, node->now.acl, RIGHT_READ, view->principal) &&
           (version->acl == node->now.acl ||
            acl_allows(view->handles, version->acl, RIGHT_READ, view->principal)) &&
           !view_hides_grave(view->handles, view->principal, node);
}

enum pawl_status view_find(const struct view *view, struct text path, struct node **node,
                           struct refusal *refusal)
{
    struct node *nearest = tree_find(view->handles, path);
    if (nearest == NULL || nearest->instance > view->revision) nearest = view->handles->root;
    if (nearest->instance > view->revision) return tree_refuse_missing(path, refusal);
    while (nearest->path.size < path.size) {
        struct node *child = view_child(view, nearest, tree_next_part(path, nearest->path.size));
        if (child == NULL) break;
        nearest = child;
    }
    /* That a node is absent is for readers of the directory above it. */
    RETURN_IF_REFUSED(
        denial_require(view->handles, nearest, RIGHT_READ, view->principal, path, refusal));
    if (!view_may_read(view, nearest, view_version(view, nearest)))
        return refuse(refusal, PAWL_DENIED,
                      "%.*s may not read %.*s as it was then: read a later revision",
                      TEXT_ARGUMENTS(view->principal), TEXT_ARGUMENTS(path));
    *node = nearest;
    return nearest->path.size == path.size ? PAWL_OK : tree_refuse_missing(path, refusal);
}
