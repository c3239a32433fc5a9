/* The requests that every recipe makes. */
#include "client/recipes/recipe_call.h"

#include "client/library/restricted.h"
#include "common/api/advice.h"

#include <inttypes.h>
#include <stdlib.h>

/* Long enough for a fail-over, so that a deadline seldom leaves an outcome unknown. */
#define OVERTIME_MS 2000
#define PAGE_GROWTH 8
#define LARGEST_PAGE 4096

char *recipe_call_path(const struct recipe_call *recipe, const char *name)
{
    return memory_format("%s/%s", strcmp(recipe->path, "/") == 0 ? "" : recipe->path, name);
}

struct pawl_session *recipe_call_writer(const struct recipe_call *recipe)
{
    return recipe->owner != NULL && !recipe->claims ? recipe->owner : recipe->session;
}

static enum pawl_status send_transaction(struct recipe_call *recipe,
                                         const struct pawl_transaction *transaction,
                                         struct pawl_call **call)
{
    *call = NULL;
    RETURN_IF_FAILED(recipe_call_await_owner(recipe));
    enum pawl_status status =
        recipe_call_writer(recipe) == recipe->session
            ? pawl_transact(recipe->session, transaction,
                            RECIPE_OPTIONS(recipe, .sequencer = recipe->options.sequencer), call)
            : recipe_call_send_as_owner(recipe, transaction, call);
    if (status == PAWL_PENDING) status = pawl_call_wait(*call, OVERTIME_MS);
    if (status != PAWL_PENDING) return status;
    return shell_fail(PAWL_OUTCOME_UNKNOWN, "the cell did not answer in time about a change to %s",
                      recipe->path);
}

enum pawl_status recipe_call_send(struct recipe_call *recipe,
                                  const struct pawl_transaction *transaction,
                                  struct pawl_call **call)
{
    if (recipe->source == NULL) return send_transaction(recipe, transaction, call);
    struct pawl_transaction *restricted = shell_transaction_restricted(transaction, recipe->source);
    enum pawl_status status = send_transaction(recipe, restricted, call);
    pawl_transaction_free(restricted);
    /* A cell of version 1 does not know the first operation, and refuses before it does any. */
    if (status != PAWL_INVALID || *call == NULL || pawl_call_result(*call)->detail != 1)
        return status;
    pawl_call_free(*call);
    return send_transaction(recipe, transaction, call);
}

enum pawl_status recipe_call_advise_grant(const struct recipe_call *recipe)
{
    struct buffer message = {0};
    buffer_format(&message, "%s", pawl_message());
    advice_replace_grant(&message, recipe->directory, recipe->only_reads);
    shell_fail(PAWL_DENIED, "%s", (const char *)message.data);
    buffer_free(&message);
    return PAWL_DENIED;
}

enum pawl_status recipe_call_transact(struct recipe_call *recipe,
                                      struct pawl_transaction *transaction, struct pawl_call **call)
{
    enum pawl_status status = recipe_call_send(recipe, transaction, call);
    pawl_transaction_free(transaction);
    return status;
}

enum pawl_status recipe_call_harmless(enum pawl_status status, const struct pawl_call *call)
{
    if (status != PAWL_OUTCOME_UNKNOWN) return status;
    return pawl_call_result(call)->status == PAWL_OUTCOME_UNKNOWN ? PAWL_SESSION_EXPIRED
                                                                  : PAWL_NOT_SENT;
}

void recipe_call_guard(const struct recipe_call *recipe, struct pawl_transaction *transaction,
                       const char *path)
{
    if ((recipe->options.flags & PAWL_MUST_CREATE) != 0)
        pawl_transaction_if(transaction, PAWL_IF_ABSENT, path, 0, NULL, 0);
    if (recipe->options.if_revision != 0)
        pawl_transaction_if(transaction, PAWL_IF_REVISION, path, recipe->options.if_revision, NULL,
                            0);
}

