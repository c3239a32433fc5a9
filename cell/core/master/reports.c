#include "cell/core/master/reports.h"

#include "cell/core/master/clients.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

static bool read_cursor(struct text cursor, uint64_t *id)
{
    *id = 0;
    for (size_t i = 0; i < cursor.size; i++) {
        if (cursor.data[i] < '0' || cursor.data[i] > '9') return false;
        *id = *id * 10 + (uint64_t)(cursor.data[i] - '0');
    }
    return true;
}

static struct session_entry describe(const struct reports *reports, const struct session *session)
{
    const struct master_context *context = reports->context;
    uint64_t left_ms = lease_left_ms(reports->leases, session->lease, context->runtime->now_ms);
    return (struct session_entry){
        .session = session->id,
        .origin = session->origin,
        .since_ms = session->since_ms,
        .lease_ms = session->lease_ms,
        .lease_left_ms = (uint32_t)MIN(left_ms, session->lease_ms),
        .handles = handles_handle_count(context->handles, session->id),
        .evicted = session->state == SESSION_EVICTED,
    };
}

enum pawl_status reports_list_sessions(struct reports *reports, const struct session *caller,
                                       const struct request *request, struct result *result,
                                       struct refusal *refusal)
{
    const struct master_context *context = reports->context;
    uint64_t last = 0;
    if (!read_cursor(request->after, &last))
        return refuse(refusal, PAWL_INVALID, "pass the cursor that the previous page gave");
    bool sees_all = handles_may_act_as(context->handles, ROLE_MONITOR, caller->origin.principal);
    size_t limit = request->page_limit > 0 ? MIN(request->page_limit, PAGE_ENTRIES) : PAGE_ENTRIES;
    result->sessions.items = (struct session_entry *)buffer_reserve(
        &reports->page, limit * sizeof(struct session_entry));

    struct session *session = sessions_after(context->sessions, last);
    for (size_t seen = 0; session != NULL && seen < PAGE_ENTRIES && result->sessions.count < limit;
         seen++) {
        if (session->state != SESSION_ENDED &&
            (sees_all || text_equal(session->origin.principal, caller->origin.principal)))
            result->sessions.items[result->sessions.count++] = describe(reports, session);
        last = session->id;
        session = sessions_after(context->sessions, last);
    }
    result->more = session != NULL;
    (void)snprintf(reports->cursor, sizeof reports->cursor, "%" PRIu64, last);
    result->next = text_of(result->more ? reports->cursor : "");
    return PAWL_OK;
}

void reports_complete_claims(const struct reports *reports, struct result *result)
{
    for (size_t i = 0; i < result->claims.count; i++) {
        struct claim_entry *claim = &result->claims.items[i];
        const struct session *session = sessions_find(reports->context->sessions, claim->session);
        if (session != NULL) claim->origin = session->origin;
        if (claim->state == PAWL_CLAIM_DELAY)
            claim->delay_left_ms = delay_timers_left_ms(reports->delays, claim->token);
    }
}

static void complete_use(const struct sessions *sessions, const struct admission *admission,
                         struct text principal, struct pawl_quota *used)
{
    const struct principal_usage *usage = admission_usage(admission, principal);
    const struct master_principal *served = usage != NULL ? usage->master : NULL;
    used->sessions = sessions_use(sessions, principal).sessions;
    used->watches = served != NULL ? served->watches : 0;
    used->connections = usage != NULL ? usage->connections : 0;
}

void reports_complete_quotas(const struct reports *reports, struct result *result)
{
    for (size_t i = 0; i < result->quotas.count; i++)
        complete_use(reports->context->sessions, &reports->context->frontend->admission,
                     result->quotas.items[i].principal, &result->quotas.items[i].used);
}

static uint64_t fuller(uint64_t percent, uint64_t used, uint64_t limit)
{
    return limit > 0 ? MAX(percent, used * 100 / limit) : percent;
}

uint64_t reports_quota_use_percent(const struct machine *machine, const struct admission *admission)
{
    const struct handles *handles = machine_handles(machine);
    uint64_t percent = handles_quota_use_percent(handles);
    const struct principal_usage *usage = admission->principals;
    for (; usage != NULL; usage = usage->hh.next) {
        struct text principal = text_of(usage->principal);
        struct pawl_quota limit = handles_quota(handles, principal);
        struct pawl_quota used = {0};
        complete_use(machine_sessions(machine), admission, principal, &used);
        percent = fuller(percent, used.sessions, limit.sessions);
        percent = fuller(percent, used.watches, limit.watches);
        percent = fuller(percent, used.connections, limit.connections);
    }
    return percent;
}
