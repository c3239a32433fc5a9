/* cell/core/master/delay_timers.h: the timing of lock-delays. The replicated state says only that
 * one is running. Each master times it in full from when it learns that, and then enters its end.
 */
#pragma once

#include "cell/core/master/batches.h"
#include "cell/core/master/context.h"
#include "cell/core/master/timers.h"

struct delay_timers {
    const struct master_context *context;
    struct timers *timers;
    struct batches *batches;
    struct cache *cache;
    struct timed_delay *by_token;
    TAILQ_HEAD(, timed_delay) blocked; /* Their time is up, and their end waits at the cache. */
};

void delay_timers_init(struct delay_timers *delays, const struct master_context *context,
                       struct timers *timers, struct batches *batches, struct cache *cache);
void delay_timers_free(struct delay_timers *delays);
void delay_timers_start(struct delay_timers *delays, struct consequences consequences);
/* Enters the end of those whose timers are due. */
void delay_timers_on_time(struct delay_timers *delays);
/* Takes the blocked ones to the cache's gate again. */
void delay_timers_retry(struct delay_timers *delays);
uint32_t delay_timers_left_ms(const struct delay_timers *delays, uint64_t token);
