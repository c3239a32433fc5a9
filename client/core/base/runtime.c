#include "client/core/base/runtime.h"

#include "common/base/splitmix.h"

void client_runtime_init(struct client_runtime *runtime, const struct client_effects *effects,
                         const uint64_t seed[2])
{
    /* The product keeps small seeds, such as {1, 0} and {2, 0}, from sharing any values. */
    *runtime = (struct client_runtime){
        .effects = *effects,
        .flush_ms = CLIENT_NEVER,
        .random = {seed[0], seed[1] ^ (seed[0] * UINT64_C(0xd6e8feb86659fd93))},
    };
    decoder_init(&runtime->decoder);
}

void client_runtime_free(struct client_runtime *runtime)
{
    decoder_free(&runtime->decoder);
    buffer_free(&runtime->scratch);
}

/* SplitMix64 over two counters, so that a nonce depends on all 128 bits of the seed. */
uint64_t client_random(struct client_runtime *runtime)
{
    uint64_t counter = runtime->random[0];
    uint64_t value = splitmix_next(&counter);
    runtime->random[0] = runtime->random[1];
    runtime->random[1] = counter;
    return value;
}

uint64_t client_timer_due_ms(const struct client_timer *timer)
{
    return timer->deadline.order != 0 ? timer->deadline.due_ms : CLIENT_NEVER;
}

void client_timer_set(struct client_runtime *runtime, struct client_timer *timer, uint64_t due_ms)
{
    if (due_ms == client_timer_due_ms(timer)) return;
    if (due_ms == CLIENT_NEVER)
        deadlines_cancel(&runtime->timers, &timer->deadline);
    else
        deadlines_set(&runtime->timers, &timer->deadline, due_ms);
    if (due_ms < runtime->flush_ms) runtime->needs_flush = true;
}

void client_timers_fire(struct client_runtime *runtime)
{
    struct deadline *due;
    while ((due = deadlines_take_due(&runtime->timers, runtime->now_ms)) != NULL) {
        struct client_timer *timer = CONTAINER_OF(due, struct client_timer, deadline);
        timer->fire(timer);
    }
}
