#include "sessions/window.h"

#include <endian.h>

#define IDLE_CAPACITY 1024

/* The size of the first outcome in `kept` with its prefix; zero if it is not all there. */
static size_t first_size(struct bytes kept)
{
    uint32_t size = 0;
    if (kept.size < sizeof size) return 0;
    memcpy(&size, kept.data, sizeof size);
    size = be32toh(size);
    return size <= kept.size - sizeof size ? sizeof size + size : 0;
}

void window_record(struct window *window, struct bytes outcome)
{
    uint32_t size = htobe32((uint32_t)outcome.size);
    buffer_append(&window->outcomes, &size, sizeof size);
    buffer_append(&window->outcomes, outcome.data, outcome.size);
    window->applied++;
}

void window_confirm(struct window *window, uint64_t number)
{
    for (; window->confirmed < number && window->confirmed < window->applied; window->confirmed++)
        window->start += first_size(window_kept(window));
    if (window->start == 0 || window->start < window->outcomes.size / 2) return;
    buffer_consume(&window->outcomes, window->start);
    window->start = 0;
    /* Limits count what is kept, so the room that one large result needed must not stay. */
    if (window->outcomes.capacity <= IDLE_CAPACITY + 8 * window->outcomes.size) return;
    struct buffer smaller = {0};
    buffer_append(&smaller, window->outcomes.data, window->outcomes.size);
    buffer_free(&window->outcomes);
    window->outcomes = smaller;
}

struct bytes window_outcome(const struct window *window, uint64_t number)
{
    if (number <= window->confirmed || number > window->applied) return (struct bytes){0};
    struct bytes rest = window_kept(window);
    for (uint64_t passed = window->confirmed + 1; passed < number; passed++)
        window_take_first(&rest);
    return window_take_first(&rest);
}

struct bytes window_take_first(struct bytes *kept)
{
    struct bytes first = bytes_of(kept->data, first_size(*kept));
    *kept = bytes_after(*kept, first.size);
    return bytes_after(first, sizeof(uint32_t));
}

struct bytes window_kept(const struct window *window)
{
    return bytes_after(buffer_bytes(&window->outcomes), window->start);
}

bool window_restore(struct window *window, uint64_t applied, uint64_t confirmed, struct bytes kept)
{
    uint64_t count = 0;
    for (struct bytes rest = kept; rest.size > 0; count++) {
        if (first_size(rest) == 0) return false;
        rest = bytes_after(rest, first_size(rest));
    }
    if (confirmed > applied || count != applied - confirmed) return false;
    window->applied = applied;
    window->confirmed = confirmed;
    buffer_append(&window->outcomes, kept.data, kept.size);
    return true;
}

void window_free(struct window *window)
{
    buffer_free(&window->outcomes);
    window->start = 0;
}
