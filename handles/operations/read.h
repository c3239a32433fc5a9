/* handles/operations/read.h: one client's read. It sees the state only through const pointers,
 * because the master alone performs reads: one that altered the state would make replicas differ.
 */
#pragma once

#include "handles/locks/locks.h"
#include "handles/operations/result_storage.h"

struct read {
    const struct tree *tree;
    const struct history *history;
    const struct trail *trail;
    const struct accounts *accounts;
    const struct locks *locks;

    const struct caller *caller;
    struct asker asker;
    const struct request *request;
    struct result *result;
    struct refusal *refusal;
    struct result_storage *storage; /* Empty at the start. */
};

/* The most entries that the page may have. */
static inline size_t read_page_limit(const struct read *read)
{
    uint32_t limit = read->request->page_limit;
    return limit > 0 ? MIN(limit, PAGE_ENTRIES) : PAGE_ENTRIES;
}
