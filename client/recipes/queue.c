/* Queues. An item is a directory that holds its value, and a claim is its one child, so a listing
 * shows which items are free and how often each has been tried.
 *
 * Transactions alone keep a queue right. The two locks are turnstiles, which only save work:
 * whoever must wait, or loses a race, lines up at one, and only the first in line watches. */
#include "client/recipes/queue.h"

#include "client/recipes/recipe_call.h"
#include "common/api/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ITEMS "items"
#define CLAIM "/claim"
#define FIRST_PAGE 16
/* Busy workers that lose a race try the next few items, since a turnstile lets one by at a time. */
#define CANDIDATES 8
/* Each takes two operations of one transaction. */
#define MAX_RECOUNTED_ATTEMPTS 1000

struct turnstile {
    const char *name;
    uint32_t watch_flags;
    recipe_step *attempt;
    void *context;
};

struct claimed_item {
    struct pawl_item item;
    uint64_t session;
    char *claim_path;
};

enum pawl_status queue_check_path(const char *directory)
{
    RETURN_IF_FAILED(recipe_call_check_path(directory));
    size_t longest = PAWL_MAX_PATH - strlen("/" ITEMS "/" CLAIM) - SEQUENTIAL_DIGITS;
    if (strlen(directory) <= longest) return PAWL_OK;
    return library_fail(
        PAWL_INVALID,
        "the queue's path is over the limit of %zu bytes, which leaves room for its "
        "items: use a shorter one",
        longest);
}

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

static enum pawl_status pass_turnstile(struct recipe_call *recipe, void *context)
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
    char *items = recipe_call_path(recipe, ITEMS);
    status = recipe_call_on_changes(recipe, items, turnstile->watch_flags, turnstile->attempt,
                                    turnstile->context);
    free(items);
    char *message = text_copy(text_of(pawl_message()));
    pawl_close(handle, PAWL_OPTIONS(.pipelined = 1), NULL);
    library_fail_with(status, message);
    free(message);
    return status;
}

/* Every put also writes to `items`, so its revision changes whenever the queue grows. */
static void add_put(struct pawl_transaction *transaction, const char *items, struct bytes contents)
{
    char *prefix = memory_format("%s/", items);
    pawl_transaction_then(transaction, PAWL_DO_CREATE, prefix, contents.data, contents.size,
                          PAWL_SEQUENTIAL | PAWL_DIRECTORY | PAWL_PARENTS, PAWL_PERMANENT);
    pawl_transaction_then(transaction, PAWL_DO_SET, items, NULL, 0, 0, 0);
    free(prefix);
}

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
    add_put(transaction, put->items, put->contents);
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
    struct put put = {recipe_call_path(&recipe, ITEMS), bytes_of(contents, size)};
    enum pawl_status status =
        recipe_call_run(&recipe, pass_turnstile,
                        &(struct turnstile){"producers", PAWL_CHILDREN, attempt_put, &put});
    free(put.items);
    if (status == PAWL_OK && revision != NULL) *revision = put.revision;
    return status;
}

struct take {
    char *items;
    char *found[CANDIDATES];
    size_t count;
    bool is_missing; /* At the last attempt. */
    struct claimed_item *claimed;
};

static bool find_unclaimed(void *context, const struct pawl_node *node)
{
    struct take *take = context;
    if (node->stat.kind == PAWL_KIND_DIRECTORY && node->stat.child_count == 0 &&
        recipe_may_read(node))
        take->found[take->count++] = text_copy(text_of(node->path));
    return take->count < CANDIDATES;
}

static struct claimed_item *make_item(const struct pawl_result *result, uint64_t session)
{
    const struct pawl_node *node = result->nodes[1];
    struct claimed_item *claimed = memory_allocate(sizeof *claimed);
    *claimed = (struct claimed_item){
        .item = {.path = text_copy(text_of(node->path)),
                 .contents = text_copy((struct text){node->contents, node->contents_size}),
                 .contents_size = node->contents_size,
                 .attempt = node->stat.children_created,
                 .token = result->revision},
        .session = session,
        .claim_path = text_copy(text_of(result->nodes[0]->path)),
    };
    return claimed;
}

