/* handles/history/watch.h: the history as watches see it. The rest is declared in handles.h. */
#pragma once

#include "handles/state.h"

/* Whether the history holds every change after revision `after` that such a watch covers. That can
 * be so though the history no longer reaches back to `after`, if the path has been quiet. */
bool watch_filter_can_start(const struct handles *handles, struct text path, uint32_t flags,
                            uint64_t after);
