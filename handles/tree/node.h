/* handles/tree/node.h: a node, as all the parts see it. Only history/editor.c alters what a client
 * can read of one, so that each alteration is in the history and can be undone. */
#pragma once

#include "common/api/validate.h"
#include "handles/access/account.h"
#include "handles/access/acl.h"

#define PLACE_BITS 48

/* The part of a node that alters, but for its children. The history keeps earlier versions. The
 * numbers are those of struct pawl_stat. Memory has one of these for each node and each edit, so it
 * is packed: 48 bits hold a time for 8,000 years, and 100,000 changes a second for 80. */
struct __attribute__((packed, aligned(2))) version {
    struct contents *contents;
    struct acl *acl;
    uint64_t revision;
    uint64_t content_generation : NODE_COUNTER_BITS;
    uint64_t lock_generation : NODE_COUNTER_BITS;
    uint64_t acl_generation : NODE_COUNTER_BITS;
    uint64_t created_ms : NODE_COUNTER_BITS;
    uint64_t modified_ms : NODE_COUNTER_BITS;
    unsigned writer : ACCOUNT_NUMBER_BITS; /* It pays for the contents. */
    unsigned lifetime : 3;                 /* An enum pawl_lifetime. */
    bool is_null : 1;
    /* It was written at cell version 2 or later. Version 1 stores no writer for empty contents, and
     * no result at that version may show one. */
    bool shows_writer : 1;
};

/* What a stat says of a node's children. All are zero until it has had one. */
struct child_counts {
    uint64_t revision;
    uint64_t count;
    uint64_t created;
};

/* The latest revision of each kind of reported edit that has left the history. That of a node's own
 * writes needs no field: it is the revision of its oldest version. */
struct trimmed {
    uint64_t leader;
    uint64_t child;
    uint64_t child_deleted;
    uint64_t descendant;
};

/* What only a parent, or a node that has had a leader, needs. It stays until the node goes. */
struct node_extra {
    struct node *children; /* This and the next are sets of tree/siblings.h. */
    struct node *tombstones;
    struct child_counts counts;
    uint64_t descendants; /* How many nodes are beneath it. */
    struct trimmed trimmed;
    struct node_refs *refs;
};

/* See tree/treap.h. */
struct treap_links {
    struct node *left;
    struct node *right;
};

/* A node that goes with a session has this just before it, in the same block of memory. */
struct ownership {
    struct treap_links links; /* In the set of tree/owned.h. */
    uint64_t session;
};

/* A deleted node stays under its parent, as a tombstone, until its deletion leaves the history.
 * Replicas keep different amounts of history, so no change may look at a tombstone.
 *
 * A replica may hold millions of these, and NODE_PRICE follows their size. What a search by path
 * reads comes last, beside the path. */
struct node {
    struct treap_links siblings; /* Among its parent's children, or its parent's tombstones. */
    struct node *parent;         /* NULL for the root. */
    union {                      /* Use node_refs and node_extra. */
        struct node_refs *bare_refs;
        struct node_extra *extra;
    };
    uint64_t instance; /* The revision that created it. */
    struct version now;
    struct record_state record;
    uint32_t creator; /* The account that pays for the node, its path and its list. */
    uint32_t path_hash;
    struct node *next_in_bucket; /* Of the path index. */
    uint64_t last_edit
        : PLACE_BITS; /* That edit's place in the history, which may have dropped it. */
    unsigned path_size : 11;
    unsigned kind : 1; /* An enum pawl_kind. */
    bool deleted : 1;
    bool is_acl_file : 1;
    bool is_lapsing : 1; /* It is in the index of lapses. */
    bool has_extra : 1;
    char path_bytes[];
};

/* What sessions have on a node, and when it lapses. Most nodes have none of it, so it is allocated
 * apart. locks/ fills in the first two fields; the tree asks only whether they are empty. */
struct node_refs {
    struct handle_group *handles; /* NULL unless it has some. */
    struct lock *lock;            /* NULL unless somebody holds it or waits for it. */
    struct node *node;
    uint64_t ttl_ms;
    uint64_t due_ms; /* See lapses.h. Zero while its children keep it, or it has had none. */
    RB_ENTRY(node_refs) by_due;
};

/* Starts to fetch it into the processor's cache, with the start of its path and its owner. */
static ALWAYS_INLINE void node_prefetch(const struct node *node)
{
    for (size_t i = 0; i <= sizeof *node; i += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)node - sizeof(uint64_t) + i);
    __builtin_prefetch(node->path_bytes + CACHE_LINE_BYTES / 2);
}

static inline struct text node_path(const struct node *node)
{
    return (struct text){node->path_bytes, node->path_size};
}

/* The last part of the path. */
static inline struct text node_name(const struct node *node)
{
    size_t start =
        node->parent != NULL && node->parent->path_size > 1 ? node->parent->path_size : 0;
    return (struct text){node->path_bytes + start + 1, node->path_size - start - 1};
}

/* Blank if the node has none. To alter it, call node_get_extra. */
static inline const struct node_extra *node_extra(const struct node *node)
{
    static const struct node_extra blank;
    return node->has_extra ? node->extra : &blank;
}

static inline struct child_counts node_children(const struct node *node)
{
    return node_extra(node)->counts;
}

static inline bool node_has_children(const struct node *node)
{
    return node_extra(node)->children != NULL;
}

/* NULL if it has none. */
static inline struct node_refs *node_refs(const struct node *node)
{
    return node->has_extra ? node->extra->refs : node->bare_refs;
}

static inline struct lock *node_lock(const struct node *node)
{
    return node_refs(node) != NULL ? node_refs(node)->lock : NULL;
}

/* Only for a node that goes with a session. */
static inline struct ownership *node_ownership(const struct node *node)
{
    return (struct ownership *)node - 1;
}

/* The session that the node goes with, or zero. */
static inline uint64_t node_owner(const struct node *node)
{
    return node->now.lifetime == PAWL_WITH_SESSION ? node_ownership(node)->session : 0;
}

/* From cell version 2. Before it, only a directory does. */
static inline bool node_takes_children(const struct node *node)
{
    return node->kind == PAWL_KIND_DIRECTORY ||
           (node->now.lifetime != PAWL_EPHEMERAL && node->now.lifetime != PAWL_WITH_SESSION &&
            !node->is_acl_file);
}
