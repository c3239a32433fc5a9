/* cell/core/master/watches.h: watches, each a cursor into the history. A watch sleeps until a
 * change to a path that it covers wakes it, and is then fed as fast as its connection drains, so a
 * slow watcher costs no queue and a quiet one no work. Watches go when their session detaches. */
#pragma once

#include "cell/core/master/state.h"

/* Replaces one with the same number. */
enum pawl_status watches_add(struct service *service, struct attachment *attachment,
                             const struct request *request, struct refusal *refusal);
void watches_remove(struct service *service, struct attachment *attachment, uint64_t id);
void watches_drop(struct service *service, struct attachment *attachment);
/* Call after the state has changed, before anything is read from it. */
void watches_wake(struct service *service);
/* Sends changes while there is room and `effort` lasts. Returns whether all have caught up. */
bool watches_feed(struct service *service, struct attachment *attachment, size_t *effort);
/* Whether each has been sent its changes up to `revision`, which watches_wake has seen. */
bool watches_have_reached(const struct attachment *attachment, uint64_t revision);
/* Tells a session how far its quiet watches have got, so that they can resume from there. */
void watches_report_progress(struct service *service, struct attachment *attachment);
