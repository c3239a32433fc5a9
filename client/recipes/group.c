/* Group membership: a member is a file that goes with its session. */
#include "client/recipes/recipe_call.h"
#include "client/recipes/set.h"
#include "common/api/path.h"
#include "common/base/random.h"
#include "common/base/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

struct pawl_registration {
    struct pawl_agent *agent;
    char *path;
    struct text value;
    pthread_t thread;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    enum pawl_status status;
    char *message;
    bool is_paused;
    bool has_order;           /* A pause, a resume or a close that the thread has yet to see. */
    struct pawl_watch *watch; /* That the thread is waiting on, or NULL. */
};

/* The caller holds the mutex. */
static void set_status(struct pawl_registration *registration, enum pawl_status status,
                       const char *message)
{
    registration->status = status;
    free(registration->message);
    registration->message = text_copy(text_of(message));
    pthread_cond_broadcast(&registration->changed);
}

/* After an outage the cell may still have the file of the session that we gave up. Replacing it
 * keeps the member from being listed twice. */
static enum pawl_status enter(struct recipe_call *recipe, struct text value, uint64_t *revision)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_if(transaction, PAWL_IF_ABSENT, recipe->path, 0, NULL, 0);
    pawl_transaction_then(transaction, PAWL_DO_CREATE, recipe->path, value.data, value.size,
                          PAWL_PARENTS, PAWL_WITH_SESSION);
    pawl_transaction_else(transaction, PAWL_DO_DELETE, recipe->path, NULL, 0, 0, 0);
    pawl_transaction_else(transaction, PAWL_DO_CREATE, recipe->path, value.data, value.size, 0,
                          PAWL_WITH_SESSION);
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, transaction, &call);
    status = recipe_call_harmless(status, call);
    *revision = pawl_call_result(call)->revision;
    pawl_call_free(call);
    return status;
}

/* Waits until the node changes or an order comes. */
static enum pawl_status await_news(struct recipe_call *recipe,
                                   struct pawl_registration *registration, struct pawl_watch *watch)
{
    pthread_mutex_lock(&registration->mutex);
    bool has_order = registration->has_order;
    if (!has_order) {
        registration->watch = watch;
        set_status(registration, PAWL_OK, "");
    }
    pthread_mutex_unlock(&registration->mutex);
    if (has_order) return PAWL_OK;

    struct pawl_call *changes;
    enum pawl_status status = recipe_call_next_changes(recipe, watch, &changes);
    pawl_call_free(changes);
    pthread_mutex_lock(&registration->mutex);
    registration->watch = NULL;
    if (registration->has_order)
        status = PAWL_OK;
    else
        set_status(registration, PAWL_PENDING, "the value is about to be listed again");
    pthread_mutex_unlock(&registration->mutex);
    return status;
}

static enum pawl_status stay_listed(struct recipe_call *recipe,
                                    struct pawl_registration *registration)
{
    uint64_t revision;
    RETURN_IF_FAILED(enter(recipe, registration->value, &revision));
    struct pawl_watch *watch;
    enum pawl_status status =
        pawl_watch_open(recipe->session, recipe->path,
                        RECIPE_OPTIONS(recipe, .revision = revision + 1), &watch, NULL);
    if (status == PAWL_OK) status = await_news(recipe, registration, watch);
    pawl_watch_close(watch);
    return status == PAWL_OK || status == PAWL_HISTORY_GONE ? RECIPE_AGAIN : status;
}

static enum pawl_status stay_unlisted(struct recipe_call *recipe,
                                      struct pawl_registration *registration)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_if(transaction, PAWL_IF_EXISTS, recipe->path, 0, NULL, 0);
    pawl_transaction_then(transaction, PAWL_DO_DELETE, recipe->path, NULL, 0, 0, 0);
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, transaction, &call);
    status = recipe_call_harmless(status, call);
    pawl_call_free(call);
    RETURN_IF_FAILED(status);
    pthread_mutex_lock(&registration->mutex);
    while (!registration->has_order)
        pthread_cond_wait(&registration->changed, &registration->mutex);
    pthread_mutex_unlock(&registration->mutex);
    return RECIPE_AGAIN;
}

