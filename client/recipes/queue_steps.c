#include "client/recipes/queue_steps.h"

#include "client/library/request.h"
#include "client/recipes/recipe_call.h"
#include "common/api/queue_paths.h"

#include <stdlib.h>

/* Each takes two operations of one transaction. */
#define MAX_RECOUNTED_ATTEMPTS 1000

struct claimed_item {
    struct pawl_item item;
    uint64_t session;
    char *claim_path;
};

enum pawl_status queue_check_path(const char *directory)
{
    RETURN_IF_FAILED(recipe_call_check_path(directory));
    size_t longest = MAX_ITEMS_PATH - strlen("/" QUEUE_ITEMS);
    if (strlen(directory) <= longest) return PAWL_OK;
    return library_fail(
        PAWL_INVALID,
        "the queue's path is over the limit of %zu bytes, which leaves room for its "
        "items: use a shorter one",
        longest);
}

char *queue_path(const char *directory, const char *name)
{
    return recipe_call_path(&(struct recipe_call){.path = directory}, name);
}

struct pawl_item *queue_make_item(const struct pawl_node *node, uint64_t revision, uint64_t session)
{
    struct claimed_item *claimed = memory_allocate(sizeof *claimed);
    *claimed = (struct claimed_item){
        .item = {.path = text_copy(text_of(node->path)),
                 .contents = text_copy((struct text){node->contents, node->contents_size}),
                 .contents_size = node->contents_size,
                 .attempt = node->stat.children_created,
                 .token = revision},
        .session = session,
        .claim_path = queue_path(node->path, QUEUE_CLAIM),
    };
    return &claimed->item;
}

static const struct claimed_item *claim_of(const struct pawl_item *item)
{
    return CONTAINER_OF(item, const struct claimed_item, item);
}

uint64_t queue_item_session(const struct pawl_item *item)
{
    return claim_of(item)->session;
}

void pawl_item_free(struct pawl_item *item)
{
    if (item == NULL) return;
    free((char *)item->path);
    free((char *)item->contents);
    free(claim_of(item)->claim_path);
    free(item);
}

/* Every put also writes to `items`, so its revision changes whenever the queue grows. */
void queue_add_put(struct pawl_transaction *transaction, const char *directory,
                   struct bytes contents)
{
    char *items = queue_path(directory, QUEUE_ITEMS), *prefix = queue_path(items, "");
    pawl_transaction_then(transaction, PAWL_DO_CREATE, prefix, contents.data, contents.size,
                          PAWL_SEQUENTIAL | PAWL_DIRECTORY | PAWL_PARENTS, PAWL_PERMANENT);
    pawl_transaction_then(transaction, PAWL_DO_SET, items, NULL, 0, 0, 0);
    free(prefix);
    free(items);
}

enum pawl_status pawl_transaction_put(struct pawl_transaction *transaction, const char *directory,
                                      const void *contents, size_t size)
{
    RETURN_IF_FAILED(queue_check_path(directory));
    RETURN_IF_FAILED(recipe_call_check_contents("the item", contents, size));
    queue_add_put(transaction, directory, bytes_of(contents, size));
    return PAWL_OK;
}

struct pawl_transaction *queue_make_take(const char *directory)
{
    char *items = queue_path(directory, QUEUE_ITEMS);
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_then(transaction, PAWL_DO_TAKE, items, NULL, 0, 0, 0);
    free(items);
    return transaction;
}

enum pawl_status pawl_queue_claim(struct pawl_session *session, const char *directory,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    enum pawl_status status = queue_check_path(directory);
    if (status != PAWL_OK) return library_refuse_call(status, call);
    struct pawl_transaction *transaction = queue_make_take(directory);
    status = pawl_transact(session, transaction, options, call);
    pawl_transaction_free(transaction);
    return status;
}

const struct pawl_node *queue_claimed_node(const struct pawl_result *result)
{
    if (result->status != PAWL_OK || result->count == 0 || result->nodes == NULL) return NULL;
    const struct pawl_node *node = result->nodes[result->count - 1];
    return node->stat.instance != 0 ? node : NULL;
}

