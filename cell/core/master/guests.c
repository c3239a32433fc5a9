#include "cell/core/master/guests.h"

#include "cell/core/master/attachments.h"
#include "cell/core/master/creations.h"
#include "common/api/validate.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define MEBIBYTE ((size_t)1024 * 1024)
/* Reading stops above these. Reads and watches alone, which wait for congestion to clear, never
 * reach the first, so a slow link does not keep renewals from being read. */
#define UNSENT_BYTES (8 * MEBIBYTE)
#define GUEST_WAITING_BYTES (16 * MEBIBYTE)
/* More than one session's window, whose held changes must not keep its renewals from being read. */
#define MIN_PARTY_WAITING_BYTES (9 * MEBIBYTE)
#define GATHERED_BATCHES 8
/* Notices and replayed results cannot wait, so a client this far behind is cut off. */
#define ABANDONED_BYTES (48 * MEBIBYTE)
/* Up to this, a connection's buffers are part of what any connection costs. */
#define UNCOUNTED_BYTES ((size_t)16 * 1024)
#define CROWDED_PATIENCE_MS 5000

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

static enum pawl_status check_client(const struct service *service, const struct identity *identity,
                                     struct refusal *refusal)
{
    struct text principal = text_of(identity->name);
    if (!name_is_valid(principal))
        return refuse(
            refusal, PAWL_DENIED,
            "the certificate's name cannot be a principal's: issue one with \"pawl cert issue\"");
    if (handles_is_revoked(service->handles, principal, identity->issued_us))
        return refuse(refusal, PAWL_DENIED, "this certificate of %s was revoked: ask for a new one",
                      identity->name);
    const struct party *party = party_find(service, principal);
    uint64_t limit = handles_quota(service->handles, principal).connections;
    if (party != NULL && party->connections >= limit && !text_equal(principal, TEXT("admin")))
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "%s has reached its quota of %" PRIu64
                      " connections: close some, or raise it with \"pawl quota set\"",
                      identity->name, limit);
    return PAWL_OK;
}

static struct party *join_party(struct service *service, struct text principal)
{
    struct party *party = party_find(service, principal);
    if (party == NULL) {
        party = memory_zeroed(sizeof *party);
        memcpy(party->principal, principal.data, principal.size);
        TAILQ_INIT(&party->buffering);
        HASH_ADD_KEYPTR(hh, service->parties, party->principal, principal.size, party);
    }
    party->connections++;
    return party;
}

enum pawl_status service_admit(struct service *service, struct connection *connection,
                               struct refusal *refusal, uint64_t now_ms)
{
    if (connection->guest != NULL) return PAWL_OK;
    service->now_ms = now_ms;
    struct text principal = text_of(connection->identity.name);
    if (check_client(service, &connection->identity, refusal) != PAWL_OK) {
        guests_note_refusal(service, principal, &refusal->failure);
        return refusal->failure.status;
    }
    struct guest *guest = memory_zeroed(sizeof *guest);
    guest->connection = connection;
    guest->party = join_party(service, principal);
    guest->serial = ++service->last_serial;
    TAILQ_INSERT_TAIL(&service->guests, guest, link);
    service->guest_count++;
    connection->guest = guest;
    service->statistics.clients++;
    return PAWL_OK;
}

static bool is_crowded(const struct service *service, const struct party *party)
{
    return party->buffered_bytes > service->settings.buffer_bytes;
}

static void set_buffered(struct service *service, struct guest *guest, size_t size)
{
    struct party *party = guest->party;
    if (size == guest->buffered_bytes) return;
    if (size == 0) TAILQ_REMOVE(&party->buffering, guest, buffering_link);
    if (guest->buffered_bytes == 0) {
        TAILQ_INSERT_TAIL(&party->buffering, guest, buffering_link);
        guest->buffering_ms = service->now_ms;
    }
    bool was_crowded = is_crowded(service, party);
    party->buffered_bytes += size - guest->buffered_bytes;
    service->buffered_bytes += size - guest->buffered_bytes;
    guest->buffered_bytes = size;
    if (!was_crowded) party->crowded_ms = service->now_ms;
    if (was_crowded && !is_crowded(service, party) && service->asking_count > 0)
        service->asking_may_move = true;
}