enum pawl_status recipe_call_check_guards(const struct recipe_call *recipe, const char *what,
                                          uint64_t revision)
{
    uint64_t wanted = recipe->options.if_revision;
    bool must_be_first = (recipe->options.flags & PAWL_MUST_CREATE) != 0;
    if ((wanted == 0 || wanted == revision) && (!must_be_first || revision == 0)) return PAWL_OK;
    return shell_fail(wanted != 0 ? PAWL_WRONG_REVISION : PAWL_EXISTS,
                      "%s %s has revision %" PRIu64 ", not %" PRIu64 ": read it again", what,
                      recipe->path, revision, wanted);
}

enum pawl_status recipe_call_stat(struct recipe_call *recipe, const char *path, uint64_t revision,
                                  struct pawl_stat *stat)
{
    struct pawl_call *call;
    enum pawl_status status =
        pawl_node_stat(recipe->session, path, RECIPE_OPTIONS(recipe, .revision = revision), &call);
    *stat = *pawl_call_result(call)->stat;
    pawl_call_free(call);
    if (status == PAWL_HISTORY_GONE) return RECIPE_AGAIN;
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

enum pawl_status recipe_call_walk(struct recipe_call *recipe, struct recipe_walk *walk)
{
    struct pawl_call *page = NULL;
    uint32_t limit = walk->first_page;
    enum pawl_status status = PAWL_OK;
    for (bool goes_on = true; goes_on;) {
        struct pawl_call *former = page;
        const char *after = former != NULL ? pawl_call_result(former)->next : NULL;
        status = pawl_node_list(recipe->session, walk->path,
                                RECIPE_OPTIONS(recipe, .flags = walk->flags,
                                               .revision = walk->is_live ? 0 : walk->revision,
                                               .after = after, .limit = limit),
                                &page);
        pawl_call_free(former);
        const struct pawl_result *result = pawl_call_result(page);
        goes_on = status == PAWL_OK;
        if (goes_on && walk->revision == 0) walk->revision = result->revision;
        for (size_t i = 0; goes_on && i < result->count; i++)
            goes_on = walk->visit(walk->context, result->nodes[i]);
        goes_on = goes_on && result->more;
        if (limit < LARGEST_PAGE) limit *= PAGE_GROWTH;
    }
    pawl_call_free(page);
    return status == PAWL_HISTORY_GONE ? RECIPE_AGAIN : status;
}

enum pawl_status recipe_call_next_changes(struct recipe_call *recipe, struct pawl_watch *watch,
                                          struct pawl_call **changes)
{
    *changes = NULL;
    recipe->has_waited = true;
    if (recipe_call_only_tries(recipe) || pawl_now_ms() >= recipe->deadline_ms)
        return PAWL_TIMED_OUT;
    enum pawl_status status = pawl_watch_next(watch, RECIPE_OPTIONS(recipe), changes);
    return status == PAWL_HISTORY_GONE ? RECIPE_AGAIN : status;
}

enum pawl_status recipe_call_on_changes(struct recipe_call *recipe, const char *path,
                                        uint32_t flags, recipe_step *attempt, void *context)
{
    /* The watch comes first, so that no change can fall between an attempt and its wait. If the
     * cell refuses it, the wait says so. */
    struct pawl_watch *watch;
    enum pawl_status status = pawl_watch_open(
        recipe->session, path,
        PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .pipelined = 1, .flags = flags), &watch, NULL);
    if (status == PAWL_PENDING) status = PAWL_OK;
    while (status == PAWL_OK) {
        do status = attempt(recipe, context);
        while (status == RECIPE_AGAIN && pawl_now_ms() < recipe->deadline_ms);
        if (status != RECIPE_NOT_YET) break;
        struct pawl_call *changes;
        status = recipe_call_next_changes(recipe, watch, &changes);
        pawl_call_free(changes);
    }
    pawl_watch_close(watch);
    return status;
}
