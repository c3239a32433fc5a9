/* handles/access/acl_list.h: ACL lists, which give rights on one node to the holders of
 * credentials. Each distinct list is kept once, is never altered, and is shared by reference. No
 * list at all, which is NULL or no entries, allows everything. */
#pragma once

#include "handles/access/credentials.h"

struct acl_list {
    RB_ENTRY(acl_list) by_entries;
    size_t references;
    size_t uses;             /* By nodes in the tree. */
    size_t bytes;            /* About what each stored copy of it takes. */
    acl_entry_array entries; /* These three have an item for each entry. */
    acl_entry_array masked;  /* With each digest as "user:x". */
    struct party *parties;
};

RB_HEAD(acl_list_tree, acl_list);
RB_PROTOTYPE(acl_list_tree, acl_list, by_entries, )

/* A list in the making, which borrows its ids. */
struct list_draft {
    acl_entry_array entries; /* They may lie in `room`, so never copy a draft. */
    size_t bytes;
    struct acl_entry room[PAWL_MAX_ACL_ENTRIES];
};

/* Drafts the list to store for what a client gave: without duplicates, with `auth` replaced by the
 * credentials, which may be NULL, and with no entries if it is just world:anyone with all rights.
 * Credentials other than digests count only if they are `believed`. */
enum pawl_status acl_list_draft(struct list_draft *draft, acl_entry_array given,
                                const struct credentials *credentials, bool believed,
                                struct refusal *refusal);
/* Drafts a list that gives nobody a right that either of the two does not. */
void acl_list_draft_within(struct list_draft *draft, const struct acl_list *first,
                           const struct acl_list *second);
/* Whether stored entries are ones that a draft could have had. */
bool acl_list_is_sound(acl_entry_array entries);

/* A reference to the list that has a draft's entries. */
struct acl_list *acl_list_take(struct acl_list_tree *lists, acl_entry_array entries);
void acl_list_drop(struct acl_list_tree *lists, struct acl_list *list);
bool acl_list_has_entries(const struct acl_list *list, acl_entry_array entries);
/* What the one copy in memory weighs in the budget. */
uint64_t acl_list_weight(const struct acl_list *list);

/* Whether the list gives any of the `rights` to the holder of the credentials. */
bool acl_list_gives(const struct acl_list *list, uint32_t rights,
                    const struct credentials *credentials, bool believed);
/* The list as a client reads it, where no list is world:anyone with all rights. */
acl_entry_array acl_list_shown(const struct acl_list *list, bool with_hashes);
