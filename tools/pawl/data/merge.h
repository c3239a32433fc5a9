/* tools/pawl/data/merge.h: lays an import's entries over what the cell has, and decides what
 * becomes of each. An import does this twice: first with no writer, to find every obstacle, and
 * then to write. Nothing is deleted, and no node that exists has its ACL changed. Wherever the
 * writing is cut short, another merge can finish it. */
#pragma once

#include "tools/pawl/data/access.h"
#include "tools/pawl/data/obstacles.h"
#include "tools/pawl/data/spool.h"
#include "tools/pawl/data/writer.h"

struct merge_plan {
    struct pawl_session *session;
    uint64_t timeout_ms;
    const char *top;
    struct spool *spool;
    struct obstacles *obstacles;
    struct access_rules rules;
    bool has_acls;
    bool may_overwrite;
};

struct merge_totals {
    uint64_t created, replaced, unchanged;
    uint64_t below_source; /* New nodes that allow less than they did, */
    uint64_t below_parent; /* and those whose ACL names are not their parents'. */
};

/* Returns an exit status for a failure other than an obstacle. A writer stops at the first. */
int merge_run(const struct merge_plan *plan, struct writer *writer, struct merge_totals *totals);
