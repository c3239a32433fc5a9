#include "client/recipes/turnstile.h"

#include "common/api/queue_paths.h"

#include <stdlib.h>

static enum pawl_status line_up(struct recipe_call *recipe, const struct turnstile *turnstile,
                                struct pawl_handle **handle)
{
    char *path = recipe_call_path(recipe, turnstile->name);
    struct pawl_call *call;
    enum pawl_status status =
        pawl_lock(recipe->session, path,
                  RECIPE_OPTIONS(recipe, .lock_delay_ms = PAWL_NO_LOCK_DELAY), handle, &call);
    status = recipe_call_harmless(status, call);
    pawl_call_free(call);
    free(path);
    return status == PAWL_NODE_DELETED ? RECIPE_AGAIN : status;
}

void turnstile_leave(struct pawl_handle *handle)
{
    if (handle == NULL) return;
    char *message = text_copy(text_of(pawl_message()));
    pawl_close(handle, PAWL_OPTIONS(.pipelined = 1), NULL);
    library_fail_with(PAWL_OK, message);
    free(message);
}

enum pawl_status turnstile_pass(struct recipe_call *recipe, void *context)
{
    const struct turnstile *turnstile = context;
    enum pawl_status status = turnstile->attempt(recipe, turnstile->context);
    bool is_blocked = status == RECIPE_NOT_YET || status == RECIPE_AGAIN;
    if (!is_blocked || recipe_call_only_tries(recipe) || recipe->awaited == NULL) return status;

    recipe->has_waited = true;
    struct pawl_handle *handle;
    status = line_up(recipe, turnstile, &handle);
    /* With no room for the lock it waits out of line, since only takers can make room. */
    if (status != PAWL_OK && status != PAWL_OVER_LIMIT) return status;
    char *items = recipe_call_path(recipe, QUEUE_ITEMS);
    status = recipe_call_on_changes(recipe, items, turnstile->watch_flags, turnstile->attempt,
                                    turnstile->context);
    free(items);
    turnstile_leave(handle);
    return status;
}
