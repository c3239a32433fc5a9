#include "client/recipes/recipe_call.h"

#include "common/api/advice.h"
#include "common/api/path.h"

#include <inttypes.h>
#include <stdlib.h>

/* Long enough for a fail-over, so that a deadline seldom leaves an outcome unknown. */
#define OVERTIME_MS 2000
#define PAGE_GROWTH 8
#define LARGEST_PAGE 4096

enum pawl_status recipe_call_check_path(const char *path)
{
    const char *problem = path_problem(text_of(path), false);
    if (problem == NULL) return PAWL_OK;
    return library_fail(PAWL_INVALID, "the path \"%.200s\" %s", path != NULL ? path : "", problem);
}

enum pawl_status recipe_call_check_contents(const char *whose, const void *contents, size_t size)
{
    if (contents == NULL && size > 0)
        return library_fail(PAWL_INVALID, "%s is NULL, but its size is not zero", whose);
    if (size <= PAWL_MAX_CONTENTS) return PAWL_OK;
    return library_fail(PAWL_OVER_LIMIT, "%s has %zu bytes, which is over the limit of 1 MiB",
                        whose, size);
}

static enum pawl_status check_options(const struct pawl_options *options, unsigned takes)
{
    bool guards = (takes & TAKES_GUARDS) != 0;
    uint32_t flags = ((takes & TAKES_TRY) != 0 ? PAWL_TRY : 0) | (guards ? PAWL_MUST_CREATE : 0) |
                     ((takes & TAKES_ALLOW_EMPTY) != 0 ? PAWL_ALLOW_EMPTY : 0);
    const struct {
        const char *name;
        bool is_misplaced;
    } rules[] = {
        {"pipelined", options->pipelined != 0},
        {"on_done", options->on_done != NULL},
        {"flags", (options->flags & ~flags) != 0},
        {"if_revision", options->if_revision != 0 && !guards},
        {"sequencer", options->sequencer != NULL && !guards && (takes & TAKES_SEQUENCER) == 0},
        {"revision", options->revision != 0 && (takes & TAKES_REVISION) == 0},
        {"limit", options->limit != 0 && (takes & TAKES_LIMIT) == 0},
        {"generation", options->generation != 0},
        {"ttl_ms", options->ttl_ms != 0},
        {"acl_list", options->acl_list != NULL || options->acl_list_count != 0},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].is_misplaced)
            return library_fail(PAWL_INVALID, "`%s` does not apply to this call", rules[i].name);
    return PAWL_OK;
}

enum pawl_status recipe_call_begin(struct recipe_call *recipe, struct pawl_agent *agent,
                                   const char *path, const struct pawl_options *options,
                                   unsigned takes)
{
    *recipe = (struct recipe_call){.agent = agent, .path = path, .deadline_ms = PAWL_FOREVER};
    RETURN_IF_FAILED(agent_check(agent));
    RETURN_IF_FAILED(library_read_options(&recipe->options, sizeof recipe->options, options));
    RETURN_IF_FAILED(check_options(&recipe->options, takes));
    uint64_t now_ms = pawl_now_ms(), timeout_ms = recipe->options.timeout_ms;
    if (timeout_ms != 0 && timeout_ms < PAWL_FOREVER - now_ms)
        recipe->deadline_ms = now_ms + timeout_ms;
    recipe->session = agent->session;
    recipe->directory = text_of(path);
    recipe->only_reads = (takes & (TAKES_GUARDS | TAKES_SEQUENCER)) == 0;
    recipe->owner = agent->owner;
    if (recipe->owner == NULL && (takes & TAKES_GUARDS) != 0)
        recipe->owner = library_connected_session(agent->client);
    return recipe_call_check_path(path);
}

bool recipe_call_only_tries(const struct recipe_call *recipe)
{
    return (recipe->options.flags & PAWL_TRY) != 0;
}

uint64_t recipe_call_timeout_ms(const struct recipe_call *recipe)
{
    if (recipe->deadline_ms == PAWL_FOREVER) {
        bool waits = recipe->awaited != NULL && !recipe_call_only_tries(recipe);
        return waits || recipe->options.timeout_ms != 0 ? PAWL_FOREVER : 0;
    }
    uint64_t now_ms = pawl_now_ms();
    return recipe->deadline_ms > now_ms ? recipe->deadline_ms - now_ms : 1;
}

static enum pawl_status request_transaction(struct pawl_session *session, const void *transaction,
                                            const struct pawl_options *options,
                                            struct pawl_call **call)
{
    return pawl_transact(session, transaction, options, call);
}

static enum pawl_status request_stat(struct pawl_session *session, const void *path,
                                     const struct pawl_options *options, struct pawl_call **call)
{
    return pawl_node_stat(session, path, options, call);
}

/* Waits while the owner's session is in doubt. PAWL_OK if it is safe, or if there is none. */
static enum pawl_status await_owner(struct recipe_call *recipe)
{
    if (recipe->owner == NULL) return PAWL_OK;
    for (;;) {
        enum pawl_status status = pawl_session_state(recipe->owner);
        if (status != PAWL_IN_DOUBT && status != PAWL_PENDING) return status;
        /* A session sends nothing until it is safe, so a read lasts as long as the doubt. */
        struct pawl_call *call;
        status = agent_ask_owner(recipe->agent, request_stat, recipe->owner, recipe->path,
                                 RECIPE_OPTIONS(recipe, .pipelined = 1), &call);
        pawl_call_free(call);
        if (status >= PAWL_NOT_SENT) return status;
    }
}

