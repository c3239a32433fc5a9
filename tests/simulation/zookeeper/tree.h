/* tests/simulation/zookeeper/tree.h: what ZooKeeper would answer. It keeps every version of every
 * node, so that a reply can be held against the tree at the zxid that the reply names. It shares no
 * code with the gateway, the state machine or the model of the cell. */
#pragma once

#include "tests/simulation/cell/sim.h"
#include "tests/simulation/zookeeper/records.h"

struct zoo_version {
    uint64_t from; /* The zxid. */
    bool exists;
    uint64_t czxid;
    uint64_t mzxid;
    uint64_t pzxid;
    uint64_t ctime;
    uint64_t mtime;
    int32_t version;
    int32_t cversion;
    int32_t aversion;
    int32_t children;
    int32_t sequence; /* The children that it has ever had. */
    uint64_t owner;
    enum zk_create_mode mode;
    struct bytes data;
    bool null;
    struct zoo_acl acl;
};

/* A path, whether or not a node has it now. */
struct zoo_node {
    struct text path;
    unsigned bit; /* As zoo_path_bit gives. */
    struct zoo_node *parent;
    VECTOR_OF(struct zoo_node *) children; /* By name. */
    VECTOR_OF(struct zoo_version) versions;
};

/* What a watch could report. A create or a delete makes two: the node's, and then its parent's. */
struct zoo_trigger {
    uint64_t zxid;
    enum zk_event_type type;
    const struct zoo_node *node;
    size_t version; /* The place of the one whose ACL says who may hear of it. */
};

/* Starts zeroed but for `sim`, and has no root until one is added. */
struct zoo_tree {
    struct sim *sim;
    uint64_t zxid; /* The owner sets these two before each change. */
    uint64_t time_ms;
    VECTOR_OF(struct zoo_node *) nodes;
    VECTOR_OF(struct zoo_trigger) triggers;
    VECTOR_OF(struct zoo_node *) edited; /* One for each version that the write in hand made. */
};

void zoo_tree_free(struct zoo_tree *tree);
struct zoo_node *zoo_tree_node(struct zoo_tree *tree, struct text path);
/* NULL if there was no such node then. */
const struct zoo_version *zoo_node_at(const struct zoo_node *node, uint64_t zxid);
const struct zoo_version *zoo_node_now(const struct zoo_node *node);
bool zoo_allows(const struct zoo_version *version, unsigned identities, unsigned rights);
bool zoo_tree_has_ephemerals(const struct zoo_tree *tree, uint64_t session);

/* Each appends the body of the reply. */
enum zk_error zoo_tree_write(struct zoo_tree *tree, uint64_t session,
                             const struct zoo_request *request, struct buffer *body);
enum zk_error zoo_tree_read(struct zoo_tree *tree, uint64_t session,
                            const struct zoo_request *request, uint64_t zxid, struct buffer *body);

/* Changes that no ZooKeeper client asked for. A new node takes its parent's ACL. */
void zoo_tree_add(struct zoo_tree *tree, struct zoo_node *node, struct bytes data);
void zoo_tree_set(struct zoo_tree *tree, struct zoo_node *node, struct bytes data);
void zoo_tree_remove(struct zoo_tree *tree, struct zoo_node *node);
