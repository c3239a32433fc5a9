/* handles/history/editor.h: the only way to alter nodes, apart from a parent's sequence counter,
 * which files_create sets. An editor lasts for one change. It records each edit in the history and
 * touches only nodes and accounts, so that it can undo them all if the change is refused. What
 * cannot be undone waits for operations/commit.h. Nothing here refuses: callers check first. */
#pragma once

#include "handles/history/history.h"
#include "handles/history/trail.h"

struct editor {
    struct tree *tree;
    struct history *history;
    uint64_t time_ms;    /* The change's, from the log. */
    uint64_t first;      /* The place of the change's first edit. */
    uint64_t unsettled;  /* The place of the first edit that can still be undone. */
    struct trail *trail; /* NULL before cell version 2. */
    struct actor actor;  /* Set it with editor_act_for. */
    uint64_t unaudited;  /* The place of the first edit that the trail has not been given. */
};

struct new_node {
    struct text path;
    enum pawl_kind kind;
    enum pawl_lifetime lifetime;
    uint64_t session; /* Its owner, if it goes with a session. */
    uint64_t ttl_ms;
    struct account *creator;
    struct bytes contents;
    bool is_null;
    const acl_entry_array *list; /* A draft's entries; or NULL to take its parent's list. */
    const struct acl *source;    /* It may be no more open than this; or NULL. */
};

/* It takes no revision: the caller raises the tree's. */
static inline struct editor editor_begin(struct history *history, struct trail *trail,
                                         uint64_t time_ms)
{
    return (struct editor){history->tree,
                           history,
                           time_ms,
                           history->end,
                           history->end,
                           trail,
                           .unaudited = history->end};
}

/* These two write to the audit trail, which cannot be undone. The first adds the edits so far. The
 * second adds an event after those, and gives it the present revision and time. */
void editor_audit_edits(struct editor *editor);
void editor_audit(struct editor *editor, struct trail_event *event);

/* Says whose the edits from here on are. It audits earlier edits, so call it before the first edit
 * or once nothing can refuse the change. */
static inline void editor_act_for(struct editor *editor, struct actor actor)
{
    if (editor->trail == NULL) return;
    if (editor->unaudited < editor->history->end) editor_audit_edits(editor);
    editor->actor = actor;
}

/* Undoes the edits that have not been settled. */
void editor_roll_back(struct editor *editor);

/* With no parent it makes the root. */
struct node *editor_add(struct editor *editor, struct node *parent, const struct new_node *plan);
/* The node has no children. If it may have a leader, call locks_delete_node instead. */
void editor_delete(struct editor *editor, struct node *node);
/* Whether the node is ephemeral and has no handle and no child, so that it must be deleted. */
bool editor_is_unused(const struct node *node);

/* Each of these three takes over the caller's reference. */
void editor_write(struct editor *editor, struct node *node, struct contents *contents,
                  const struct account *writer, bool is_null);
void editor_set_acl(struct editor *editor, struct node *node, struct acl *acl);
/* Like editor_set_acl, but it leaves an ephemeral directory ephemeral. */
void editor_replace_acl(struct editor *editor, struct node *node, struct acl *acl);

/* A lock makes its path of ephemeral directories, and what is stored in one must not go with the
 * lock. This makes a directory permanent, with its parents; a file keeps its lifetime. Adding a
 * permanent child and setting an ACL call it by themselves. */
void editor_make_permanent(struct editor *editor, struct node *node);
bool editor_can_make_permanent(const struct editor *editor, const struct node *node);

/* Sets those that are not zero. No watch reports it. */
void editor_set_counters(struct editor *editor, struct node *node,
                         const struct node_counters *counters);

/* The node's lock has gone from free to held. */
void editor_count_lock(struct editor *editor, struct node *node);
/* Records an EDIT_ELECTED or an EDIT_VACATED, for watchers. The node stays as it is. */
void editor_note_leader(struct editor *editor, struct node *node, enum edit_type type,
                        uint64_t token);
