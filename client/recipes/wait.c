/* Barriers and ready markers. The wait replays changes rather than read again after each, so that
 * those who pass a barrier and leave cannot take it away from the rest. */
#include "client/recipes/recipe_call.h"

struct barrier {
    enum pawl_wait_condition condition;
    uint64_t wanted_children;

    uint64_t revision; /* Of the state below. Zero if it must be read afresh. */
    bool exists;
    uint64_t children;
};

static bool is_open(const struct barrier *barrier)
{
    if (barrier->condition == PAWL_UNTIL_ABSENT) return !barrier->exists;
    return barrier->exists && barrier->children >= barrier->wanted_children;
}

static bool stop_walk(void *context, const struct pawl_node *node)
{
    (void)context;
    (void)node;
    return false;
}

static enum pawl_status read_state(struct recipe_call *recipe, struct barrier *barrier,
                                   uint64_t revision)
{
    struct pawl_stat stat;
    RETURN_IF_FAILED(recipe_call_stat(recipe, recipe->path, revision, &stat));
    barrier->revision = revision;
    barrier->exists = stat.instance != 0;
    barrier->children = stat.child_count;
    if (!barrier->exists || barrier->wanted_children == 0 || stat.kind == PAWL_KIND_DIRECTORY)
        return PAWL_OK;
    /* A listing is refused if this file can never have a child. */
    return recipe_call_walk(recipe, &(struct recipe_walk){.path = recipe->path,
                                                          .first_page = 1,
                                                          .revision = revision,
                                                          .visit = stop_walk});
}

/* Stops at the first revision that opens the barrier. */
static void replay(struct barrier *barrier, const char *path, const struct pawl_result *result)
{
    for (size_t i = 0; i < result->count; i++) {
        const struct pawl_change *change = result->changes[i];
        if (change->revision != barrier->revision && is_open(barrier)) return;
        barrier->revision = change->revision;
        if (change->type == PAWL_CHANGED) continue;
        if (strcmp(change->path, path) == 0)
            barrier->exists = change->type == PAWL_CREATED;
        else if (change->type == PAWL_CREATED)
            barrier->children++;
        else if (barrier->children > 0)
            barrier->children--;
    }
}

static enum pawl_status await_opening(struct recipe_call *recipe, void *context)
{
    struct barrier *barrier = context;
    struct pawl_watch *watch;
    struct pawl_call *call;
    enum pawl_status status = pawl_watch_open(
        recipe->session, recipe->path,
        RECIPE_OPTIONS(recipe, .flags = barrier->wanted_children > 0 ? PAWL_CHILDREN : 0,
                       .revision = barrier->revision != 0 ? barrier->revision + 1 : 0),
        &watch, &call);
    if (status == PAWL_OK && barrier->revision == 0)
        status = read_state(recipe, barrier, pawl_call_result(call)->revision);
    pawl_call_free(call);
    while (status == PAWL_OK && !is_open(barrier)) {
        status = recipe_call_next_changes(recipe, watch, &call);
        if (status == PAWL_OK) replay(barrier, recipe->path, pawl_call_result(call));
        pawl_call_free(call);
    }
    pawl_watch_close(watch);
    if (status == PAWL_HISTORY_GONE) status = RECIPE_AGAIN;
    if (status == RECIPE_AGAIN) barrier->revision = 0;
    return status;
}

enum pawl_status pawl_wait(struct pawl_agent *agent, const char *path,
                           enum pawl_wait_condition condition, uint64_t children,
                           const struct pawl_options *options, uint64_t *revision)
{
    static const char *const awaited[] = {
        [PAWL_UNTIL_EXISTS] = "the creation of",
        [PAWL_UNTIL_ABSENT] = "the removal of",
        [PAWL_UNTIL_CHILDREN] = "enough children in",
    };
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, path, options, TAKES_TRY));
    if ((size_t)condition >= COUNT_OF(awaited))
        return library_fail(PAWL_INVALID, "%u is not a condition to wait for", condition);
    if (condition != PAWL_UNTIL_CHILDREN && children != 0)
        return library_fail(PAWL_INVALID, "a number of children needs PAWL_UNTIL_CHILDREN");
    recipe.awaited = awaited[condition];
    struct barrier barrier = {.condition = condition, .wanted_children = children};
    RETURN_IF_FAILED(recipe_call_run(&recipe, await_opening, &barrier));
    if (revision != NULL) *revision = barrier.revision;
    return PAWL_OK;
}
