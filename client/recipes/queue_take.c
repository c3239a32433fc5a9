/* pawl_queue_take. The cell chooses the item, and wakes one waiting taker for each that is free.
 *
 * It cannot choose at cell version 1, nor for a taker that may not read the first free item. The
 * taker then searches a listing, and races the others for what it finds. */
#include "client/recipes/queue_steps.h"
#include "client/recipes/turnstile.h"
#include "common/api/queue_paths.h"
#include "common/base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_PAGE 16
/* Searchers that lose a race try the next few items, since a turnstile lets one by at a time. */
#define CANDIDATES 8
/* With a hash of the principal's name, since the name itself may not fit in a path. */
#define SEARCHERS "searchers-"

struct take {
    char *items;
    char *found[CANDIDATES];
    size_t count;
    struct pawl_item *item;
};

/* A claim that its caller gave up on may still be made, and nobody would ever settle it. */
static void release_late_claim(void *session, struct pawl_call *call)
{
    const struct pawl_result *result = pawl_call_result(call);
    const struct pawl_node *node = queue_claimed_node(result);
    if (node == NULL) return;
    struct pawl_item *item = queue_make_item(node, result->revision, 0);
    struct pawl_transaction *transaction = pawl_transaction_create();
    queue_add_settlement(transaction, item, PAWL_SETTLE_RELEASE, NULL);
    pawl_transact(session, transaction, PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .pipelined = 1),
                  NULL);
    pawl_transaction_free(transaction);
    pawl_item_free(item);
}

/* Sends and frees a transaction whose last operation gives the item that it claimed, if any. */
static enum pawl_status claim(struct recipe_call *recipe, struct take *take,
                              struct pawl_transaction *transaction)
{
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, transaction, &call);
    bool is_unknown = status == PAWL_OUTCOME_UNKNOWN;
    status = recipe_call_harmless(status, call);
    if (is_unknown && status == PAWL_NOT_SENT) {
        library_leave_call(call, release_late_claim, recipe->session);
        return status;
    }
    const struct pawl_result *result = pawl_call_result(call);
    if (status == PAWL_OK && !result->succeeded) status = RECIPE_AGAIN;
    const struct pawl_node *node = queue_claimed_node(result);
    if (status == PAWL_OK && node == NULL) status = RECIPE_NOT_YET;
    if (status == PAWL_OK)
        take->item = queue_make_item(node, result->revision, pawl_session_id(recipe->session));
    pawl_call_free(call);
    return status;
}

static bool find_unclaimed(void *context, const struct pawl_node *node)
{
    struct take *take = context;
    if (node->stat.kind == PAWL_KIND_DIRECTORY && node->stat.child_count == 0 &&
        recipe_may_read(node))
        take->found[take->count++] = text_copy(text_of(node->path));
    return take->count < CANDIDATES;
}

static enum pawl_status claim_by_name(struct recipe_call *recipe, struct take *take,
                                      const char *path)
{
    char owner[24];
    snprintf(owner, sizeof owner, "%" PRIu64, pawl_session_id(recipe->session));
    char *claim_path = queue_path(path, QUEUE_CLAIM);
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_if(transaction, PAWL_IF_EXISTS, path, 0, NULL, 0);
    pawl_transaction_if(transaction, PAWL_IF_ABSENT, claim_path, 0, NULL, 0);
    pawl_transaction_then(transaction, PAWL_DO_CREATE, claim_path, owner, strlen(owner), 0,
                          PAWL_WITH_SESSION);
    pawl_transaction_then(transaction, PAWL_DO_GET, path, NULL, 0, 0, 0);
    free(claim_path);
    return claim(recipe, take, transaction);
}

