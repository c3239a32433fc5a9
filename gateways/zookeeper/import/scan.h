/* gateways/zookeeper/import/scan.h: reads an ensemble's tree. What is wrong with a node goes into
 * `problems`, and the scan goes on. Any other failure is reported, and returned as an exit status.
 */
#pragma once

#include "gateways/zookeeper/import/ensemble.h"
#include "gateways/zookeeper/import/problems.h"
#include "gateways/zookeeper/import/tree.h"

/* Fills a zeroed tree, which the caller frees whatever the result. It leaves out ephemeral nodes,
 * and those whose paths the cell cannot hold beneath `root`. */
int scan_read(struct ensemble *ensemble, const char *root, struct import_tree *tree,
              struct problems *problems);
/* Looks for writes since scan_read began. Sessions may have come and gone, and ephemeral nodes may
 * have gone with them. */
int scan_confirm(struct ensemble *ensemble, const struct import_tree *tree,
                 struct problems *problems);