static size_t party_waiting_limit(const struct service *service)
{
    return MAX(service->settings.buffer_bytes / 2, MIN_PARTY_WAITING_BYTES);
}

/* Principals that are each within their limit can still be too much together. */
static void relieve_replica(struct service *service)
{
    while (service->buffered_bytes > service->settings.total_buffer_bytes) {
        struct party *largest = service->parties;
        for (struct party *party = largest; party != NULL; party = party->hh.next)
            if (party->buffered_bytes > largest->buffered_bytes) largest = party;
        struct guest *oldest = TAILQ_FIRST(&largest->buffering);
        guest_dismiss(service, oldest,
                      "the replica has no more room for unread replies and unfinished requests, "
                      "and this principal has the most");
        set_buffered(service, oldest, 0);
    }
}

/* Reads and watches wait while a principal is over its limit, which is enough if its clients read
 * and write. Otherwise the connections that have been in the way for longest must go. */
void guest_weigh(struct service *service, struct guest *guest)
{
    const struct connection *connection = guest->connection;
    size_t size = connection_unsent(connection) + connection->unconsumed;
    set_buffered(service, guest, size > UNCOUNTED_BYTES && !connection->closing ? size : 0);
    relieve_replica(service);
    struct party *party = guest->party;
    /* Pausing lets in a request for each connection, which many connections can make a great deal.
     */
    if (guest->waiting_bytes > UNCOUNTED_BYTES &&
        party->waiting_bytes > party_waiting_limit(service) / 2 * 3)
        guest_dismiss(service, guest, "too many of its principal's requests are waiting");
    if (!is_crowded(service, party)) return;

    size_t limit = service->settings.buffer_bytes;
    bool stuck = service->now_ms - party->crowded_ms >= CROWDED_PATIENCE_MS;
    struct guest *oldest = NULL;
    while ((oldest = TAILQ_FIRST(&party->buffering)) != NULL &&
           (party->buffered_bytes > 2 * limit ||
            (stuck && service->now_ms - oldest->buffering_ms >= CROWDED_PATIENCE_MS))) {
        char reason[128];
        (void)snprintf(reason, sizeof reason,
                       "its unread replies and unfinished requests are over the limit of %zu MiB",
                       limit / MEBIBYTE);
        guest_dismiss(service, oldest, reason);
        set_buffered(service, oldest, 0);
    }
}

void service_on_buffered(struct service *service, struct connection *connection, uint64_t now_ms)
{
    if (connection->guest == NULL) return;
    service->now_ms = now_ms;
    guest_weigh(service, connection->guest);
}

void service_on_closed(struct service *service, struct connection *connection)
{
    struct guest *guest = connection->guest;
    if (guest == NULL) return;
    while (!LIST_EMPTY(&guest->attachments))
        attachment_detach(service, LIST_FIRST(&guest->attachments));
    creations_on_guest_closed(guest);
    set_buffered(service, guest, 0);
    if (--guest->party->connections == 0) {
        HASH_DEL(service->parties, guest->party);
        free(guest->party);
    }
    TAILQ_REMOVE(&service->guests, guest, link);
    service->guest_count--;
    free(guest);
    connection->guest = NULL;
    service->statistics.clients--;
}

void service_on_drained(struct service *service, struct connection *connection)
{
    if (connection->guest != NULL && service->asking_count > 0) service->asking_may_move = true;
}

/* When the log is the limit, only those who are filling it wait, each until its own have gone. */
static bool waits_for_log(const struct service *service, const struct guest *guest)
{
    const struct batches *batches = &service->batches;
    if (batches->gathered_bytes >= GATHERED_BATCHES * batches->full_bytes &&
        guest->last_position > batches->taken)
        return true;
    /* That lets in a request for each connection, which many connections can make a great deal. */
    return batches->gathered_bytes > service->settings.buffer_bytes &&
           guest->party->last_position > batches->taken;
}