/* A claim that its caller gave up on may still be made, and nobody would ever settle it. */
static void withdraw_claim(struct recipe_call *recipe, const char *claim_path, const char *owner)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_if(transaction, PAWL_IF_CONTENTS, claim_path, 0, owner, strlen(owner));
    pawl_transaction_then(transaction, PAWL_DO_DELETE, claim_path, NULL, 0, 0, 0);
    pawl_transact(recipe->session, transaction,
                  PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .pipelined = 1), NULL);
    pawl_transaction_free(transaction);
}

static enum pawl_status claim(struct recipe_call *recipe, struct take *take, const char *path)
{
    uint64_t session = pawl_session_id(recipe->session);
    char owner[24];
    snprintf(owner, sizeof owner, "%" PRIu64, session);
    char *claim_path = memory_format("%s" CLAIM, path);
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_if(transaction, PAWL_IF_EXISTS, path, 0, NULL, 0);
    pawl_transaction_if(transaction, PAWL_IF_ABSENT, claim_path, 0, NULL, 0);
    pawl_transaction_then(transaction, PAWL_DO_CREATE, claim_path, owner, strlen(owner), 0,
                          PAWL_WITH_SESSION);
    pawl_transaction_then(transaction, PAWL_DO_GET, path, NULL, 0, 0, 0);
    struct pawl_call *call;
    enum pawl_status status = recipe_call_transact(recipe, transaction, &call);
    bool is_unknown = status == PAWL_OUTCOME_UNKNOWN;
    status = recipe_call_harmless(status, call);
    if (is_unknown && status == PAWL_NOT_SENT) withdraw_claim(recipe, claim_path, owner);
    if (status == PAWL_OK && !pawl_call_result(call)->succeeded) status = RECIPE_AGAIN;
    if (status == PAWL_OK) take->claimed = make_item(pawl_call_result(call), session);
    pawl_call_free(call);
    free(claim_path);
    return status;
}

static enum pawl_status attempt_take(struct recipe_call *recipe, void *context)
{
    struct take *take = context;
    take->count = 0;
    enum pawl_status status =
        recipe_call_walk(recipe, &(struct recipe_walk){.path = take->items,
                                                       .first_page = FIRST_PAGE,
                                                       .is_live = true,
                                                       .visit = find_unclaimed,
                                                       .context = take});
    take->is_missing = status == PAWL_NOT_FOUND;
    if (status == PAWL_OK || status == PAWL_NOT_FOUND)
        status = take->count > 0 ? RECIPE_AGAIN : RECIPE_NOT_YET;
    for (size_t i = 0; i < take->count; i++) {
        if (status == RECIPE_AGAIN) status = claim(recipe, take, take->found[i]);
        free(take->found[i]);
    }
    return status;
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
    struct take take = {.items = recipe_call_path(&recipe, ITEMS)};
    enum pawl_status status =
        recipe_call_run(&recipe, pass_turnstile,
                        &(struct turnstile){"takers", PAWL_RECURSIVE, attempt_take, &take});
    free(take.items);
    if (status == PAWL_OK) *item = &take.claimed->item;
    if (status != PAWL_TIMED_OUT || !recipe_call_only_tries(&recipe)) return status;
    if (take.is_missing)
        return library_fail(status, "there is no queue at %s: nothing has been put there",
                            directory);
    return library_fail(status, "the queue %s is empty, or all its items are claimed", directory);
}

static const struct claimed_item *claim_of(const struct pawl_item *item)
{
    return CONTAINER_OF(item, const struct claimed_item, item);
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
    return lives && pawl_session_id(agent->session) == claim_of(item)->session ? state
                                                                               : refuse_lost(item);
}

enum settlement {
    SETTLE_RELEASE,
    SETTLE_FINISH,
    SETTLE_MOVE, /* The copy must stay as protected as the item. */
    SETTLE_UNTRIED,
};

/* A count of children cannot be lowered, so the deleted item is made again under its name, with one
 * claim fewer. Reading and writing it undoes all this if the taker would lose either right. */
