#include "cell/core/master/creations.h"

#include "cell/core/master/attachments.h"
#include "cell/core/master/renewals.h"
#include "common/base/invariant.h"

#include <stdlib.h>

struct creation {
    TAILQ_ENTRY(creation) link;
    LIST_ENTRY(creation) guest_link;
    struct guest *guest; /* NULL once it has gone. */
    uint32_t id;
};

void creations_on_request(struct service *service, struct guest *guest, uint32_t id,
                          const struct request *request)
{
    struct refusal refusal;
    if (request_validate(request, &refusal) != PAWL_OK) {
        reply_refusal(guest->client, id, &refusal.failure);
        return;
    }
    struct entry entry = {ENTRY_CREATE,
                          {request->create_session.nonce, request->create_session.origin,
                           request->create_session.lease_ms, request->number}};
    entry.terms.origin.principal = guest_principal(guest);
    if (entry.terms.lease_ms == 0) entry.terms.lease_ms = PAWL_DEFAULT_LEASE_MS;
    batches_enter(&service->batches, &entry);
    guest_note_entry(service, guest);

    struct creation *creation = memory_zeroed(sizeof *creation);
    creation->guest = guest;
    creation->id = id;
    TAILQ_INSERT_TAIL(&service->creations, creation, link);
    LIST_INSERT_HEAD(&guest->creations, creation, guest_link);
}

static void remove_creation(struct service *service, struct creation *creation)
{
    TAILQ_REMOVE(&service->creations, creation, link);
    if (creation->guest != NULL) LIST_REMOVE(creation, guest_link);
    free(creation);
}

/* A late copy of the request, from an older connection, must not take the session back there. */
static bool may_attach(const struct attachment *attachment, const struct guest *guest)
{
    return attachment->attempt == 0 &&
           (attachment->guest == NULL || attachment->guest->client->serial < guest->client->serial);
}

static void answer(struct service *service, struct attachment *attachment, struct guest *guest,
                   uint32_t id)
{
    if (may_attach(attachment, guest)) attachment_attach(service, attachment, guest);
    struct result result = {.session = attachment->session->id, .epoch = service->epoch};
    /* Renewals go only where invalidations do. */
    if (attachment->guest == guest) result.lease_ms = renewals_extend(service, attachment);
    reply_result(guest->client, id, METHOD_CREATE_SESSION, &result);
}

void creations_on_applied(struct service *service, struct session *session,
                          const struct failure *failure)
{
    struct creation *creation = TAILQ_FIRST(&service->creations);
    INVARIANT(creation != NULL);
    if (session != NULL && session->attachment == NULL) {
        attachment_create(service, session);
        service->statistics.sessions_created++;
    }
    if (creation->guest != NULL && session != NULL)
        answer(service, session->attachment, creation->guest, creation->id);
    else if (creation->guest != NULL)
        reply_refusal(creation->guest->client, creation->id, failure);
    remove_creation(service, creation);
}

void creations_on_guest_closed(struct guest *guest)
{
    struct creation *creation = NULL;
    LIST_FOREACH (creation, &guest->creations, guest_link) creation->guest = NULL;
}

void creations_drop(struct service *service)
{
    struct creation *creation = NULL;
    struct creation *next = NULL;
    TAILQ_FOREACH_SAFE (creation, &service->creations, link, next)
        remove_creation(service, creation);
}
