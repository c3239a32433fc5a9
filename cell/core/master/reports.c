#include "cell/core/master/reports.h"

#include "cell/core/master/delays.h"
#include "cell/core/master/guests.h"

#include <inttypes.h>
#include <stdio.h>

#define CURSOR_SIZE 21

static bool read_cursor(struct text cursor, uint64_t *id)
{
    *id = 0;
    for (size_t i = 0; i < cursor.size; i++) {
        if (cursor.data[i] < '0' || cursor.data[i] > '9') return false;
        *id = *id * 10 + (uint64_t)(cursor.data[i] - '0');
    }
    return true;
}

static struct session_entry describe(const struct service *service, const struct session *session)
{
    uint64_t left_ms =
        lease_left_ms(&service->leases, &session->attachment->lease, service->now_ms);
    return (struct session_entry){
        .session = session->id,
        .origin = session->origin,
        .since_ms = session->since_ms,
        .lease_ms = session->lease_ms,
        .lease_left_ms = left_ms < session->lease_ms ? (uint32_t)left_ms : session->lease_ms,
        .handles = handles_handle_count(service->handles, session->id),
        .evicted = session->state == SESSION_EVICTED,
    };
}

enum pawl_status reports_list_sessions(struct service *service, const struct session *caller,
                                       const struct request *request, struct result *result,
                                       struct refusal *refusal)
{
    uint64_t last = 0;
    if (!read_cursor(request->after, &last))
        return refuse(refusal, PAWL_INVALID, "pass the cursor that the previous page gave");
    bool sees_all = handles_is_administrator(service->handles, caller->origin.principal);
    size_t limit = request->page_limit > 0 && request->page_limit < PAGE_ENTRIES
                       ? request->page_limit
                       : PAGE_ENTRIES;
    decoder_clear(&service->decoder);
    result->sessions.items =
        decoder_allocate(&service->decoder, limit * sizeof(struct session_entry));

    struct session *session = sessions_after(service->sessions, last);
    for (size_t seen = 0; session != NULL && seen < PAGE_ENTRIES && result->sessions.count < limit;
         seen++) {
        if (session->state != SESSION_ENDED &&
            (sees_all || text_equal(session->origin.principal, caller->origin.principal)))
            result->sessions.items[result->sessions.count++] = describe(service, session);
        last = session->id;
        session = sessions_after(service->sessions, last);
    }
    result->more = session != NULL;
    char *next = decoder_allocate(&service->decoder, CURSOR_SIZE);
    if (result->more) (void)snprintf(next, CURSOR_SIZE, "%" PRIu64, last);
    result->next = text_of(next);
    return PAWL_OK;
}

void reports_complete_claims(struct service *service, struct result *result)
{
    for (size_t i = 0; i < result->claims.count; i++) {
        struct claim_entry *claim = &result->claims.items[i];
        const struct session *session = sessions_find(service->sessions, claim->session);
        if (session != NULL) claim->origin = session->origin;
        if (claim->state == PAWL_CLAIM_DELAY)
            claim->delay_left_ms = delays_left_ms(service, claim->token);
    }
}

static void complete_use(const struct service *service, struct text principal,
                         struct pawl_quota *used)
{
    const struct party *party = party_find(service, principal);
    used->sessions = sessions_use(service->sessions, principal).sessions;
    used->watches = party != NULL ? party->watches : 0;
    const struct principal_usage *usage = admission_usage(&service->frontend->admission, principal);
    used->connections = usage != NULL ? usage->connections : 0;
}

void reports_complete_quotas(struct service *service, struct result *result)
{
    for (size_t i = 0; i < result->quotas.count; i++)
        complete_use(service, result->quotas.items[i].principal, &result->quotas.items[i].used);
}

static uint64_t fuller(uint64_t percent, uint64_t used, uint64_t limit)
{
    return limit > 0 && used * 100 / limit > percent ? used * 100 / limit : percent;
}

uint64_t reports_quota_use_percent(const struct service *service)
{
    uint64_t percent = handles_quota_use_percent(service->handles);
    for (const struct principal_usage *usage = service->frontend->admission.principals;
         usage != NULL; usage = usage->hh.next) {
        struct text principal = text_of(usage->principal);
        struct pawl_quota limit = handles_quota(service->handles, principal);
        struct pawl_quota used = {0};
        complete_use(service, principal, &used);
        percent = fuller(percent, used.sessions, limit.sessions);
        percent = fuller(percent, used.watches, limit.watches);
        percent = fuller(percent, used.connections, limit.connections);
    }
    return percent;
}