struct pawl_item *pawl_queue_claimed(const struct pawl_call *call)
{
    const struct pawl_result *result = pawl_call_result(call);
    const struct pawl_node *node = queue_claimed_node(result);
    return node != NULL ? queue_make_item(node, result->revision, 0) : NULL;
}

enum pawl_status pawl_queue_line_up(struct pawl_session *session, const char *directory,
                                    const struct pawl_options *given, struct pawl_handle **handle,
                                    struct pawl_call **call)
{
    *handle = NULL;
    struct pawl_options options;
    enum pawl_status status = library_read_options(&options, sizeof options, given);
    if (status == PAWL_OK) status = library_refuse_options(options, 0);
    if (status == PAWL_OK) status = queue_check_path(directory);
    if (status != PAWL_OK) return library_refuse_call(status, call);
    options.size = sizeof options;
    options.flags = PAWL_FOR_ITEMS;
    options.mode = PAWL_SHARED;
    options.lock_delay_ms = PAWL_NO_LOCK_DELAY;
    char *takers = queue_path(directory, QUEUE_TAKERS);
    status = pawl_lock(session, takers, &options, handle, call);
    free(takers);
    return status;
}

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

static enum pawl_status check_settlement(const struct pawl_item *item,
                                         enum pawl_settlement settlement, const char *directory)
{
    if (item == NULL) return library_fail_with(PAWL_INVALID, "the item is NULL");
    if (settlement == PAWL_SETTLE_MOVE) return queue_check_path(directory);
    if ((unsigned)settlement > PAWL_SETTLE_UNTRIED)
        return library_fail(PAWL_INVALID, "unknown settlement %u", settlement);
    if (directory != NULL)
        return library_fail_with(PAWL_INVALID, "only a move takes a directory: pass NULL");
    if (settlement == PAWL_SETTLE_UNTRIED && item->attempt > MAX_RECOUNTED_ATTEMPTS)
        return library_fail(PAWL_OVER_LIMIT, "it has had over %d attempts", MAX_RECOUNTED_ATTEMPTS);
    return PAWL_OK;
}

enum pawl_status queue_add_settlement(struct pawl_transaction *transaction,
                                      const struct pawl_item *item, enum pawl_settlement settlement,
                                      const char *directory)
{
    RETURN_IF_FAILED(check_settlement(item, settlement, directory));
    if (settlement == PAWL_SETTLE_MOVE)
        queue_add_put(transaction, directory, bytes_of(item->contents, item->contents_size));
    /* A cell of version 1 refuses this, and so cannot make the item again unprotected. */
    if (settlement == PAWL_SETTLE_UNTRIED)
        pawl_transaction_then(transaction, PAWL_DO_RESTRICT, item->path, NULL, 0, 0, 0);
    const char *claim_path = claim_of(item)->claim_path;
    pawl_transaction_if(transaction, PAWL_IF_REVISION, claim_path, item->token, NULL, 0);
    pawl_transaction_then(transaction, PAWL_DO_DELETE, claim_path, NULL, 0, 0, 0);
    if (settlement != PAWL_SETTLE_RELEASE)
        pawl_transaction_then(transaction, PAWL_DO_DELETE, item->path, NULL, 0, 0, 0);
    if (settlement == PAWL_SETTLE_UNTRIED) add_item_less_an_attempt(transaction, item);
    return PAWL_OK;
}

enum pawl_status pawl_transaction_settle(struct pawl_transaction *transaction,
                                         const struct pawl_item *item,
                                         enum pawl_settlement settlement, const char *directory)
{
    RETURN_IF_FAILED(check_settlement(item, settlement, directory));
    if (settlement == PAWL_SETTLE_MOVE)
        pawl_transaction_then(transaction, PAWL_DO_RESTRICT, item->path, NULL, 0, 0, 0);
    return queue_add_settlement(transaction, item, settlement, directory);
}
