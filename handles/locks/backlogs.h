/* handles/locks/backlogs.h: the paths on which an entry ran out of steps. What is left there is a
 * queue to serve, holders to warn, or the handles of deleted nodes to notify. The master logs
 * entries that go on with it.
 *
 * A backlog has no record, since loading finds the same work again. A replica may keep one that has
 * no work left, so no result may depend on whether one exists. */
#pragma once

#include "handles/tree/tree.h"

/* The handles of one node. They reach it through this, so its deletion makes all of them stale at
 * once. It exists while it has a handle. */
struct handle_group {
    struct node *node;       /* NULL once that is deleted. The group is then in: */
    struct backlog *backlog; /* that of the node's path. */
    TAILQ_ENTRY(handle_group) in_backlog;
    TAILQ_HEAD(, handle) handles; /* In the order of opening. */
};

struct backlog {
    RB_ENTRY(backlog) by_path;
    struct text path;
    TAILQ_HEAD(, handle_group) groups; /* In the order of deletion. */
    bool reported;                     /* The master has been told, and owes it an entry. */
    char storage[];
};

RB_HEAD(backlog_tree, backlog);
RB_PROTOTYPE(backlog_tree, backlog, by_path, )

struct backlog *backlogs_find(const struct backlog_tree *backlogs, struct text path);
/* Makes it if need be. */
struct backlog *backlogs_get(struct backlog_tree *backlogs, struct text path);
/* It has no groups left. */
void backlogs_remove(struct backlog_tree *backlogs, struct backlog *backlog);

/* Each makes the group if need be, and a handle must then be added to it. */
struct handle_group *group_of_node(struct node *node);
struct handle_group *group_of_backlog(struct backlog *backlog);
/* Takes the group from its node, which has been deleted and has no lock. */
void group_move_to_backlog(struct handle_group *group, struct backlog *backlog);
/* Its last handle has left. */
void group_free(struct handle_group *group);
