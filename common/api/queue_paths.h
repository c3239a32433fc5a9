/* common/api/queue_paths.h: the names of a queue's nodes. The cell knows a queue by these alone:
 *
 *   DIR/items/NUMBER        an item: a directory with a name of twenty digits
 *   DIR/items/NUMBER/claim  its claim. An item is free while it has no child
 *   DIR/takers              the lock at which takers wait */
#pragma once

#include "common/api/path.h"

#include <pawl_types.h>
#include <string.h>

#define QUEUE_ITEMS "items"
#define QUEUE_TAKERS "takers"
#define QUEUE_CLAIM "claim"
/* Of DIR/items, so that the path of a claim fits. */
#define MAX_ITEMS_PATH (PAWL_MAX_PATH - SEQUENTIAL_DIGITS - (sizeof "//" QUEUE_CLAIM - 1))

static inline bool path_is_items(struct text path)
{
    size_t size = sizeof "/" QUEUE_ITEMS - 1;
    return path.size >= size && memcmp(path.data + path.size - size, "/" QUEUE_ITEMS, size) == 0;
}

static inline bool path_is_item(struct text path)
{
    if (path.size <= SEQUENTIAL_DIGITS) return false;
    size_t slash = path.size - SEQUENTIAL_DIGITS - 1;
    if (path.data[slash] != '/' || !path_is_items((struct text){path.data, slash})) return false;
    for (size_t i = slash + 1; i < path.size; i++)
        if (path.data[i] < '0' || path.data[i] > '9') return false;
    return true;
}
