#include "cell/core/master/carriers.h"

#include "common/api/secret.h"
#include "common/base/hash.h"
#include "common/wire/methods.h"

#include <stdlib.h>

#define MOST_LISTENERS 256

struct audience {
    UT_hash_handle hh;
    uint64_t carried;
    struct buffer listeners; /* Their ids. */
};

void carriers_write_hashed(struct buffer *out, const struct request *request)
{
    uint8_t hash[PAWL_SECRET_SIZE];
    struct request logged = *request;
    logged.carried.secret = secret_hash(request->carried.secret, hash);
    request_write(out, 0, &logged);
}

static enum pawl_status find_carried(const struct carriers *carriers, const struct session *carrier,
                                     const struct request *request, struct session **session,
                                     struct refusal *refusal)
{
    uint8_t hash[PAWL_SECRET_SIZE];
    return sessions_find_carried(carriers->context->sessions, carrier, request,
                                 secret_hash(request->carried.secret, hash), session, refusal);
}

void carriers_on_renewal(struct carriers *carriers, const struct session *carrier,
                         const struct request *request)
{
    struct session *session;
    struct refusal refusal;
    if (carrier->state == SESSION_LIVE &&
        find_carried(carriers, carrier, request, &session, &refusal) == PAWL_OK)
        lease_extend(carriers->leases, session->lease, carriers->context->runtime->now_ms);
}

static struct audience *find_audience(const struct carriers *carriers, uint64_t carried)
{
    struct audience *audience = NULL;
    HASH_FIND(hh, carriers->audiences, &carried, sizeof carried, audience);
    return audience;
}

static enum pawl_status add_listener(struct carriers *carriers, uint64_t carried, uint64_t carrier,
                                     struct refusal *refusal)
{
    struct audience *audience = find_audience(carriers, carried);
    if (audience == NULL) {
        audience = memory_zeroed(sizeof *audience);
        audience->carried = carried;
        HASH_ADD(hh, carriers->audiences, carried, sizeof carried, audience);
    }
    uint64_t *ids = (uint64_t *)audience->listeners.data;
    size_t kept = 0;
    for (size_t i = 0; i < audience->listeners.size / sizeof *ids; i++)
        if (ids[i] != carrier && sessions_find(carriers->context->sessions, ids[i]) != NULL)
            ids[kept++] = ids[i];
    audience->listeners.size = kept * sizeof *ids;
    if (kept == MOST_LISTENERS)
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "a session can wait through at most %d gateways: use fewer", MOST_LISTENERS);
    buffer_append(&audience->listeners, &carrier, sizeof carrier);
    return PAWL_OK;
}

enum pawl_status carriers_read(struct carriers *carriers, const struct session *carrier,
                               const struct request *request, struct result *result,
                               struct refusal *refusal)
{
    const struct master_context *context = carriers->context;
    struct session *session;
    RETURN_IF_FAILED(find_carried(carriers, carrier, request, &session, refusal));
    if (request->method == METHOD_RENEW) {
        result->lease_ms = lease_extend(carriers->leases, session->lease, context->runtime->now_ms);
        context->statistics->keepalives++;
        return PAWL_OK;
    }
    struct caller caller = {session->id, session->origin.principal};
    RETURN_IF_FAILED(handles_read(context->handles, &caller, request, result, refusal));
    return result->more ? add_listener(carriers, session->id, carrier->id, refusal) : PAWL_OK;
}

carrier_array carriers_listening(const struct carriers *carriers, uint64_t carried)
{
    const struct audience *audience = find_audience(carriers, carried);
    if (audience == NULL) return (carrier_array){0};
    return (carrier_array){(const uint64_t *)audience->listeners.data,
                           audience->listeners.size / sizeof(uint64_t)};
}

void carriers_forget(struct carriers *carriers, const struct session *session)
{
    struct audience *audience = find_audience(carriers, session->id);
    if (audience == NULL) return;
    HASH_DEL(carriers->audiences, audience);
    buffer_free(&audience->listeners);
    free(audience);
}
