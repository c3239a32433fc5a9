#include "tests/simulation/world/world.h"

#include "common/base/buffer.h"
#include "common/base/hash.h"
#include "common/base/splitmix.h"

#include <msgpack.h>
#include <stdarg.h>

#define DESCRIPTION_BYTES 600

static bool is_before(const struct appointment *left, const struct appointment *right)
{
    return left->due != right->due ? left->due < right->due : left->order < right->order;
}

static void put(struct world *world, size_t index, struct appointment appointment)
{
    world->heap.items[index] = appointment;
    appointment.timer->place = index + 1;
}

/* Puts `appointment` where it belongs, starting from the hole at `index`. */
static void settle(struct world *world, size_t index, struct appointment appointment)
{
    const struct appointment *heap = world->heap.items;
    while (index > 0 && is_before(&appointment, &heap[(index - 1) / 2])) {
        put(world, index, heap[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child = 2 * index + 1; child < world->heap.count; child = 2 * index + 1) {
        if (child + 1 < world->heap.count && is_before(&heap[child + 1], &heap[child])) child++;
        if (!is_before(&heap[child], &appointment)) break;
        put(world, index, heap[child]);
        index = child;
    }
    put(world, index, appointment);
}

void timer_set(struct world *world, struct timer *timer, uint64_t due)
{
    timer->due = MAX(due, world->now);
    struct appointment appointment = {timer->due, world->appointments++, timer};
    if (timer->place == 0) {
        VECTOR_PUSH(world->heap, appointment);
        timer->place = world->heap.count;
    }
    settle(world, timer->place - 1, appointment);
}

void timer_hasten(struct world *world, struct timer *timer, uint64_t due)
{
    if (timer->place == 0 || due < timer->due) timer_set(world, timer, due);
}

void timer_cancel(struct world *world, struct timer *timer)
{
    if (timer->place == 0) return;
    size_t index = timer->place - 1;
    timer->place = 0;
    struct appointment last = world->heap.items[--world->heap.count];
    if (index < world->heap.count) settle(world, index, last);
}

bool world_step(struct world *world, uint64_t limit)
{
    if (world->heap.count == 0 || world->heap.items[0].due > limit) {
        world->now = MAX(world->now, limit);
        return false;
    }
    struct timer *timer = world->heap.items[0].timer;
    world->now = timer->due;
    timer_cancel(world, timer);
    timer->fire(timer->context);
    return true;
}

void world_free(struct world *world)
{
    free(world->heap.items);
}

void world_note(struct world *world, struct bytes bytes)
{
    world->digest = (world->digest + world->now) * 0x9e3779b97f4a7c15 + hash_checksum(bytes);
}

void world_trace(const struct world *world, const char *who, const char *format, ...)
{
    (void)fprintf(world->trace, "%4" PRIu64 ".%06" PRIu64 " %-7s ", world->now / SECOND,
                  world->now % SECOND, who);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(world->trace, format, arguments);
    va_end(arguments);
    (void)fputc('\n', world->trace);
}

void world_fail(const struct world *world, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fflush(NULL);
    (void)fprintf(stderr, "seed %" PRIu64 " failed at %" PRIu64 ".%06" PRIu64 ": %s\n", world->seed,
                  world->now / SECOND, world->now % SECOND, message);
    _Exit(EXIT_FAILURE);
}

static void describe_bytes(struct buffer *out, struct text text)
{
    if (text_is_printable(text))
        buffer_format(out, "\"%.*s\"", (int)MIN(text.size, 100), text.data);
    else
        buffer_format(out, "<%zu bytes>", text.size);
}

static void describe(struct buffer *out, const msgpack_object *object, size_t limit)
{
    switch (object->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        buffer_format(out, object->via.boolean ? "yes" : "no");
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        buffer_format(out, "%" PRIu64, object->via.u64);
        break;
    case MSGPACK_OBJECT_STR:
        describe_bytes(out, (struct text){object->via.str.ptr, object->via.str.size});
        break;
    case MSGPACK_OBJECT_BIN:
        describe_bytes(out, (struct text){object->via.bin.ptr, object->via.bin.size});
        break;
    case MSGPACK_OBJECT_ARRAY:
        buffer_format(out, "[");
        for (size_t i = 0; i < object->via.array.size && out->size < limit; i++) {
            if (i > 0) buffer_format(out, " ");
            describe(out, &object->via.array.ptr[i], limit);
        }
        buffer_format(out, out->size < limit ? "]" : "...]");
        break;
    default:
        buffer_format(out, "-");
    }
}

void describe_packed(struct buffer *out, struct bytes packed)
{
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    if (msgpack_unpack_next(&unpacked, (const char *)packed.data, packed.size, NULL) > 0)
        describe(out, &unpacked.data, out->size + DESCRIPTION_BYTES);
    else
        buffer_format(out, "<%zu bytes>", packed.size);
    msgpack_unpacked_destroy(&unpacked);
}

uint64_t draw(struct world *world)
{
    return splitmix_next(&world->chance);
}

uint64_t draw_below(struct world *world, uint64_t bound)
{
    INVARIANT(bound > 0);
    return bound <= UINT32_MAX ? ((draw(world) >> 32) * bound) >> 32 : draw(world) % bound;
}

uint64_t draw_between(struct world *world, uint64_t low, uint64_t high)
{
    return low + draw_below(world, high - low + 1);
}

uint64_t draw_scale(struct world *world, uint64_t low, uint64_t high)
{
    INVARIANT(low > 0 && low <= high);
    uint64_t start = low << draw_below(world, (uint64_t)(64 - __builtin_clzll(high / low)));
    return draw_between(world, start, MIN(high, 2 * start - 1));
}

bool draw_percent(struct world *world, unsigned percent)
{
    return draw_below(world, 100) < percent;
}

size_t draw_weighted(struct world *world, const unsigned *weights, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) total += weights[i];
    uint64_t left = draw_below(world, total);
    size_t index = 0;
    while (left >= weights[index]) left -= weights[index++];
    return index;
}
