/* gateways/zookeeper/import/survey.h: compares the cell with the tree, and notes in each node what
 * the cell has of it. What is wrong goes into `problems`. Each call returns an exit status. */
#pragma once

#include "gateways/zookeeper/import/problems.h"
#include "gateways/zookeeper/import/target.h"
#include "gateways/zookeeper/import/tree.h"

/* The root may hold only what a gateway makes at its start, and what an import of this same tree
 * has left. */
int survey_before(struct target *target, struct import_tree *tree, struct problems *problems);
/* The root must hold exactly the tree, apart from nodes that have lapsed. */
int survey_after(struct target *target, struct import_tree *tree, struct problems *problems);
