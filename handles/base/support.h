/* handles/base/support.h: the includes and small helpers that every part uses.
 *
 * The parts keep their objects in search trees, each ordered by something stored: a path, a
 * number or a revision. A replica that has loaded its state then walks it in the same order as one
 * that never stopped. An order by address or by hash would make replicas differ. */
#pragma once

#include "common/api/path.h"
#include "common/api/status.h"
#include "common/base/invariant.h"
#include "handles/base/types.h"

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* What malloc adds to a block, on average. */
#define MALLOC_OVERHEAD 16
#define CACHE_LINE_BYTES 64

/* For a function that only prefetches. GCC sees no effect in one, and drops the calls to it. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define ORDER_OF(left, right) (((left) > (right)) - ((left) < (right)))

/* The tree macros take no const head, though a search alters nothing. */
#define TREE_FIND(name, head, key) RB_FIND(name, (struct name *)(head), key)
#define TREE_FROM(name, head, key) RB_NFIND(name, (struct name *)(head), key)
#define TREE_FIRST(name, head) RB_MIN(name, (struct name *)(head))
#define TREE_FOREACH(item, name, head) RB_FOREACH (item, name, (struct name *)(head))

/* Copies `text` into an object's trailing storage. */
static inline struct text text_place(char *storage, struct text text)
{
    if (text.size > 0) memcpy(storage, text.data, text.size);
    return (struct text){storage, text.size};
}
