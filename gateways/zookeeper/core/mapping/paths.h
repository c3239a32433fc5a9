/* gateways/zookeeper/core/mapping/paths.h: between a ZooKeeper client's paths and the cell's. No
 * path that a client can send leads outside the root. */
#pragma once

#include "gateways/zookeeper/core/base/context.h"

#define ZK_OWN_NODE "/zookeeper"
#define ZK_CONFIG_NODE "/zookeeper/config"
#define ZK_QUOTA_NODE "/zookeeper/quota"

/* The cell's path, in the context's scratch memory. Empty if no node can have that path. `flags`
 * are a create's, since a sequential name is only a prefix. */
struct text zk_path_to_cell(struct zk_context *context, struct text path, uint32_t flags);
/* `path` is at or beneath the root. The result borrows from it. */
struct text zk_path_from_cell(const struct zk_context *context, struct text path);
/* Whether ZooKeeper lets a new node have these characters. Its Java client refuses the rest. */
bool zk_path_is_portable(struct text path);
/* Whether it is one of the nodes that ZooKeeper itself keeps, which nobody may delete. */
bool zk_path_is_special(struct text path);