static enum pawl_status search(struct recipe_call *recipe, void *context)
{
    struct take *take = context;
    take->count = 0;
    enum pawl_status status =
        recipe_call_walk(recipe, &(struct recipe_walk){.path = take->items,
                                                       .first_page = FIRST_PAGE,
                                                       .is_live = true,
                                                       .visit = find_unclaimed,
                                                       .context = take});
    if (status == PAWL_OK || status == PAWL_NOT_FOUND)
        status = take->count > 0 ? RECIPE_AGAIN : RECIPE_NOT_YET;
    for (size_t i = 0; i < take->count; i++) {
        if (status == RECIPE_AGAIN) status = claim_by_name(recipe, take, take->found[i]);
        free(take->found[i]);
    }
    return status;
}

static enum pawl_status line_up(struct recipe_call *recipe, struct pawl_handle **place)
{
    recipe->has_waited = true;
    struct pawl_call *call;
    enum pawl_status status =
        pawl_queue_line_up(recipe->session, recipe->path, RECIPE_OPTIONS(recipe), place, &call);
    status = recipe_call_harmless(status, call);
    pawl_call_free(call);
    return status == PAWL_NODE_DELETED ? RECIPE_AGAIN : status;
}

static enum pawl_status search_in_line(struct recipe_call *recipe, struct take *take,
                                       const char *line)
{
    return turnstile_pass(recipe, &(struct turnstile){line, PAWL_RECURSIVE, search, take});
}

/* Only the first searcher in a line looks at the items. One that it may not read would wait for
 * ever, though a taker behind it could have it. So each principal has a line of its own. */
static enum pawl_status search_in_own_line(struct recipe_call *recipe, struct take *take)
{
    struct pawl_call *call;
    enum pawl_status status = pawl_whoami(recipe->session, RECIPE_OPTIONS(recipe), &call);
    const struct pawl_result *result = pawl_call_result(call);
    const char *principal = result->count > 0 ? result->accounts[0]->principal : "";
    char line[sizeof SEARCHERS + 16];
    snprintf(line, sizeof line, SEARCHERS "%016" PRIx64,
             hash_checksum(text_bytes(text_of(principal))));
    pawl_call_free(call);
    return status == PAWL_OK ? search_in_line(recipe, take, line) : status;
}

static enum pawl_status await_item(struct recipe_call *recipe, void *context)
{
    struct pawl_handle *place = NULL;
    enum pawl_status status;
    do {
        status = claim(recipe, context, queue_make_take(recipe->path));
        /* Only now, or the item would wake the next in line too. */
        turnstile_leave(place);
        if (status != RECIPE_NOT_YET || recipe_call_only_tries(recipe)) break;
        status = line_up(recipe, &place);
        /* With no room for a place in the line, a searcher can still watch. */
        if (status == PAWL_OVER_LIMIT) return search_in_own_line(recipe, context);
    } while (status == PAWL_OK);
    if (status == PAWL_UNSUPPORTED) return search_in_line(recipe, context, QUEUE_TAKERS);
    return status == PAWL_DENIED ? search_in_own_line(recipe, context) : status;
}

static enum pawl_status refuse_try(struct recipe_call *recipe, const char *items)
{
    struct pawl_stat stat;
    if (recipe->session != NULL && recipe_call_stat(recipe, items, 0, &stat) == PAWL_OK &&
        stat.instance == 0)
        return library_fail(PAWL_TIMED_OUT, "there is no queue at %s: nothing has been put there",
                            recipe->path);
    return library_fail(PAWL_TIMED_OUT, "the queue %s is empty, or all its items are claimed",
                        recipe->path);
}

enum pawl_status pawl_queue_take(struct pawl_agent *agent, const char *directory,
                                 const struct pawl_options *options, struct pawl_item **item)
{
    *item = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(
        recipe_call_begin(&recipe, agent, directory, options, TAKES_TRY | TAKES_SEQUENCER));
    RETURN_IF_FAILED(queue_check_path(directory));
    recipe.awaited = "an item in";
    recipe.claims = true;
    struct take take = {.items = queue_path(directory, QUEUE_ITEMS)};
    enum pawl_status status = recipe_call_run(&recipe, await_item, &take);
    if (status == PAWL_TIMED_OUT && recipe_call_only_tries(&recipe))
        refuse_try(&recipe, take.items);
    free(take.items);
    *item = take.item;
    return status;
}
