/* gateways/zookeeper/import/checks.h: finds the nodes whose contents or ACL lists the cell could
 * not hold, or would enforce otherwise than the ensemble. */
#pragma once

#include "gateways/zookeeper/import/problems.h"
#include "gateways/zookeeper/import/tree.h"

void checks_run(const struct import_tree *tree, struct problems *problems);
