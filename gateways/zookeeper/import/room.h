/* gateways/zookeeper/import/room.h: whether the nodes that a survey found missing would fit in the
 * caller's quotas and the cell's memory budget. */
#pragma once

#include "gateways/zookeeper/import/problems.h"
#include "gateways/zookeeper/import/target.h"
#include "gateways/zookeeper/import/tree.h"

/* Returns an exit status. A lack of room goes into `problems`. */
int room_check(struct target *target, const struct import_tree *tree, struct problems *problems);
