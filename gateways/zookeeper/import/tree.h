/* gateways/zookeeper/import/tree.h: the lasting nodes of an ensemble, held in memory so that all of
 * them can be checked before any is written. The tree owns its nodes and their ACL lists. */
#pragma once

#include "common/api/messages.h"
#include "common/base/buffer.h"
#include "common/base/hash.h"

/* One copy of an ACL list, for all the nodes that have it. */
struct import_list {
    UT_hash_handle hh;
    acl_entry_array entries; /* Without duplicates, as the cell stores it. */
    size_t size;
    uint8_t encoded[]; /* As ZooKeeper sent it. The entries point into this. */
};

struct import_node {
    struct import_node *parent, *first_child, *next_sibling;
    const struct import_list *list;
    struct bytes contents; /* Null has no `data`. */
    struct node_counters counters;
    uint64_t czxid;
    uint64_t ttl_ms;
    enum pawl_lifetime lifetime;
    uint32_t child_count; /* Of those in the tree. */
    bool is_reserved;     /* Part of /zookeeper. It is made empty if absent, and never compared. */

    /* As the cell was last found. */
    bool is_present;
    bool lacks_contents, lacks_list; /* Only a root can be present without them. */
    bool has_counters;
    uint32_t children_present;

    char path[]; /* As ZooKeeper's clients see it. */
};

struct import_tree {
    ARRAY_OF(struct import_node *) nodes; /* Each precedes its subtree. */
    struct import_list *lists;
    uint64_t zxid;               /* The ensemble's, before the first node was read. */
    uint64_t ephemerals;         /* Left out. */
    uint64_t root_children_gone; /* How many the cell's root has had and lost. */
};

/* A node that is in no tree yet. The root has no parent and no name. */
struct import_node *import_node_create(struct import_node *parent, struct text name);
void import_node_set_contents(struct import_node *node, struct bytes contents);
/* Makes it one of its parent's children. */
void import_node_attach(struct import_node *node);
/* For one that was never attached. */
void import_node_free(struct import_node *node);
/* Whether it could have gone by itself, and all beneath it too. */
bool import_node_may_have_lapsed(const struct import_node *node);

/* `encoded` is a list as ZooKeeper sends it. NULL if it is malformed. */
const struct import_list *import_tree_list(struct import_tree *tree, struct bytes encoded);
/* Takes over `root` and all that is attached to it, and adds the reserved nodes. */
void import_tree_plant(struct import_tree *tree, struct import_node *root);
void import_tree_free(struct import_tree *tree);
