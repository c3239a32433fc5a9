/* handles/history/editor.h: alterations of the tree that can be taken back. Between edit_begin and
 * its end they alter only nodes, accounts and the history. What cannot be undone (notices, stale
 * handles, ACLs in force, records) follows at edit_commit. Nothing here refuses: callers check
 * first. */
#pragma once

#include "handles/state.h"

struct new_node {
    struct text path;
    enum pawl_kind kind;
    enum pawl_lifetime lifetime;
    uint64_t session;
    struct account *creator;
    struct bytes contents;
    const struct acl *source; /* It may be no more open than this; or NULL. */
};

/* Forgets the consequences of the change before. Takes no revision. */
void edit_begin(struct handles *handles, uint64_t time_ms);
/* Makes the edits so far final, for a change of several steps. */
void edit_settle(struct handles *handles);
void edit_commit(struct handles *handles);
void edit_roll_back(struct handles *handles);

/* With no parent it makes the root. */
struct node *edit_create(struct handles *handles, struct node *parent, const struct new_node *plan);
/* Each of these three takes over the caller's reference. */
void edit_write(struct handles *handles, struct node *node, struct contents *contents);
void edit_set_acl(struct handles *handles, struct node *node, struct acl *acl);
/* The same, but it leaves an ephemeral directory ephemeral. */
void edit_replace_acl(struct handles *handles, struct node *node, struct acl *acl);
/* A lock makes its path of ephemeral directories, and what is stored in one must not go with the
 * lock. This makes a directory permanent, with its parents; a file keeps its lifetime. A permanent
 * child and a change of ACL do so by themselves. */
void edit_make_permanent(struct handles *handles, struct node *node);
bool edit_can_make_permanent(const struct handles *handles, const struct node *node);
void edit_delete(struct handles *handles, struct node *node);
/* Deletes it if it is ephemeral and nothing keeps it. */
void edit_delete_if_unused(struct handles *handles, struct node *node);