static bool is_worth_repeating(enum pawl_status status)
{
    return status == RECIPE_AGAIN || status == PAWL_SESSION_EXPIRED ||
           status == PAWL_SESSION_EVICTED;
}

enum pawl_status recipe_call_run(struct recipe_call *recipe, recipe_step *step, void *context)
{
    enum pawl_status status;
    do {
        status = await_owner(recipe);
        if (status == PAWL_SESSION_EXPIRED || status == PAWL_SESSION_EVICTED) return status;
        if (status == PAWL_OK)
            status = agent_ensure_session(recipe->agent, recipe_call_timeout_ms(recipe));
        recipe->session = recipe->agent->session;
        if (status == PAWL_OK) status = step(recipe, context);
    } while (is_worth_repeating(status) && pawl_now_ms() < recipe->deadline_ms);

    if (status == PAWL_DENIED) return recipe_call_advise_grant(recipe);
    bool ran_out = status == RECIPE_NOT_YET || status == PAWL_TIMED_OUT ||
                   is_worth_repeating(status) || (status == PAWL_NOT_SENT && recipe->has_waited);
    if (!ran_out) return status;
    if (recipe->awaited == NULL)
        return library_fail(PAWL_NOT_SENT, "the time for %s ran out, and nothing was done",
                            recipe->path);
    return library_fail(PAWL_TIMED_OUT, "%s for %s %s",
                        recipe_call_only_tries(recipe) ? "asked not to wait" : "gave up waiting",
                        recipe->awaited, recipe->path);
}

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
    RETURN_IF_FAILED(await_owner(recipe));
    bool is_own = recipe_call_writer(recipe) == recipe->session;
    const struct pawl_options *options =
        RECIPE_OPTIONS(recipe, .pipelined = !is_own, .sequencer = recipe->options.sequencer);
    enum pawl_status status = is_own ? pawl_transact(recipe->session, transaction, options, call)
                                     : agent_ask_owner(recipe->agent, request_transaction,
                                                       recipe->owner, transaction, options, call);
    if (status == PAWL_PENDING) status = pawl_call_wait(*call, OVERTIME_MS);
    if (status != PAWL_PENDING) return status;
    return library_fail(PAWL_OUTCOME_UNKNOWN,
                        "the cell did not answer in time about a change to %s", recipe->path);
}

enum pawl_status recipe_call_send(struct recipe_call *recipe,
                                  const struct pawl_transaction *transaction,
                                  struct pawl_call **call)
{
    if (recipe->source == NULL) return send_transaction(recipe, transaction, call);
    struct pawl_transaction *restricted =
        library_transaction_restricted(transaction, recipe->source);
    enum pawl_status status = send_transaction(recipe, restricted, call);
    pawl_transaction_free(restricted);
    /* A cell of version 1 does not know the first operation, and refuses before it does any. */
    if (status != PAWL_UNSUPPORTED) return status;
    pawl_call_free(*call);
    return send_transaction(recipe, transaction, call);
}

enum pawl_status recipe_call_advise_grant(const struct recipe_call *recipe)
{
    struct buffer message = {0};
    buffer_format(&message, "%s", pawl_message());
    advice_replace_grant(&message, recipe->directory, recipe->only_reads);
    library_fail(PAWL_DENIED, "%s", (const char *)message.data);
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
    return library_fail(wanted != 0 ? PAWL_WRONG_REVISION : PAWL_EXISTS,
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

/* A file that can take children lists as empty while it has none. */
static enum pawl_status list_page(struct recipe_call *recipe, const char *path,
                                  struct pawl_options options, struct pawl_call **page)
{
    enum pawl_status status = pawl_node_list(recipe->session, path, &options, page);
    if (status != PAWL_NOT_DIRECTORY) return status;
    struct pawl_call *refused = *page;
    options.flags |= PAWL_WITH_STAT;
    options.timeout_ms = recipe_call_timeout_ms(recipe);
    status = pawl_node_list(recipe->session, path, &options, page);
    const struct pawl_stat *stat = pawl_call_result(*page)->stat;
    bool takes_none = stat->kind == PAWL_KIND_FILE &&
                      (stat->lifetime == PAWL_EPHEMERAL || stat->lifetime == PAWL_WITH_SESSION);
    if (status == PAWL_UNSUPPORTED || takes_none)
        status = library_fail_with(PAWL_NOT_DIRECTORY, pawl_call_result(refused)->message);
    pawl_call_free(refused);
    return status;
}

enum pawl_status recipe_call_walk(struct recipe_call *recipe, struct recipe_walk *walk)
{
    struct pawl_call *page = NULL;
    uint32_t limit = walk->first_page;
    enum pawl_status status = PAWL_OK;
    for (bool goes_on = true; goes_on;) {
        struct pawl_call *former = page;
        const char *after = former != NULL ? pawl_call_result(former)->next : NULL;
        status = list_page(recipe, walk->path,
                           *RECIPE_OPTIONS(recipe, .flags = walk->flags,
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
