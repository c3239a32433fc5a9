/* The blocking calls that put an item in a queue, and those that settle one. */
#include "client/recipes/queue.h"

#include "client/recipes/turnstile.h"
#include "common/api/queue_paths.h"
#include "common/base/memory.h"

#include <stdlib.h>

struct put {
    char *items;
    struct bytes contents;
    uint64_t revision;
};

static enum pawl_status attempt_put(struct recipe_call *recipe, void *context)
{
    struct put *put = context;
    const struct pawl_options *options = &recipe->options;
    bool is_conditional = options->limit != 0 || options->if_revision != 0 ||
                          (options->flags & PAWL_MUST_CREATE) != 0;
    struct pawl_stat stat = {0};
    if (is_conditional) {
        RETURN_IF_FAILED(recipe_call_stat(recipe, put->items, 0, &stat));
        RETURN_IF_FAILED(recipe_call_check_guards(recipe, "the last put in", stat.revision));
        if (options->limit != 0 && stat.child_count >= options->limit) return RECIPE_NOT_YET;
    }
    struct pawl_transaction *transaction = pawl_transaction_create();
    if (is_conditional)
        pawl_transaction_if(transaction, stat.instance != 0 ? PAWL_IF_REVISION : PAWL_IF_ABSENT,
                            put->items, stat.revision, NULL, 0);
    queue_add_put(transaction, recipe->path, put->contents);
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, transaction, &call);
    if (status == PAWL_OK && !pawl_call_result(call)->succeeded) status = RECIPE_AGAIN;
    put->revision = pawl_call_result(call)->revision;
    pawl_call_free(call);
    return status;
}

enum pawl_status pawl_queue_put(struct pawl_agent *agent, const char *directory,
                                const void *contents, size_t size,
                                const struct pawl_options *options, uint64_t *revision)
{
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options,
                                       TAKES_TRY | TAKES_GUARDS | TAKES_LIMIT));
    RETURN_IF_FAILED(queue_check_path(directory));
    RETURN_IF_FAILED(recipe_call_check_contents("the item", contents, size));
    if (recipe.options.limit != 0) recipe.awaited = "room in";
    recipe.source = directory;
    struct put put = {recipe_call_path(&recipe, QUEUE_ITEMS), bytes_of(contents, size)};
    enum pawl_status status =
        recipe_call_run(&recipe, turnstile_pass,
                        &(struct turnstile){"producers", PAWL_CHILDREN, attempt_put, &put});
    free(put.items);
    if (status == PAWL_OK && revision != NULL) *revision = put.revision;
    return status;
}

struct pawl_session *queue_claims_session(struct pawl_agent *agent)
{
    return agent->session;
}

static enum pawl_status refuse_lost(const struct pawl_item *item)
{
    return library_fail(PAWL_NOT_HOLDER,
                        "the claim on %s has ended, so the item is for another taker", item->path);
}

enum pawl_status pawl_queue_holding(struct pawl_agent *agent, const struct pawl_item *item)
{
    if (agent == NULL || item == NULL)
        return library_fail_with(PAWL_INVALID, "the agent or the item is NULL");
    if (agent->session == NULL) return refuse_lost(item);
    enum pawl_status state = pawl_session_state(agent->session);
    if (state == PAWL_FORKED) return state;
    bool lives = state == PAWL_OK || state == PAWL_IN_DOUBT;
    return lives && pawl_session_id(agent->session) == queue_item_session(item) ? state
                                                                                : refuse_lost(item);
}

/* `also` may be NULL. It is never repeated on another session, which would not have the claim. */
static enum pawl_status settle(struct pawl_agent *agent, const struct pawl_item *item,
                               enum pawl_settlement settlement, const char *directory,
                               struct pawl_transaction *also, const struct pawl_options *options)
{
    enum pawl_status status = pawl_queue_holding(agent, item);
    if (status != PAWL_OK && status != PAWL_IN_DOUBT) return status;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, item->path, options, TAKES_SEQUENCER));
    if (settlement == PAWL_SETTLE_MOVE) recipe.source = item->path;
    /* Giving an item back needs no lock. */
    if (settlement == PAWL_SETTLE_RELEASE) recipe.owner = NULL;
    struct pawl_transaction *transaction = also != NULL ? also : pawl_transaction_create();
    struct pawl_call *call = NULL;
    status = queue_add_settlement(transaction, item, settlement, directory);
    if (status == PAWL_OK) status = recipe_call_send(&recipe, transaction, &call);
    if (also == NULL) pawl_transaction_free(transaction);
    bool has_ended = status == PAWL_SESSION_EXPIRED || status == PAWL_SESSION_EVICTED;
    bool is_lost =
        status == PAWL_OK ? !pawl_call_result(call)->succeeded : has_ended && recipe.owner == NULL;
    pawl_call_free(call);
    return is_lost ? refuse_lost(item) : status;
}

enum pawl_status pawl_queue_finish(struct pawl_agent *agent, const struct pawl_item *item,
                                   struct pawl_transaction *also,
                                   const struct pawl_options *options)
{
    return settle(agent, item, PAWL_SETTLE_FINISH, NULL, also, options);
}

enum pawl_status pawl_queue_release(struct pawl_agent *agent, const struct pawl_item *item,
                                    const struct pawl_options *options)
{
    return settle(agent, item, PAWL_SETTLE_RELEASE, NULL, NULL, options);
}

enum pawl_status queue_release_untried(struct pawl_agent *agent, const struct pawl_item *item,
                                       const struct pawl_options *options)
{
    return settle(agent, item, PAWL_SETTLE_UNTRIED, NULL, NULL, options);
}

enum pawl_status pawl_queue_move(struct pawl_agent *agent, const struct pawl_item *item,
                                 const char *directory, const struct pawl_options *options)
{
    enum pawl_status status = settle(agent, item, PAWL_SETTLE_MOVE, directory, NULL, options);
    if (status != PAWL_DENIED) return status;
    /* The denial may be about either queue. */
    char *items = memory_format(" %s/" QUEUE_ITEMS, directory);
    if (strstr(pawl_message(), items) != NULL)
        recipe_call_advise_grant(&(struct recipe_call){.directory = text_of(directory)});
    free(items);
    return status;
}
