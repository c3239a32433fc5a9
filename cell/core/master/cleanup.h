/* cell/core/master/cleanup.h: the end of a session: proposing its expiry, and then the bounded
 * steps that sweep up its handles and nodes. Few steps are in flight at once, and ended sessions
 * take turns, so neither one huge session nor thousands of small ones delay anybody else. */
#pragma once

#include "cell/core/master/state.h"

/* Proposes the expiries that are due, and the next sweeps. */
void cleanup_on_time(struct service *service);
/* Whether cleanup_on_time has a sweep to propose. */
bool cleanup_has_work(const struct service *service);
/* The entry that ends the session was just entered: sweeps in the same slot, if it can. */
void cleanup_follow_end(struct service *service, struct attachment *attachment);
/* For an ended session that has not been swept clean, and has no sweep in flight. */
void cleanup_enqueue(struct service *service, struct attachment *attachment);
/* Proposes its next sweep, or leaves it stalled at the cache's gate. */
void cleanup_try_sweep(struct service *service, struct attachment *attachment);
void cleanup_on_ended(struct service *service, struct attachment *attachment, bool expired);
void cleanup_on_swept(struct service *service, struct attachment *attachment, bool finished);
