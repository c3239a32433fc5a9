#include "tools/pawl/locks/rivals.h"

#include "client/json/reports.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ASK_MS = 2000
};

uint64_t age_since(uint64_t since_ms)
{
    uint64_t now_ms = clock_wall_ms();
    return now_ms > since_ms ? now_ms - since_ms : 0;
}

static char *describe_freeze(const struct pawl_claim *freeze)
{
    return memory_format("is frozen for %s more, as all locks are after a restore: the old cell's "
                         "holders may still be running",
                         age_words(freeze->delay_left_ms).text);
}

static char *describe(const struct pawl_result *page)
{
    const struct pawl_claim *holder = NULL;
    size_t holders = 0;
    uint32_t delay_ms = 0;
    for (size_t i = 0; i < page->count; i++) {
        const struct pawl_claim *claim = page->claims[i];
        if (claim->state == PAWL_CLAIM_HOLDING && holders++ == 0) holder = claim;
        if (claim->state == PAWL_CLAIM_DELAY && claim->delay_left_ms > delay_ms)
            delay_ms = claim->delay_left_ms;
    }
    if (holder == NULL && delay_ms == 0) return memory_format("is busy");
    if (holder == NULL)
        return memory_format("is in lock-delay for %s more, as its holder's session expired",
                             age_words(delay_ms).text);

    char others[48] = "";
    if (holders > 1) snprintf(others, sizeof others, " and %zu more", holders - 1);
    return memory_format("is held by %s on %s (pid %" PRIu64 ", \"%s\", session %" PRIu64
                         ", for %s)%s",
                         holder->principal, holder->host, holder->pid, holder->label,
                         holder->session, age_words(age_since(holder->since_ms)).text, others);
}

char *rivals_describe(struct pawl_session *session, const char *path, bool *is_frozen)
{
    struct pawl_call *call;
    pawl_list_locks(session, path, PAWL_OPTIONS(.timeout_ms = ASK_MS), &call);
    const struct pawl_result *page = pawl_call_result(call);
    *is_frozen = page->count > 0 && claim_is_freeze(page->claims[0]);
    char *phrase = *is_frozen ? describe_freeze(page->claims[0]) : describe(page);
    pawl_call_free(call);
    return phrase;
}
