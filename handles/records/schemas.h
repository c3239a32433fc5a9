/* handles/records/schemas.h: the stored form of each record. docs/internals/state-machine.md lists
 * the keys. Fields are only ever appended. */
#pragma once

#include "handles/history/history.h"
#include "handles/locks/handle_table.h"

struct stored_budget {
    voter_budget_array voters;
    uint64_t reserve_start_bytes;
};

struct stored_cell {
    uint64_t cell;
    uint64_t revision;
    ARRAY_OF(struct stored_budget) budget; /* One, or none. */
};

struct stored_account {
    struct pawl_quota limit;
    uint64_t revoked_before_us;
};

/* Grants are apart from the files' names, so that version 1's code can load the record and go on to
 * say that it is too old for the cell. */
struct stored_acl {
    struct acl_names files;
    struct text read_grants;
    struct text write_grants;
    acl_entry_array list;
};

struct stored_delay {
    struct text path;
    uint32_t length_ms;
    uint64_t session;
    uint64_t since_ms;
    enum pawl_lock_mode mode;
    struct stored_acl acl;
    struct text principal; /* Who pays for it, if anyone. */
};

/* `bytes` is empty if the contents are stored apart. */
struct stored_contents {
    uint32_t size;
    struct bytes bytes;
};

/* What a node has from its creation, and its ACL. */
struct stored_identity {
    enum pawl_kind kind;
    enum pawl_lifetime lifetime;
    uint64_t owner;
    uint64_t instance;
    uint64_t created_ms;
    struct stored_acl acl;
    uint64_t ttl_ms;
};

struct stored_version {
    uint64_t revision;
    uint64_t content_generation;
    uint64_t lock_generation;
    uint64_t acl_generation;
    struct child_counts children;
    uint64_t modified_ms;
    bool is_null;
    bool shows_writer;
};

struct stored_node {
    struct stored_identity identity;
    struct stored_version version;
    struct text creator;
    struct text writer;
    struct stored_contents contents;
};

struct stored_session {
    struct text principal;
    uint64_t last_handle;
    bool barred;
    bool ended;
    bool expired;
    bool identified;
    credential_array credentials;
};

struct stored_handle {
    uint64_t session;
    uint64_t number;
    struct text path; /* Empty once it has been told that it is stale. */
    uint32_t flags;
    uint32_t lock_delay_ms;
    struct fence fence;
    struct claim claim; /* Only its numbers. */
    struct stored_contents value;
};

struct stored_history_start {
    uint64_t first;
    uint64_t floor;
};

/* A chunk is these, one after another. */
struct stored_edit {
    uint64_t revision;
    enum edit_type type;
    struct text path;
    struct stored_version prior;
    struct bytes prior_contents; /* Only if the edit replaced or deleted them. */
    uint64_t token;
    ARRAY_OF(struct stored_identity) identity; /* One for a deletion, an ACL or counters. */
    struct text actor;
    struct text prior_writer; /* Only with prior contents, and if that version shows it. */
};

struct stored_trail_block {
    uint64_t after;
    ARRAY_OF(struct text) principals;
    ARRAY_OF(struct stored_acl) acls;
    struct bytes events; /* As history/trail.c encodes them. */
};

extern const struct schema stored_cell_schema;
extern const struct schema stored_account_schema;
extern const struct schema stored_delay_schema;
extern const struct schema stored_node_schema;
extern const struct schema stored_session_schema;
extern const struct schema stored_handle_schema;
extern const struct schema stored_history_start_schema;
extern const struct schema stored_edit_schema;
extern const struct schema stored_trail_block_schema;

struct stored_acl stored_acl_of(const struct acl *acl);
/* A reference to that ACL, which is `model` if they are alike; NULL if the fields make no sense. */
struct acl *stored_make_acl(struct acls *acls, struct decoder *decoder, struct acl *model,
                            const struct stored_acl *stored);
struct stored_version stored_version_of(const struct version *version,
                                        const struct child_counts *children);
/* False if a number is too large. It leaves zero what the stored form does not hold. */
bool stored_make_version(const struct stored_version *stored, struct version *version);
struct stored_identity stored_identity_of(const struct node *node, const struct version *version);
/* A node with no contents or creator, not yet inserted; NULL if the fields make no sense. */
struct node *stored_make_node(struct tree *tree, struct decoder *decoder, struct node *parent,
                              struct text path, const struct stored_identity *identity,
                              const struct stored_version *version);
