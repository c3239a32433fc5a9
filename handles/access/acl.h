/* handles/access/acl.h: who may do what. An ACL is three names, one for each right, and
 * perhaps a list that narrows them. Each name is kept once, with its members already parsed from
 * its file and its grants, so a permission check parses nothing and looks up no file. This part
 * knows nothing of nodes: its caller tells it when a file in ACL_DIRECTORY is written. */
#pragma once

#include "common/api/acl_file.h"
#include "handles/access/acl_list.h"
#include "handles/access/budget.h"
#include "handles/base/contents.h"

#define ADMITTED_FILE "admitted"

enum right {
    RIGHT_READ,
    RIGHT_WRITE,
    RIGHT_CHANGE_ACL,
    RIGHT_COUNT,
};

struct acls {
    RB_HEAD(acl_members_tree, acl_members) names; /* Each that an ACL or a file has. */
    RB_HEAD(acl_tree, acl) all; /* In the order of addresses, so it is never walked. */
    struct acl_members *administrators;
    struct acl_members *roles[ROLE_COUNT];
    struct acl_list_tree lists;
    struct budget *budget;
    uint64_t
        losses; /* Rises whenever a principal may have lost a mention. Replicas differ in it. */
    uint64_t file_changes; /* The same for the contents of any file. */
};

void acls_init(struct acls *acls, struct budget *budget);
/* Call it after every ACL has been dropped. */
void acls_free(struct acls *acls);

/* An ACL is never altered, and is in memory once, shared by reference. Sharing and dropping accept
 * NULL. `list` is a draft's entries, or another ACL's. */
struct acl *acl_make(struct acls *acls, struct acl_names names, acl_entry_array list);
struct acl *acl_share(struct acl *acl);
/* Whether `model`, which may be NULL, has those names and that list. */
bool acl_is_like(const struct acl *model, struct acl_names names, acl_entry_array list);
/* The same as acl_make, but quicker if the ACL is like `model`. */
struct acl *acl_share_or_make(struct acls *acls, struct acl *model, struct acl_names names,
                              acl_entry_array list);
void acl_drop(struct acls *acls, struct acl *acl);
/* A reference to `acl`, or to a narrower one, that gives nobody a right that `source` does not. */
struct acl *acl_restrict(struct acls *acls, struct acl *acl, const struct acl *source);

/* A node in the tree has taken the ACL, or has left it. Each name or list in use weighs once, and
 * against the cell's budget alone, since many principals' nodes may share it. */
void acl_charge(struct acls *acls, const struct acl *acl);
void acl_refund(struct acls *acls, const struct acl *acl);
/* Adds up the weight of the names and lists in use, and sets `uses` to how often they are charged.
 */
uint64_t acls_weigh(const struct acls *acls, uint64_t *uses);

struct text acl_name_for(const struct acl *acl, enum right right);
struct acl_names acl_names_of(const struct acl *acl);
bool acl_has_names(const struct acl *acl, struct acl_names names);
bool acl_names_are_valid(struct acl_names names);
/* The ACL's names, each replaced, grants and all, by the one in `given` unless that is empty. */
struct acl_names acl_names_replacing(const struct acl *acl, struct acl_names given);
/* NULL, and no entries, if it has no list. */
const struct acl_list *acl_list_of(const struct acl *acl);
acl_entry_array acl_entries_of(const struct acl *acl);
/* What its list adds to each stored copy of it, and what its list and grants add. */
size_t acl_list_bytes(const struct acl *acl);
size_t acl_stored_bytes(const struct acl *acl);

/* By the names alone. An administrator has every right. */
bool acl_allows(const struct acls *acls, const struct acl *acl, enum right right,
                struct text principal);
/* By the list alone: whether it gives any of the `rights`, of enum pawl_right. No list binds an
 * administrator's session that has never identified. */
bool acl_list_allows(const struct acls *acls, const struct acl *acl, uint32_t rights,
                     const struct asker *asker);
bool acl_is_administrator(const struct acls *acls, struct text principal);
/* Whether the role's file lists the principal; and that, or whether it is an administrator. */
bool acl_has_role(const struct acls *acls, enum role role, struct text principal);
bool acl_may_act_as(const struct acls *acls, enum role role, struct text principal);
/* Whether the principal's word counts for a session's ip and x509 credentials. */
bool acl_is_believed(const struct acls *acls, struct text principal);
/* PAWL_READ and PAWL_WRITE, for what the ACL lets every principal do. */
uint32_t acl_openness(const struct acls *acls, const struct acl *acl);

/* Refuses contents that are not a list of principals. */
enum pawl_status acl_check_file(struct text path, struct bytes contents, struct refusal *refusal);
/* Puts a file's contents in force; NULL for a file that is empty or gone. */
void acl_install_file(struct acls *acls, struct text name, struct contents *contents);

/* A principal is mentioned by an ACL file that lists its name, and by its grant on a node in the
 * tree. Under an external CA, the cell knows only those, or all if ADMITTED_FILE has "*". It knows
 * ADMINISTRATOR only if the file of that name lists it. */
bool acls_know(const struct acls *acls, struct text principal);
/* Visits every mention. */
void acls_visit_mentions(const struct acls *acls,
                         void (*visit)(void *context, struct text principal), void *context);