static enum pawl_status follow_orders(struct recipe_call *recipe, void *context)
{
    struct pawl_registration *registration = context;
    pthread_mutex_lock(&registration->mutex);
    bool is_paused = registration->is_paused;
    registration->has_order = false;
    pthread_mutex_unlock(&registration->mutex);
    return is_paused ? stay_unlisted(recipe, registration) : stay_listed(recipe, registration);
}

static void *keep_registered(void *context)
{
    struct pawl_registration *registration = context;
    struct recipe_call recipe;
    enum pawl_status status =
        recipe_call_begin(&recipe, registration->agent, registration->path, NULL, 0);
    recipe.awaited = "the removal of";
    recipe.directory = path_parent(text_of(registration->path));
    recipe.only_reads = false;
    if (status == PAWL_OK) status = recipe_call_run(&recipe, follow_orders, registration);
    pthread_mutex_lock(&registration->mutex);
    set_status(registration, status, pawl_message());
    pthread_mutex_unlock(&registration->mutex);
    return NULL;
}

static void free_registration(struct pawl_registration *registration)
{
    pawl_agent_close(registration->agent);
    pthread_cond_destroy(&registration->changed);
    pthread_mutex_destroy(&registration->mutex);
    free(registration->path);
    free((char *)registration->value.data);
    free(registration->message);
    free(registration);
}

enum pawl_status pawl_register(struct pawl_client *client, const char *directory, const void *value,
                               size_t size, const struct pawl_session_options *session_options,
                               struct pawl_registration **out)
{
    *out = NULL;
    struct pawl_agent *agent;
    RETURN_IF_FAILED(recipe_call_check_contents("the value", value, size));
    RETURN_IF_FAILED(pawl_agent_open(client, session_options, &agent));
    struct recipe_call recipe;
    enum pawl_status status = recipe_call_begin(&recipe, agent, directory, NULL, 0);
    if (status != PAWL_OK) {
        pawl_agent_close(agent);
        return status;
    }
    char *name = memory_format("member-%016" PRIx64, random_u64());
    struct pawl_registration *registration = memory_allocate(sizeof *registration);
    *registration = (struct pawl_registration){
        .agent = agent,
        .path = recipe_call_path(&recipe, name),
        .value = {text_copy((struct text){value, size}), size},
        .status = PAWL_PENDING,
        .message = memory_format("the value is not yet listed in %s", directory),
    };
    free(name);
    pthread_mutex_init(&registration->mutex, NULL);
    pthread_cond_init(&registration->changed, NULL);
    int error = thread_start(&registration->thread, keep_registered, registration);
    if (error != 0) {
        free_registration(registration);
        return library_fail(PAWL_SYSTEM_ERROR, "cannot start a thread: %s", thread_explain(error));
    }
    *out = registration;
    return PAWL_OK;
}

enum pawl_status pawl_registration_wait(struct pawl_registration *registration, uint64_t timeout_ms)
{
    if (registration == NULL) return library_fail_with(PAWL_INVALID, "the registration is NULL");
    if (library_client_is_inherited(registration->agent->client))
        return library_fail_with(PAWL_FORKED, pawl_status_description(PAWL_FORKED));
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    uint64_t nanoseconds = (uint64_t)until.tv_nsec + timeout_ms % 1000 * 1000000;
    uint64_t seconds = timeout_ms / 1000 + nanoseconds / 1000000000;
    until.tv_sec += seconds < INT32_MAX / 2 ? (time_t)seconds : INT32_MAX / 2;
    until.tv_nsec = (long)(nanoseconds % 1000000000);

    pthread_mutex_lock(&registration->mutex);
    for (int error = 0; registration->status == PAWL_PENDING && error != ETIMEDOUT;)
        error = pthread_cond_clockwait(&registration->changed, &registration->mutex,
                                       CLOCK_MONOTONIC, &until);
    enum pawl_status status = registration->status;
    if (status != PAWL_OK) library_fail_with(status, registration->message);
    pthread_mutex_unlock(&registration->mutex);
    return status;
}

