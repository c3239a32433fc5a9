/* tests/simulation/world/world.h: true time, chance and the trace. Everything that happens in a
 * simulation is a timer of one world, run in order in one thread, and every choice comes from the
 * world's seed; so a seed always gives the same run. Idle time costs nothing. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define MILLISECOND ((uint64_t)1000) /* True time is in microseconds. */
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

/* A growing array. Zeroed, it is empty. */
#define VECTOR_OF(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }
#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        if ((vector).count == (vector).capacity) {                                                 \
            (vector).capacity = 2 * (vector).capacity + 8;                                         \
            (vector).items = memory_resize((vector).items,                                         \
                                           (vector).capacity * sizeof(__typeof__(__VA_ARGS__)));   \
        }                                                                                          \
        (vector).items[(vector).count] = (__VA_ARGS__);                                            \
        (vector).count++;                                                                          \
    } while (0)
/* Keeps the order of the rest. */
#define VECTOR_REMOVE(vector, place)                                                               \
    do {                                                                                           \
        (vector).count--;                                                                          \
        for (size_t moved = (place); moved < (vector).count; moved++)                              \
            (vector).items[moved] = (vector).items[moved + 1];                                     \
    } while (0)
/* Removes an item that is there. */
#define VECTOR_DROP(vector, item)                                                                  \
    do {                                                                                           \
        size_t found = 0;                                                                          \
        while (found < (vector).count && (vector).items[found] != (item)) found++;                 \
        INVARIANT(found < (vector).count);                                                         \
        VECTOR_REMOVE(vector, found);                                                              \
    } while (0)

struct timer {
    void (*fire)(void *context);
    void *context;
    size_t place; /* In the world's heap, from 1; zero when it is not set. */
    uint64_t due;
};

struct appointment {
    uint64_t due;
    uint64_t order; /* Breaks ties, first come first served. */
    struct timer *timer;
};

struct world {
    uint64_t seed;
    uint64_t chance;
    uint64_t now;
    uint64_t appointments;
    VECTOR_OF(struct appointment) heap;
    uint64_t digest; /* Of everything sent and when: equal for equal runs. */
    FILE *trace;     /* NULL for none. */
};

void world_free(struct world *world);
/* Fires the next timer that is due by `limit`. If there is none, moves to `limit` and says so. */
bool world_step(struct world *world, uint64_t limit);
void world_note(struct world *world, struct bytes bytes);
/* Reports a broken promise, with the seed, and ends the process. */
__attribute__((format(printf, 2, 3))) _Noreturn void world_fail(const struct world *world,
                                                                const char *format, ...);
__attribute__((format(printf, 3, 4))) void world_trace(const struct world *world, const char *who,
                                                       const char *format, ...);
/* Appends a MessagePack value in readable form, cut short if it is long. */
struct buffer;
void describe_packed(struct buffer *out, struct bytes packed);

#define TRACE(world, ...) ((world)->trace != NULL ? world_trace(world, __VA_ARGS__) : (void)0)
#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : world_fail(world, __VA_ARGS__))

/* A time in the past means now. */
void timer_set(struct world *world, struct timer *timer, uint64_t due);
/* The same, unless it is already set for sooner. */
void timer_hasten(struct world *world, struct timer *timer, uint64_t due);
void timer_cancel(struct world *world, struct timer *timer);

uint64_t draw(struct world *world);
/* From 0 to `bound` - 1. */
uint64_t draw_below(struct world *world, uint64_t bound);
/* Both ends included. */
uint64_t draw_between(struct world *world, uint64_t low, uint64_t high);
/* The same, with each order of magnitude as likely as any other. */
uint64_t draw_scale(struct world *world, uint64_t low, uint64_t high);
bool draw_percent(struct world *world, unsigned percent);
/* An index, as likely as its weight. At least one is not zero. */
size_t draw_weighted(struct world *world, const unsigned *weights, size_t count);

#define DRAW_FROM(world, ...)                                                                      \
    ((const uint64_t[]){__VA_ARGS__})[draw_below(world, sizeof((uint64_t[]){__VA_ARGS__}) / 8)]
