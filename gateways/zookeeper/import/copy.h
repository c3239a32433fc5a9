/* gateways/zookeeper/import/copy.h: the import's writes. Each call returns an exit status. */
#pragma once

#include "gateways/zookeeper/import/target.h"
#include "gateways/zookeeper/import/tree.h"

/* Alters no node, and fails unless the cell would let this caller import. */
int copy_check_permission(struct target *target);
/* Lifts the cell's revision, and then writes what survey_before found to be missing. Each node is
 * made together with its list. Wherever this is cut short, a new survey and copy can finish it. */
int copy_tree(struct target *target, const struct import_tree *tree, uint64_t *revision);
