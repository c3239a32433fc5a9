#include "handles/locks/backlogs.h"

static int compare_backlogs(const struct backlog *left, const struct backlog *right)
{
    return tree_compare_paths(left->path, right->path);
}

RB_GENERATE(backlog_tree, backlog, by_path, compare_backlogs)

struct backlog *backlogs_find(const struct backlog_tree *backlogs, struct text path)
{
    struct backlog key = {.path = path};
    return TREE_FIND(backlog_tree, backlogs, &key);
}

struct backlog *backlogs_get(struct backlog_tree *backlogs, struct text path)
{
    struct backlog *backlog = backlogs_find(backlogs, path);
    if (backlog != NULL) return backlog;
    backlog = memory_zeroed(sizeof *backlog + path.size);
    backlog->path = text_place(backlog->storage, path);
    TAILQ_INIT(&backlog->groups);
    RB_INSERT(backlog_tree, backlogs, backlog);
    return backlog;
}

void backlogs_remove(struct backlog_tree *backlogs, struct backlog *backlog)
{
    INVARIANT(TAILQ_EMPTY(&backlog->groups));
    RB_REMOVE(backlog_tree, backlogs, backlog);
    free(backlog);
}

static struct handle_group *make_group(struct node *node, struct backlog *backlog)
{
    struct handle_group *group = memory_allocate(sizeof *group);
    *group = (struct handle_group){node, backlog};
    TAILQ_INIT(&group->handles);
    return group;
}

struct handle_group *group_of_node(struct node *node)
{
    struct node_refs *refs = node_get_refs(node);
    if (refs->handles == NULL) refs->handles = make_group(node, NULL);
    return refs->handles;
}

struct handle_group *group_of_backlog(struct backlog *backlog)
{
    if (TAILQ_EMPTY(&backlog->groups)) {
        struct handle_group *group = make_group(NULL, backlog);
        TAILQ_INSERT_TAIL(&backlog->groups, group, in_backlog);
    }
    return TAILQ_FIRST(&backlog->groups);
}

static void leave_node(struct handle_group *group)
{
    node_refs(group->node)->handles = NULL;
    node_drop_idle_refs(group->node);
    group->node = NULL;
}

void group_move_to_backlog(struct handle_group *group, struct backlog *backlog)
{
    leave_node(group);
    group->backlog = backlog;
    TAILQ_INSERT_TAIL(&backlog->groups, group, in_backlog);
}

void group_free(struct handle_group *group)
{
    if (group->node != NULL)
        leave_node(group);
    else
        TAILQ_REMOVE(&group->backlog->groups, group, in_backlog);
    free(group);
}
