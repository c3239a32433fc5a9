/* sessions/window.h: what makes a session's changes happen exactly once: the number of the last
 * one applied, and the outcome of each that the client has not confirmed. It starts zeroed. */
#pragma once

#include "common/base/buffer.h"

struct window {
    uint64_t applied;
    uint64_t confirmed;
    struct buffer outcomes; /* From `start`: each one's size in four bytes, and then its bytes. */
    size_t start;
};

/* Uses up the next number. */
void window_record(struct window *window, struct bytes outcome);
/* Forgets the outcomes up to `number`, which may be anything. */
void window_confirm(struct window *window, uint64_t number);
/* Empty unless that change has applied and is not confirmed. */
struct bytes window_outcome(const struct window *window, uint64_t number);
/* Takes the first outcome off the front of what window_kept gave. */
struct bytes window_take_first(struct bytes *kept);
/* All that it keeps, in the form that window_restore takes. */
struct bytes window_kept(const struct window *window);
/* False if `kept` is not exactly the outcomes between the two numbers. */
bool window_restore(struct window *window, uint64_t applied, uint64_t confirmed, struct bytes kept);
void window_free(struct window *window);