static void add_item_less_an_attempt(struct pawl_transaction *transaction,
                                     const struct pawl_item *item)
{
    const char *claim_path = claim_of(item)->claim_path;
    pawl_transaction_then(transaction, PAWL_DO_CREATE, item->path, NULL, 0, PAWL_DIRECTORY,
                          PAWL_PERMANENT);
    pawl_transaction_then(transaction, PAWL_DO_GET, item->path, NULL, 0, 0, 0);
    pawl_transaction_then(transaction, PAWL_DO_SET, item->path, item->contents, item->contents_size,
                          0, 0);
    for (uint64_t attempt = 1; attempt < item->attempt; attempt++) {
        pawl_transaction_then(transaction, PAWL_DO_CREATE, claim_path, NULL, 0, 0, PAWL_PERMANENT);
        pawl_transaction_then(transaction, PAWL_DO_DELETE, claim_path, NULL, 0, 0, 0);
    }
}

/* Adds the end of the claim, and unless it is a release that of the item, to the transaction, and
 * sends it. It is never repeated on another session, which would not have the claim. */
static enum pawl_status settle(struct pawl_agent *agent, const struct pawl_item *item,
                               struct pawl_transaction *transaction, enum settlement settlement,
                               const struct pawl_options *options)
{
    enum pawl_status status = pawl_queue_holding(agent, item);
    if (status != PAWL_OK && status != PAWL_IN_DOUBT) return status;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, item->path, options, TAKES_SEQUENCER));
    bool removes = settlement != SETTLE_RELEASE;
    if (settlement == SETTLE_MOVE) recipe.source = item->path;
    if (!removes) recipe.owner = NULL; /* Giving an item back needs no lock. */
    const char *claim_path = claim_of(item)->claim_path;
    pawl_transaction_if(transaction, PAWL_IF_REVISION, claim_path, item->token, NULL, 0);
    pawl_transaction_then(transaction, PAWL_DO_DELETE, claim_path, NULL, 0, 0, 0);
    if (removes) pawl_transaction_then(transaction, PAWL_DO_DELETE, item->path, NULL, 0, 0, 0);
    if (settlement == SETTLE_UNTRIED) add_item_less_an_attempt(transaction, item);
    struct pawl_call *call;
    status = recipe_call_send(&recipe, transaction, &call);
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
    struct pawl_transaction *own = also == NULL ? pawl_transaction_create() : NULL;
    enum pawl_status status =
        settle(agent, item, also != NULL ? also : own, SETTLE_FINISH, options);
    pawl_transaction_free(own);
    return status;
}

enum pawl_status pawl_queue_release(struct pawl_agent *agent, const struct pawl_item *item,
                                    const struct pawl_options *options)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    enum pawl_status status = settle(agent, item, transaction, SETTLE_RELEASE, options);
    pawl_transaction_free(transaction);
    return status;
}

enum pawl_status queue_release_untried(struct pawl_agent *agent, const struct pawl_item *item,
                                       const struct pawl_options *options)
{
    if (item->attempt > MAX_RECOUNTED_ATTEMPTS)
        return library_fail(PAWL_OVER_LIMIT, "it has had over %d attempts", MAX_RECOUNTED_ATTEMPTS);
    struct pawl_transaction *transaction = pawl_transaction_create();
    /* Not left to `source`, with which a cell of version 1 would make it again unprotected. */
    pawl_transaction_then(transaction, PAWL_DO_RESTRICT, item->path, NULL, 0, 0, 0);
    enum pawl_status status = settle(agent, item, transaction, SETTLE_UNTRIED, options);
    pawl_transaction_free(transaction);
    return status;
}

enum pawl_status pawl_queue_move(struct pawl_agent *agent, const struct pawl_item *item,
                                 const char *directory, const struct pawl_options *options)
{
    if (item == NULL) return library_fail_with(PAWL_INVALID, "the item is NULL");
    RETURN_IF_FAILED(queue_check_path(directory));
    char *items = recipe_call_path(&(struct recipe_call){.path = directory}, ITEMS);
    struct pawl_transaction *transaction = pawl_transaction_create();
    add_put(transaction, items, bytes_of(item->contents, item->contents_size));
    enum pawl_status status = settle(agent, item, transaction, SETTLE_MOVE, options);
    pawl_transaction_free(transaction);
    free(items);
    return status;
}

void pawl_item_free(struct pawl_item *item)
{
    if (item == NULL) return;
    free((char *)item->path);
    free((char *)item->contents);
    free(claim_of(item)->claim_path);
    free(item);
}
