/* handles/history/watch.h: the history as watches see it. A watch is only a filter and a revision,
 * which the master keeps, so there is no state here. */
#pragma once

#include "handles/history/edit_index.h"

/* Whether the history holds every edit after revision `after` that such a watch reports. That can
 * be so though the history no longer goes back to `after`, if the path has been quiet and the flags
 * lack PAWL_CACHE. */
bool watch_can_start(const struct history *history, struct text path, uint32_t flags,
                     uint64_t after);
/* Whether the list of the node at `path` keeps the asker from watching it. For a session that has
 * identified, a list only leaves changes out, as ZooKeeper's clients expect. */
bool watch_is_barred_by_list(const struct tree *tree, struct text path, const struct asker *asker);
/* See handles_changes_after. The notice borrows from `rows`. */
size_t watch_fill_notice(struct edit_index *index, const struct watch_filter *filter,
                         const struct asker *asker, uint64_t after, size_t max_bytes,
                         struct buffer *rows, struct notice *notice);
/* See handles_visit_changed. */
bool watch_visit_edits(const struct history *history, uint64_t after, bool leaders,
                       path_visitor *visit, path_visitor *visit_new_acl, void *context);
