/* handles/tree/node.h: a node, as all the parts see it. Only history/editor.c alters what a client
 * can read of one, so that each alteration is in the history and can be undone. */
#pragma once

#include "common/api/validate.h"
#include "handles/access/account.h"
#include "handles/access/acl.h"

/* The part of a node that alters. The history keeps earlier versions. The numbers are those of
 * struct pawl_stat. */
struct version {
    struct contents *contents;
    struct acl *acl;
    uint64_t revision;
    uint64_t children_revision;
    uint64_t content_generation;
    uint64_t lock_generation;
    uint64_t acl_generation;
    uint64_t child_count;
    uint64_t children_created;
    uint64_t created_ms;
    uint64_t modified_ms;
    enum pawl_lifetime lifetime;
    bool is_null;
};

RB_HEAD(child_tree, node);
RB_HEAD(tombstone_tree, node);

/* For a parent, the latest revision of each kind of reported edit that has left the history. */
struct trimmed_below {
    uint64_t child;
    uint64_t child_deleted;
    uint64_t descendant;
};

/* A deleted node stays under its parent, as a tombstone, until its deletion leaves the history.
 * Replicas keep different amounts of history, so no change may look at a tombstone. */
struct node {
    RB_ENTRY(node) by_name; /* Among its parent's children, or its parent's tombstones. */
    struct text path;
    uint16_t name_offset; /* Where the last part of the path begins. */
    unsigned kind : 1;    /* An enum pawl_kind. */
    bool deleted : 1;
    bool is_acl_file : 1;
    bool is_lapsing : 1; /* It is in the index of lapses. */
    uint32_t path_hash;
    struct node *next_in_bucket; /* Of the path index. */
    struct node *parent;         /* NULL for the root. */
    struct child_tree children;
    struct tombstone_tree tombstones;
    struct version now;
    uint64_t instance;    /* The revision that created it. */
    uint64_t descendants; /* How many nodes are beneath it. */
    uint64_t last_edit;   /* That edit's place in the history, which may have dropped it. */
    uint64_t trimmed;     /* The revision of its latest reported edit that has left the history. */
    struct trimmed_below *trimmed_below; /* NULL until an edit below it has left. */
    struct account *creator;             /* Who pays for the node, its path and its list. */
    struct node_refs *refs;
    struct record_state record;
    char storage[];
};

/* What sessions have on a node, and when it lapses. Most nodes have none of it, so it is allocated
 * apart. locks/ fills in the first two fields; the tree asks only whether they are empty. */
struct node_refs {
    TAILQ_HEAD(, handle) handles; /* In the order of opening. */
    struct lock *lock;            /* NULL unless somebody holds it or waits for it. */
    uint64_t owner;               /* The session that the node goes with, or zero. */
    struct node *node;
    uint64_t ttl_ms;
    uint64_t due_ms; /* See lapses.h. Zero while its children keep it, or it has had none. */
    union {
        RB_ENTRY(node_refs) by_owner;
        RB_ENTRY(node_refs) by_due;
    };
};

RB_PROTOTYPE(child_tree, node, by_name, )
RB_PROTOTYPE(tombstone_tree, node, by_name, )

static inline struct text node_name(const struct node *node)
{
    return (struct text){node->path.data + node->name_offset, node->path.size - node->name_offset};
}

static inline struct lock *node_lock(const struct node *node)
{
    return node->refs != NULL ? node->refs->lock : NULL;
}

static inline uint64_t node_owner(const struct node *node)
{
    return node->refs != NULL ? node->refs->owner : 0;
}

/* From cell version 2. Before it, only a directory does. */
static inline bool node_takes_children(const struct node *node)
{
    return node->kind == PAWL_KIND_DIRECTORY ||
           (node->now.lifetime != PAWL_EPHEMERAL && node->now.lifetime != PAWL_WITH_SESSION &&
            !node->is_acl_file);
}
