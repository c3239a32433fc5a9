/* handles/history/access_changes.h: whether a reader has come to see other nodes of a subtree than
 * a watch can tell it of. A copy of the subtree that such a watch feeds is then wrong. */
#pragma once

#include "handles/history/edit_index.h"

/* Whether an edit after revision `after`, and up to `last`, may have shown the asker a node at or
 * beneath `top`, or hidden one. The history must have those edits. Adds its effort to `work`. */
bool access_changes_found(struct edit_index *index, struct text top, const struct asker *asker,
                          uint64_t after, uint64_t last, size_t *work);
