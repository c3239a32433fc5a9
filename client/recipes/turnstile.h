/* client/recipes/turnstile.h: a lock that only saves work. Whoever must wait for a queue, or loses
 * a race for it, lines up there, and only the first in line watches the queue's items. */
#pragma once

#include "client/recipes/recipe_call.h"

struct turnstile {
    const char *name; /* Of the lock, beneath the call's path. */
    uint32_t watch_flags;
    recipe_step *attempt;
    void *context;
};

/* Runs the attempt, and if need be again as the first in line. The context is the turnstile. */
recipe_step turnstile_pass;
/* Does not wait, and leaves this thread's message as it was. Accepts NULL. */
void turnstile_leave(struct pawl_handle *handle);
