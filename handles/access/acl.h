/* handles/access/acl.h: who may do what. A node's ACL is three names; each name has a roster, the
 * parsed form of its file and its grants, so that a check parses and looks up nothing. */
#pragma once

#include "handles/state.h"

#define RESERVED_DIRECTORY "/pawl"
#define ACL_DIRECTORY RESERVED_DIRECTORY "/acl"
#define ADMINISTRATOR "admin"

void acl_start(struct handles *handles);
/* After every ACL has been dropped. */
void acl_stop(struct handles *handles);

/* An ACL is never changed, and is shared by reference. Sharing and dropping accept NULL. */
struct acl *acl_make(struct handles *handles, struct acl_names names);
struct acl *acl_share(struct acl *acl);
void acl_drop(struct handles *handles, struct acl *acl);
/* A node in the tree has taken the ACL, or has left it. Each name that is in use weighs once, and
 * against the cell's budget alone, since many principals' nodes may share it. */
void acl_charge(struct handles *handles, const struct acl *acl);
void acl_refund(struct handles *handles, const struct acl *acl);
struct acl_names acl_names_of(const struct acl *acl);
bool acl_has_names(const struct acl *acl, struct acl_names names);
bool acl_names_are_valid(struct acl_names names);
/* Its names, with each that is not empty in `given` in place of its own and of that one's grants.
 */
struct acl_names acl_names_replacing(const struct acl *acl, struct acl_names given);
/* What its grants add to each stored copy of it. */
size_t acl_grant_bytes(const struct acl *acl);
/* A reference to `acl`, or to a narrower one, that gives nobody a right that `source` does not. */
struct acl *acl_restrict(struct handles *handles, struct acl *acl, const struct acl *source);

bool acl_allows(const struct handles *handles, const struct acl *acl, enum right right,
                struct text principal);
/* The highest node that hides `node` from a reader of the directory whose path has `top_size`
 * bytes: itself, or one between the two. NULL if none does. */
const struct node *acl_hidden_by(const struct handles *handles, const struct node *node,
                                 size_t top_size, struct text principal);

/* Refuses contents that are not a list of principals. */
enum pawl_status acl_check_file(struct text path, struct bytes contents, struct refusal *refusal);
/* Puts a file's contents in force; NULL for a file that is empty or gone. */
void acl_install_file(struct handles *handles, struct text name, struct contents *contents);
