/* cell/core/master/delays.h: the master's timing of lock-delays. The state says only that one is
 * running; each master times it in full from when it learns that, and then proposes its end. */
#pragma once

#include "cell/core/master/state.h"

void delays_start(struct service *service, struct consequences consequences);
/* Proposes the end of those that have run out. */
void delays_on_time(struct service *service);
/* Tries again those whose end waited at the cache's gate. */
void delays_retry(struct service *service);
uint32_t delays_left_ms(const struct service *service, uint64_t token);
void delays_drop(struct service *service);
