#include "cell/core/master/creations.h"

#include "cell/core/master/callers.h"
#include "common/api/secret.h"
#include "common/base/invariant.h"

#include <stdlib.h>

struct creation {
    struct creator creator;
    STAILQ_ENTRY(creation) in_flight;
    LIST_ENTRY(creation) in_client;
};

void creations_init(struct creations *creations, struct batches *batches,
                    const struct clients *clients)
{
    *creations = (struct creations){batches, clients};
    STAILQ_INIT(&creations->in_flight);
}

void creations_free(struct creations *creations)
{
    while (!STAILQ_EMPTY(&creations->in_flight)) creations_take_first(creations);
}

static struct entry entry_for(const struct request *request)
{
    if (request->method == METHOD_RESUME)
        return (struct entry){ENTRY_RESUME,
                              {.origin = request->resume.origin,
                               .lease_ms = request->resume.lease_ms,
                               .secret = request->resume.secret},
                              .session = request->session,
                              .tenancy = request->resume.tenancy};
    return (struct entry){ENTRY_CREATE,
                          {request->create_session.nonce, request->create_session.origin,
                           request->create_session.lease_ms, request->number,
                           request->create_session.secret}};
}

void creations_on_request(struct creations *creations, struct master_client *client, uint32_t id,
                          const struct request *request)
{
    struct refusal refusal;
    struct entry entry = entry_for(request);
    entry.terms.origin = callers_origin(client->connection, entry.terms.origin);
    const struct master_context *context = creations->clients->context;
    const struct version_gate *gate = context->version;
    enum pawl_status status = entries_least_version(&entry) > gate->cell_version
                                  ? version_gate_refuse(gate, &refusal)
                                  : secret_validate_request(request, &refusal);
    if (status == PAWL_OK)
        status = callers_check(context, client->connection, &entry.terms.origin, &refusal);
    if (status != PAWL_OK) {
        reply_refusal(client->connection, id, &refusal.failure);
        return;
    }
    uint8_t hash[PAWL_SECRET_SIZE];
    entry.terms.secret = secret_hash(entry.terms.secret, hash);
    if (entry.terms.lease_ms == 0) entry.terms.lease_ms = PAWL_DEFAULT_LEASE_MS;
    batches_enter(creations->batches, &entry);
    clients_note_entry(creations->clients, client);

    struct creation *creation = memory_zeroed(sizeof *creation);
    creation->creator = (struct creator){client, id};
    STAILQ_INSERT_TAIL(&creations->in_flight, creation, in_flight);
    LIST_INSERT_HEAD(&client->creations, creation, in_client);
}

struct creator creations_take_first(struct creations *creations)
{
    struct creation *creation = STAILQ_FIRST(&creations->in_flight);
    INVARIANT(creation != NULL);
    struct creator creator = creation->creator;
    STAILQ_REMOVE_HEAD(&creations->in_flight, in_flight);
    if (creator.client != NULL) LIST_REMOVE(creation, in_client);
    free(creation);
    return creator;
}

void creations_on_client_closed(struct master_client *client)
{
    struct creation *creation = NULL;
    LIST_FOREACH (creation, &client->creations, in_client) creation->creator.client = NULL;
}
