#include "cell/core/master/delays.h"

#include <stdlib.h>

struct timed_delay {
    UT_hash_handle hh;
    uint64_t token;
    struct text path;
    struct deadline end;
    struct cache_hold hold;
    bool lapsed;
    TAILQ_ENTRY(timed_delay) lapsed_link;
};

static struct timed_delay *find_delay(const struct service *service, uint64_t token)
{
    struct timed_delay *timed = NULL;
    HASH_FIND(hh, service->delays, &token, sizeof token, timed);
    return timed;
}

static void start_delay(struct service *service, const struct delay *delay)
{
    struct timed_delay *timed = memory_zeroed(sizeof *timed + delay->path.size);
    timed->token = delay->token;
    timed->path = (struct text){(char *)(timed + 1), delay->path.size};
    if (delay->path.size > 0) memcpy(timed + 1, delay->path.data, delay->path.size);
    HASH_ADD(hh, service->delays, token, sizeof timed->token, timed);
    /* The full length must pass even if this clock runs 1% fast, and was read late in its tick. */
    uint64_t length_ms = (uint64_t)delay->length_ms + delay->length_ms / 99 + 2;
    deadlines_set(&service->delay_ends, &timed->end, service->now_ms + length_ms);
}

void delays_start(struct service *service, struct consequences consequences)
{
    for (size_t i = 0; i < consequences.delays.count; i++)
        start_delay(service, &consequences.delays.items[i]);
}

static void remove_delay(struct service *service, struct timed_delay *timed)
{
    if (timed->lapsed) TAILQ_REMOVE(&service->lapsed_delays, timed, lapsed_link);
    deadlines_cancel(&service->delay_ends, &timed->end);
    cache_release(service, &timed->hold);
    HASH_DEL(service->delays, timed);
    free(timed);
}

static enum write_set find_reach(struct service *service, const void *entry, path_visitor *visit,
                                 void *context)
{
    (void)service;
    const struct timed_delay *timed = entry;
    if (timed->path.size == 0) return WRITE_SET_EVERYTHING;
    visit(context, timed->path);
    return WRITE_SET_VISITED;
}

static void try_to_end(struct service *service, struct timed_delay *timed)
{
    if (!cache_let_pass(service, &timed->hold, find_reach, timed)) return;
    batches_enter(&service->batches,
                  &(struct entry){ENTRY_END_DELAY, .path = timed->path, .token = timed->token});
    remove_delay(service, timed);
}

void delays_on_time(struct service *service)
{
    struct deadline *end = NULL;
    while ((end = deadlines_take_due(&service->delay_ends, service->now_ms)) != NULL) {
        struct timed_delay *timed = CONTAINER_OF(end, struct timed_delay, end);
        timed->lapsed = true;
        TAILQ_INSERT_TAIL(&service->lapsed_delays, timed, lapsed_link);
        try_to_end(service, timed);
    }
}

void delays_retry(struct service *service)
{
    struct timed_delay *timed = NULL;
    struct timed_delay *next = NULL;
    TAILQ_FOREACH_SAFE (timed, &service->lapsed_delays, lapsed_link, next)
        try_to_end(service, timed);
}

uint32_t delays_left_ms(const struct service *service, uint64_t token)
{
    const struct timed_delay *timed = find_delay(service, token);
    if (timed == NULL || timed->end.due_ms < service->now_ms) return 0;
    return (uint32_t)(timed->end.due_ms - service->now_ms);
}

uint32_t service_freeze_left_ms(const struct service *service)
{
    uint64_t token = handles_freeze_token(service->handles);
    if (token == 0) return 0;
    /* Its time may be up while its end is still on the way through the log. */
    uint32_t left_ms = delays_left_ms(service, token);
    return left_ms > 0 ? left_ms : 1;
}

void delays_drop(struct service *service)
{
    while (service->delays != NULL) remove_delay(service, service->delays);
}
