/* The requests that every recipe makes. */
#include "client/recipes/errand.h"

#include "client/shell/restricted.h"
#include "common/api/advice.h"

#include <inttypes.h>
#include <stdlib.h>

/* Long enough for a fail-over, so that a deadline seldom leaves an outcome unknown. */
#define OVERTIME_MS 2000
#define PAGE_GROWTH 8
#define LARGEST_PAGE 4096

char *errand_path(const struct errand *errand, const char *name)
{
    return memory_format("%s/%s", strcmp(errand->path, "/") == 0 ? "" : errand->path, name);
}

struct pawl_session *errand_writer(const struct errand *errand)
{
    return errand->owner != NULL && !errand->claims ? errand->owner : errand->session;
}

static enum pawl_status send_transaction(struct errand *errand,
                                         const struct pawl_transaction *transaction,
                                         struct pawl_call **call)
{
    *call = NULL;
    RETURN_IF_FAILED(errand_await_owner(errand));
    enum pawl_status status =
        errand_writer(errand) == errand->session
            ? pawl_transact(errand->session, transaction,
                            ERRAND_OPTIONS(errand, .sequencer = errand->options.sequencer), call)
            : errand_send_as_owner(errand, transaction, call);
    if (status == PAWL_PENDING) status = pawl_call_wait(*call, OVERTIME_MS);
    if (status != PAWL_PENDING) return status;
    return shell_fail(PAWL_OUTCOME_UNKNOWN, "the cell did not answer in time about a change to %s",
                      errand->path);
}

enum pawl_status errand_send(struct errand *errand, const struct pawl_transaction *transaction,
                             struct pawl_call **call)
{
    if (errand->source == NULL) return send_transaction(errand, transaction, call);
    struct pawl_transaction *restricted = shell_transaction_restricted(transaction, errand->source);
    enum pawl_status status = send_transaction(errand, restricted, call);
    pawl_transaction_free(restricted);
    /* A cell of version 1 does not know the first operation, and refuses before it does any. */
    if (status != PAWL_INVALID || *call == NULL || pawl_call_result(*call)->detail != 1)
        return status;
    pawl_call_free(*call);
    return send_transaction(errand, transaction, call);
}

enum pawl_status errand_advise_grant(const struct errand *errand)
{
    struct buffer message = {0};
    buffer_format(&message, "%s", pawl_message());
    advice_replace_grant(&message, errand->directory, errand->only_reads);
    shell_fail(PAWL_DENIED, "%s", (const char *)message.data);
    buffer_free(&message);
    return PAWL_DENIED;
}

enum pawl_status errand_transact(struct errand *errand, struct pawl_transaction *transaction,
                                 struct pawl_call **call)
{
    enum pawl_status status = errand_send(errand, transaction, call);
    pawl_transaction_free(transaction);
    return status;
}

enum pawl_status errand_harmless(enum pawl_status status, const struct pawl_call *call)
{
    if (status != PAWL_OUTCOME_UNKNOWN) return status;
    return pawl_call_result(call)->status == PAWL_OUTCOME_UNKNOWN ? PAWL_SESSION_EXPIRED
                                                                  : PAWL_NOT_SENT;
}

void errand_guard(const struct errand *errand, struct pawl_transaction *transaction,
                  const char *path)
{
    if ((errand->options.flags & PAWL_MUST_CREATE) != 0)
        pawl_transaction_if(transaction, PAWL_IF_ABSENT, path, 0, NULL, 0);
    if (errand->options.if_revision != 0)
        pawl_transaction_if(transaction, PAWL_IF_REVISION, path, errand->options.if_revision, NULL,
                            0);
}

enum pawl_status errand_check_guards(const struct errand *errand, const char *what,
                                     uint64_t revision)
{
    uint64_t wanted = errand->options.if_revision;
    bool must_be_first = (errand->options.flags & PAWL_MUST_CREATE) != 0;
    if ((wanted == 0 || wanted == revision) && (!must_be_first || revision == 0)) return PAWL_OK;
    return shell_fail(wanted != 0 ? PAWL_WRONG_REVISION : PAWL_EXISTS,
                      "%s %s has revision %" PRIu64 ", not %" PRIu64 ": read it again", what,
                      errand->path, revision, wanted);
}

enum pawl_status errand_stat(struct errand *errand, const char *path, uint64_t revision,
                             struct pawl_stat *stat)
{
    struct pawl_call *call;
    enum pawl_status status =
        pawl_node_stat(errand->session, path, ERRAND_OPTIONS(errand, .revision = revision), &call);
    *stat = *pawl_call_result(call)->stat;
    pawl_call_free(call);
    if (status == PAWL_HISTORY_GONE) return ERRAND_AGAIN;
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

enum pawl_status errand_walk(struct errand *errand, struct errand_walk *walk)
{
    struct pawl_call *page = NULL;
    uint32_t limit = walk->first_page;
    enum pawl_status status = PAWL_OK;
    for (bool goes_on = true; goes_on;) {
        struct pawl_call *former = page;
        const char *after = former != NULL ? pawl_call_result(former)->next : NULL;
        status = pawl_node_list(errand->session, walk->path,
                                ERRAND_OPTIONS(errand, .flags = walk->flags,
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
    return status == PAWL_HISTORY_GONE ? ERRAND_AGAIN : status;
}

enum pawl_status errand_next_changes(struct errand *errand, struct pawl_watch *watch,
                                     struct pawl_call **changes)
{
    *changes = NULL;
    errand->has_waited = true;
    if (errand_only_tries(errand) || pawl_now_ms() >= errand->deadline_ms) return PAWL_TIMED_OUT;
    enum pawl_status status = pawl_watch_next(watch, ERRAND_OPTIONS(errand), changes);
    return status == PAWL_HISTORY_GONE ? ERRAND_AGAIN : status;
}

enum pawl_status errand_on_changes(struct errand *errand, const char *path, uint32_t flags,
                                   errand_step *attempt, void *context)
{
    /* The watch comes first, so that no change can fall between an attempt and its wait. If the
     * cell refuses it, the wait says so. */
    struct pawl_watch *watch;
    enum pawl_status status = pawl_watch_open(
        errand->session, path,
        PAWL_OPTIONS(.timeout_ms = PAWL_FOREVER, .pipelined = 1, .flags = flags), &watch, NULL);
    if (status == PAWL_PENDING) status = PAWL_OK;
    while (status == PAWL_OK) {
        do status = attempt(errand, context);
        while (status == ERRAND_AGAIN && pawl_now_ms() < errand->deadline_ms);
        if (status != ERRAND_NOT_YET) break;
        struct pawl_call *changes;
        status = errand_next_changes(errand, watch, &changes);
        pawl_call_free(changes);
    }
    pawl_watch_close(watch);
    return status;
}