/* The caller holds the mutex. */
static void give_order(struct pawl_registration *registration)
{
    registration->has_order = true;
    if (registration->watch != NULL) pawl_watch_poison(registration->watch);
    pthread_cond_broadcast(&registration->changed);
}

static void set_paused(struct pawl_registration *registration, bool is_paused)
{
    if (registration == NULL || library_client_is_inherited(registration->agent->client)) return;
    pthread_mutex_lock(&registration->mutex);
    bool has_ended = registration->status != PAWL_OK && registration->status != PAWL_PENDING;
    if (!has_ended && registration->is_paused != is_paused) {
        registration->is_paused = is_paused;
        set_status(registration, PAWL_PENDING,
                   is_paused ? "the registration is paused"
                             : "the value is about to be listed again");
        give_order(registration);
    }
    pthread_mutex_unlock(&registration->mutex);
}

void pawl_registration_pause(struct pawl_registration *registration)
{
    set_paused(registration, true);
}

void pawl_registration_resume(struct pawl_registration *registration)
{
    set_paused(registration, false);
}

void pawl_registration_close(struct pawl_registration *registration)
{
    if (registration == NULL || library_client_is_inherited(registration->agent->client)) return;
    pawl_agent_poison(registration->agent);
    pthread_mutex_lock(&registration->mutex);
    give_order(registration);
    pthread_mutex_unlock(&registration->mutex);
    pthread_join(registration->thread, NULL);
    free_registration(registration);
}

struct roll_call {
    const struct pawl_set *known;
    struct pawl_set *members;
};

static bool add_member(void *members, const struct pawl_node *node)
{
    if (node->stat.kind == PAWL_KIND_FILE && recipe_may_read(node))
        set_add(members, node->name, bytes_of(node->contents, node->contents_size));
    return true;
}

static enum pawl_status read_members(struct recipe_call *recipe, void *context)
{
    struct roll_call *roll = context;
    pawl_set_free(roll->members);
    roll->members = set_create();
    struct recipe_walk walk = {.path = recipe->path,
                               .flags = PAWL_WITH_CONTENTS,
                               .visit = add_member,
                               .context = roll->members};
    RETURN_IF_FAILED(recipe_call_walk(recipe, &walk));
    roll->members->revision = walk.revision;
    set_sort(roll->members);
    return PAWL_OK;
}

static enum pawl_status read_if_different(struct recipe_call *recipe, void *context)
{
    struct roll_call *roll = context;
    enum pawl_status status = read_members(recipe, roll);
    if (status != PAWL_OK && status != PAWL_NOT_FOUND) return status;
    return roll->known != NULL && set_equal(roll->known, roll->members) ? RECIPE_NOT_YET : PAWL_OK;
}

static enum pawl_status await_difference(struct recipe_call *recipe, void *roll)
{
    return recipe_call_on_changes(recipe, recipe->path, PAWL_CHILDREN, read_if_different, roll);
}

static enum pawl_status call_roll(struct recipe_call *recipe, recipe_step *step,
                                  const struct pawl_set *known, struct pawl_set **members)
{
    struct roll_call roll = {.known = known};
    enum pawl_status status = recipe_call_run(recipe, step, &roll);
    if (status == PAWL_OK)
        *members = roll.members;
    else
        pawl_set_free(roll.members);
    return status;
}

enum pawl_status pawl_members(struct pawl_agent *agent, const char *directory,
                              const struct pawl_options *options, struct pawl_set **members)
{
    *members = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, 0));
    return call_roll(&recipe, read_members, NULL, members);
}

enum pawl_status pawl_members_next(struct pawl_agent *agent, const char *directory,
                                   const struct pawl_set *known, const struct pawl_options *options,
                                   struct pawl_set **members)
{
    *members = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, TAKES_TRY));
    recipe.awaited = "a change of members in";
    return call_roll(&recipe, await_difference, known, members);
}