bool service_wants_input(const struct service *service, const struct connection *connection)
{
    const struct guest *guest = connection->guest;
    if (connection_unsent(connection) > UNSENT_BYTES) return false;
    if (guest == NULL) return true;
    if (is_crowded(service, guest->party) && connection_unsent(connection) > UNCOUNTED_BYTES)
        return false;
    if (guest->waiting_bytes > GUEST_WAITING_BYTES) return false;
    if (guest->waiting_bytes > 0 && guest->party->waiting_bytes > party_waiting_limit(service))
        return false;
    return !waits_for_log(service, guest);
}

void guest_note_entry(const struct service *service, struct guest *guest)
{
    guest->last_position = guest->party->last_position = service->batches.entered;
    if (waits_for_log(service, guest)) guest->held_back_ms = service->now_ms;
}

void guest_charge(struct guest *guest, size_t size)
{
    guest->waiting_bytes += size;
    guest->party->waiting_bytes += size;
}

void guest_refund(struct guest *guest, size_t size)
{
    guest->waiting_bytes -= size;
    guest->party->waiting_bytes -= size;
}

/* NULL once the connection is closing. Nothing follows a dropped message, which the cache needs. */
static struct buffer *output_of(struct guest *guest)
{
    if (connection_unsent(guest->connection) > ABANDONED_BYTES) connection_close(guest->connection);
    return guest->connection->closing ? NULL : connection_output(guest->connection);
}

void guest_answer(struct guest *guest, uint32_t id, enum method method, const struct result *result)
{
    struct buffer *out = output_of(guest);
    if (out != NULL) result_write(out, id, method, result);
}

void guest_answer_outcome(struct guest *guest, uint32_t id, struct bytes outcome)
{
    struct buffer *out = output_of(guest);
    if (out == NULL) return;
    rpc_write_response_start(out, id);
    buffer_append(out, outcome.data, outcome.size);
}

void guest_send(struct guest *guest, struct bytes messages)
{
    struct buffer *out = output_of(guest);
    if (out != NULL) buffer_append(out, messages.data, messages.size);
}

void guest_notify(struct guest *guest, const struct notice *notice)
{
    struct buffer *out = output_of(guest);
    if (out != NULL) notice_write(out, notice);
}

void guest_refuse(struct service *service, struct guest *guest, uint32_t id,
                  const struct failure *failure)
{
    guests_note_refusal(service, guest_principal(guest), failure);
    struct buffer *out = output_of(guest);
    if (out != NULL) failure_write(out, id, failure);
}

void guest_refuse_plainly(struct guest *guest, uint32_t id, enum pawl_status status,
                          uint64_t detail)
{
    struct buffer *out = output_of(guest);
    if (out != NULL)
        failure_write(out, id,
                      &(struct failure){status, text_of(status_description(status)), detail});
}

void guests_note_refusal(struct service *service, struct text principal,
                         const struct failure *failure)
{
    if (failure->status != PAWL_DENIED && failure->status != PAWL_OVER_LIMIT) return;
    service->statistics.refusals++;
    audit_log(&service->audit, AUDIT_REFUSAL, service->now_ms, "refused %.*s: %.*s",
              TEXT_ARGUMENTS(principal), TEXT_ARGUMENTS(failure->message));
}

void guest_dismiss(struct service *service, struct guest *guest, const char *reason)
{
    if (guest->connection->closing) return;
    service->statistics.refusals++;
    audit_log(&service->audit, AUDIT_REFUSAL, service->now_ms, "closed a connection of %s: %s",
              guest->party->principal, reason);
    connection_close(guest->connection);
}

bool guest_is_congested(const struct service *service, const struct guest *guest)
{
    return guest->connection->closing || is_crowded(service, guest->party) ||
           connection_unsent(guest->connection) >= CONNECTION_CONGESTED_BYTES;
}

void guests_close_revoked(struct service *service)
{
    struct guest *guest = NULL;
    TAILQ_FOREACH (guest, &service->guests, link) {
        uint64_t issued_us = guest->connection->identity.issued_us;
        if (handles_is_revoked(service->handles, guest_principal(guest), issued_us))
            guest_dismiss(service, guest, "its certificate was revoked");
    }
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
