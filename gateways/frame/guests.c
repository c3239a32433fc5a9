#include "gateways/frame/guests.h"

#include "common/api/validate.h"
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/address.h"
#include "common/net/lookup.h"
#include "common/net/read_budget.h"
#include "common/service/throttle.h"
#include "gateways/frame/networks.h"

#include <stdlib.h>

enum {
    /* So that thousands who speak at once cannot keep the gateway from the cell. */
    READS_PER_TURN = 256,
    VERIFY_BUDGET_PER_TURN_US = 2000,
    VERIFY_INTERVAL_S = 1,
    LEAVING_S = 2,
    MAX_LEAVING_BYTES = 16 * 1024 * 1024
};

enum guest_stage {
    GUEST_WAITING, /* For the cell's word on its certificate. */
    GUEST_SERVED,
    GUEST_LEAVING, /* The core has closed it gently. */
    GUEST_STAGES
};

struct guest {
    struct guests *guests;
    struct stream *stream;
    void *connection; /* The core's, while it is served. */
    enum guest_stage stage;
    TAILQ_ENTRY(guest) entry;
    struct revocation_check check;
    ev_timer departure;
    size_t leaving_bytes;
};

struct guests {
    struct guests_settings settings;
    struct {
        TAILQ_HEAD(, guest) list;
        size_t count;
    } stages[GUEST_STAGES];
    size_t leaving_bytes; /* Backlogs that the core's budget no longer counts. */
    struct read_budget reads;
    ev_timer verify;
    size_t left_to_verify;
    uint64_t unverified;
    struct rate_limit warnings;
};

static void enter_stage(struct guest *guest, enum guest_stage stage)
{
    guest->stage = stage;
    TAILQ_INSERT_TAIL(&guest->guests->stages[stage].list, guest, entry);
    guest->guests->stages[stage].count++;
}

static void leave_stage(struct guest *guest)
{
    TAILQ_REMOVE(&guest->guests->stages[guest->stage].list, guest, entry);
    guest->guests->stages[guest->stage].count--;
}

static struct guest *first_at(const struct guests *guests, enum guest_stage stage)
{
    return TAILQ_FIRST(&guests->stages[stage].list);
}

static void destroy(struct guest *guest)
{
    leave_stage(guest);
    revocations_forget(&guest->check);
    ev_timer_stop(guest->guests->settings.loop, &guest->departure);
    guest->guests->leaving_bytes -= guest->leaving_bytes;
    stream_close(guest->stream);
    free(guest);
}

static const struct protocol *protocol_of(const struct guest *guest)
{
    return guest->guests->settings.protocol;
}

static void drop(struct guest *guest)
{
    if (guest->connection != NULL) protocol_of(guest)->on_closed(guest->connection, clock_now_ms());
    destroy(guest);
}

static size_t on_input(void *owner, struct bytes input)
{
    const struct guest *guest = owner;
    return protocol_of(guest)->on_input(guest->connection, input, clock_now_ms());
}

static void on_drained(void *owner)
{
    const struct guest *guest = owner;
    protocol_of(guest)->on_drained(guest->connection, clock_now_ms());
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    struct guest *guest = owner;
    if (failure->cause >= NET_UNTRUSTED)
        throttle_warn(&guest->guests->warnings, "dropped %s: %s", stream_remote(guest->stream),
                      failure->message);
    drop(guest);
}

static struct text bare_host(const char *host)
{
    static const char mapped[] = "::ffff:";
    if (strncmp(host, mapped, strlen(mapped)) == 0 && strchr(host, '.') != NULL)
        host += strlen(mapped);
    return (struct text){host, strcspn(host, "%")};
}

static void serve(struct guest *guest)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    leave_stage(guest);
    enter_stage(guest, GUEST_SERVED);
    stream_read_through(guest->stream, &guest->guests->reads);
    stream_start(guest->stream, &callbacks, guest);

    struct address remote;
    address_parse(stream_remote(guest->stream), &remote);
    struct buffer subject = {0};
    stream_write_subject(guest->stream, &subject);
    const struct identity *identity = stream_identity(guest->stream);
    struct guest_origin origin = {bare_host(remote.host), remote.port,
                                  bytes_text(buffer_bytes(&subject)),
                                  stream_is_encrypted(guest->stream),
                                  name_is_valid(text_of(identity->name)) ? identity : NULL};
    const struct protocol *protocol = protocol_of(guest);
    guest->connection = protocol->accept(protocol->context, guest, &origin, clock_now_ms());
    buffer_free(&subject);
    if (guest->connection == NULL) guest_close(NULL, guest, protocol->explains_turning_away);
}

static void turn_away(struct guest *guest, const char *opening, const char *reason)
{
    struct buffer subject = {0};
    stream_write_subject(guest->stream, &subject);
    throttle_warn(&guest->guests->warnings, "%s %s (%.*s): %s%s",
                  guest->connection != NULL ? "dropped" : "refused", stream_remote(guest->stream),
                  TEXT_ARGUMENTS(bytes_text(buffer_bytes(&subject))), opening, reason);
    buffer_free(&subject);
    guest->guests->unverified++;
    drop(guest);
}

