#include "cell/core/master/guests.h"

#include "cell/core/master/attachments.h"
#include "cell/core/master/creations.h"
#include "common/api/validate.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define GATHERED_BATCHES 8

struct text guest_principal(const struct guest *guest)
{
    return text_of(guest->party->principal);
}

struct party *party_find(const struct service *service, struct text principal)
{
    struct party *party = NULL;
    HASH_FIND(hh, service->parties, principal.data, principal.size, party);
    return party;
}

static struct party *join_party(struct service *service, struct text principal)
{
    struct party *party = party_find(service, principal);
    if (party == NULL) {
        party = memory_zeroed(sizeof *party);
        memcpy(party->principal, principal.data, principal.size);
        HASH_ADD_KEYPTR(hh, service->parties, party->principal, principal.size, party);
    }
    party->connections++;
    return party;
}

struct guest *guest_of(struct service *service, struct client_connection *client)
{
    if (client->master != NULL) return client->master;
    struct guest *guest = memory_zeroed(sizeof *guest);
    guest->client = client;
    guest->party = join_party(service, client_connection_principal(client));
    TAILQ_INSERT_TAIL(&service->guests, guest, link);
    client->master = guest;
    return guest;
}

void service_on_room(struct service *service)
{
    if (service->asking_count > 0) service->asking_may_move = true;
}

void service_on_closed(struct service *service, struct client_connection *client)
{
    struct guest *guest = client->master;
    if (guest == NULL) return;
    while (!LIST_EMPTY(&guest->attachments))
        attachment_detach(service, LIST_FIRST(&guest->attachments));
    creations_on_guest_closed(guest);
    if (--guest->party->connections == 0) {
        HASH_DEL(service->parties, guest->party);
        free(guest->party);
    }
    TAILQ_REMOVE(&service->guests, guest, link);
    free(guest);
}

/* When the log is the limit, only those who are filling it wait, each until its own have gone. */
static bool waits_for_log(const struct service *service, const struct guest *guest)
{
    const struct batches *batches = &service->batches;
    if (batches->gathered_bytes >= GATHERED_BATCHES * batches->full_bytes &&
        guest->last_position > batches->taken)
        return true;
    /* That lets in a request for each connection, which many connections can make a great deal. */
    return batches->gathered_bytes > service->frontend->settings.buffer_bytes &&
           guest->party->last_position > batches->taken;
}

bool service_wants_input(const struct service *service, const struct client_connection *client)
{
    return client->master == NULL || !waits_for_log(service, client->master);
}

void guest_note_entry(const struct service *service, struct guest *guest)
{
    guest->last_position = guest->party->last_position = service->batches.entered;
    if (waits_for_log(service, guest)) guest->held_back_ms = service->now_ms;
}

void guests_note_latency(struct service *service, uint64_t arrived_ms)
{
    struct service_statistics *statistics = &service->statistics;
    uint64_t latency_ms = service->now_ms - arrived_ms;
    size_t index = 0;
    while (index + 1 < COUNT_OF(statistics->latency_counts) && latency_ms > (uint64_t)1 << index)
        index++;
    statistics->latency_counts[index]++;
    statistics->latency_sum_ms += latency_ms;
}
