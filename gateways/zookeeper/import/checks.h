/* gateways/zookeeper/import/checks.h: finds the nodes whose contents or ACL lists the cell could
 * not hold, or would enforce otherwise than the ensemble. */
#pragma once

#include "gateways/zookeeper/import/logins.h"
#include "gateways/zookeeper/import/problems.h"
#include "gateways/zookeeper/import/tree.h"

void checks_run(const struct import_tree *tree, const struct logins *logins,
                struct problems *problems);
/* Warns of each node that can be copied, but has too many children for a gateway to list. */
void checks_warn(const struct import_tree *tree);