void guests_on_verdict(struct revocation_check *check, const char *refusal)
{
    struct guest *guest = CONTAINER_OF(check, struct guest, check);
    if (refusal == NULL)
        serve(guest);
    else
        turn_away(guest, "", refusal);
}

static void on_departure(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    destroy(CONTAINER_OF(watcher, struct guest, departure));
}

void guests_add(struct guests *guests, struct stream *stream)
{
    struct guest *guest = memory_allocate(sizeof *guest);
    *guest = (struct guest){guests, stream};
    ev_timer_init(&guest->departure, on_departure, LEAVING_S, 0);
    enter_stage(guest, GUEST_WAITING);
    /* Its handshake may have begun before a reload. */
    const char *flaw = stream_verify_again(stream, guests->settings.tls);
    const struct identity *identity = stream_identity(stream);
    if (flaw != NULL)
        turn_away(guest, "its certificate ", flaw);
    else if (identity->is_external && identity->name[0] == '\0')
        turn_away(guest, "its certificate ", "names no principal");
    else if (!name_is_valid(text_of(identity->name)))
        serve(guest);
    else if (guests->stages[GUEST_WAITING].count > guests->settings.max_waiting)
        turn_away(guest, "", "too many wait for the cell to vouch for their certificates");
    else
        revocations_check(guests->settings.revocations, &guest->check, identity);
}

/* A certificate can expire, and a reload can take its CA away. */
static void on_verify(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    struct guests *guests = CONTAINER_OF(watcher, struct guests, verify);
    if (guests->left_to_verify == 0) guests->left_to_verify = guests->stages[GUEST_SERVED].count;
    uint64_t end_us = clock_now_us() + VERIFY_BUDGET_PER_TURN_US;
    for (; guests->left_to_verify > 0 && clock_now_us() < end_us; guests->left_to_verify--) {
        struct guest *guest = first_at(guests, GUEST_SERVED);
        if (guest == NULL) continue;
        leave_stage(guest);
        enter_stage(guest, GUEST_SERVED);
        const char *flaw = stream_verify_again(guest->stream, guests->settings.tls);
        if (flaw != NULL) turn_away(guest, "its certificate ", flaw);
    }
    ev_timer_set(watcher, guests->left_to_verify > 0 ? 0 : VERIFY_INTERVAL_S, 0);
    ev_timer_start(loop, watcher);
}

struct guests *guests_create(const struct guests_settings *settings)
{
    struct guests *guests = memory_allocate(sizeof *guests);
    *guests = (struct guests){*settings};
    for (size_t i = 0; i < GUEST_STAGES; i++) TAILQ_INIT(&guests->stages[i].list);
    read_budget_init(&guests->reads, settings->loop, READS_PER_TURN);
    ev_timer_init(&guests->verify, on_verify, VERIFY_INTERVAL_S, 0);
    if (settings->tls != NULL) ev_timer_start(settings->loop, &guests->verify);
    return guests;
}

void guests_destroy(struct guests *guests)
{
    if (guests == NULL) return;
    for (size_t i = 0; i < GUEST_STAGES; i++) {
        struct guest *guest;
        struct guest *next;
        TAILQ_FOREACH_SAFE (guest, &guests->stages[i].list, entry, next) destroy(guest);
    }
    ev_timer_stop(guests->settings.loop, &guests->verify);
    free(guests);
}

uint64_t guests_unverified_count(const struct guests *guests)
{
    return guests->unverified;
}

bool guest_has_reached(const struct guest *guest, const char *host)
{
    struct endpoint local = {.size = sizeof local.ipv6};
    struct networks named = {0};
    return stream_serves_as(guest->stream, host) ||
           (getsockname(stream_descriptor(guest->stream), &local.any, &local.size) == 0 &&
            networks_add(&named, host) == NULL && networks_hold(&named, &local.any));
}

size_t guest_send(void *context, void *socket, struct bytes bytes)
{
    (void)context;
    const struct guest *guest = socket;
    return stream_send(guest->stream, bytes);
}

void guest_pause(void *context, void *socket, bool paused)
{
    (void)context;
    const struct guest *guest = socket;
    (paused ? stream_pause : stream_resume)(guest->stream);
}

void guest_close(void *context, void *socket, bool gently)
{
    (void)context;
    struct guest *guest = socket;
    struct guests *guests = guest->guests;
    size_t backlog = stream_backlog(guest->stream);
    if (!gently || guests->leaving_bytes + backlog > MAX_LEAVING_BYTES) {
        destroy(guest);
        return;
    }
    if (guests->stages[GUEST_LEAVING].count >= guests->settings.max_waiting)
        destroy(first_at(guests, GUEST_LEAVING));
    guest->connection = NULL;
    guest->leaving_bytes = backlog;
    guests->leaving_bytes += backlog;
    revocations_forget(&guest->check);
    leave_stage(guest);
    enter_stage(guest, GUEST_LEAVING);
    ev_timer_start(guests->settings.loop, &guest->departure);
    stream_finish(guest->stream);
}
