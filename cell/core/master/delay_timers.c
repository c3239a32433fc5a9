#include "cell/core/master/delay_timers.h"

#include "common/base/hash.h"

#include <stdlib.h>

struct timed_delay {
    UT_hash_handle hh;
    uint64_t token;
    struct text path;          /* Empty for the freeze of all locks that follows a restore. */
    struct master_timer timer; /* Once it has stopped, the delay is among the blocked. */
    struct cache_hold *hold;
    TAILQ_ENTRY(timed_delay) in_blocked;
};

void delay_timers_init(struct delay_timers *delays, const struct master_context *context,
                       struct timers *timers, struct batches *batches, struct cache *cache)
{
    *delays = (struct delay_timers){context, timers, batches, cache};
    TAILQ_INIT(&delays->blocked);
}

static void remove_delay(struct delay_timers *delays, struct timed_delay *timed)
{
    if (!timer_is_running(&timed->timer)) TAILQ_REMOVE(&delays->blocked, timed, in_blocked);
    timers_cancel(delays->timers, TIMER_LOCK_DELAY, &timed->timer);
    cache_release(delays->cache, &timed->hold);
    HASH_DEL(delays->by_token, timed);
    free(timed);
}

void delay_timers_free(struct delay_timers *delays)
{
    while (delays->by_token != NULL) remove_delay(delays, delays->by_token);
}

static void start_delay(struct delay_timers *delays, const struct delay *delay)
{
    struct timed_delay *timed = memory_zeroed(sizeof *timed + delay->path.size);
    timed->token = delay->token;
    timed->path = (struct text){(char *)(timed + 1), delay->path.size};
    if (delay->path.size > 0) memcpy(timed + 1, delay->path.data, delay->path.size);
    HASH_ADD(hh, delays->by_token, token, sizeof timed->token, timed);
    /* The full length must pass even if this clock runs 1% fast, and was read late in its tick. */
    uint64_t length_ms = (uint64_t)delay->length_ms + delay->length_ms / 99 + 2;
    timers_start(delays->timers, TIMER_LOCK_DELAY, &timed->timer, length_ms,
                 delays->context->runtime->now_ms);
}

void delay_timers_start(struct delay_timers *delays, struct consequences consequences)
{
    for (size_t i = 0; i < consequences.delays.count; i++)
        start_delay(delays, &consequences.delays.items[i]);
}

static enum write_set find_write_set(const void *entry, path_visitor *visit, void *context)
{
    const struct timed_delay *timed = entry;
    if (timed->path.size == 0) return WRITE_SET_EVERYTHING;
    visit(context, timed->path);
    return WRITE_SET_VISITED;
}

static void try_to_end(struct delay_timers *delays, struct timed_delay *timed)
{
    uint64_t position = delays->batches->entered + 1;
    if (!cache_let_pass(delays->cache, &timed->hold, position, find_write_set, timed)) return;
    batches_enter(delays->batches,
                  &(struct entry){ENTRY_END_DELAY, .path = timed->path, .token = timed->token});
    remove_delay(delays, timed);
}

void delay_timers_on_time(struct delay_timers *delays)
{
    uint64_t now_ms = delays->context->runtime->now_ms;
    struct master_timer *timer = NULL;
    while ((timer = timers_take_due(delays->timers, TIMER_LOCK_DELAY, now_ms)) != NULL) {
        struct timed_delay *timed = CONTAINER_OF(timer, struct timed_delay, timer);
        TAILQ_INSERT_TAIL(&delays->blocked, timed, in_blocked);
        try_to_end(delays, timed);
    }
}

void delay_timers_retry(struct delay_timers *delays)
{
    struct timed_delay *timed = NULL;
    struct timed_delay *next = NULL;
    TAILQ_FOREACH_SAFE (timed, &delays->blocked, in_blocked, next) try_to_end(delays, timed);
}

uint32_t delay_timers_left_ms(const struct delay_timers *delays, uint64_t token)
{
    const struct timed_delay *timed = NULL;
    HASH_FIND(hh, delays->by_token, &token, sizeof token, timed);
    if (timed == NULL) return 0;
    return (uint32_t)timers_left_ms(delays->timers, TIMER_LOCK_DELAY, &timed->timer,
                                    delays->context->runtime->now_ms);
}
