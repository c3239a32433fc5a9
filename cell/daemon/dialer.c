#include "cell/daemon/dialer.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/net/dial.h"
#include "common/net/lookup.h"

#include <inttypes.h>

enum {
    DIAL_TIMEOUT_MS = 2000,
    /* A dying process can accept a dial and then reset it, so the first retries are quick. */
    FIRST_PAUSE_MS = 2,
    MAX_PAUSE_MS = 400,
    /* A link that ends sooner was probably refused, and counts as a failed dial. */
    STEADY_LINK_MS = 100,
    WARNING_INTERVAL_MS = 60000,
};

struct peer {
    struct dialer *dialer;
    uint32_t number; /* Zero if this place is free. */
    struct address address;
    struct dial *dial;
    bool is_linked;
    bool was_missed; /* We have warned that it cannot be reached. */
    uint64_t linked_ms;
    uint64_t pause_ms;
    uint64_t next_dial_ms;
    uint64_t next_warning_ms[NET_REJECTED + 1]; /* By cause. */
};

struct dialer {
    struct ev_loop *loop;
    struct replica *replica;
    const struct tls *tls;
    struct streams *streams;
    struct peer places[PAXOS_MAX_MEMBERS];
};

static void back_off(struct peer *peer, uint64_t now_ms)
{
    peer->pause_ms = peer->pause_ms == 0 ? FIRST_PAUSE_MS : peer->pause_ms * 2;
    if (peer->pause_ms > MAX_PAUSE_MS) peer->pause_ms = MAX_PAUSE_MS;
    peer->next_dial_ms = now_ms + peer->pause_ms - random_u64() % (peer->pause_ms / 2);
}

static void warn(struct peer *peer, const struct net_failure *failure, uint64_t now_ms)
{
    if (now_ms < peer->next_warning_ms[failure->cause]) return;
    peer->next_warning_ms[failure->cause] = now_ms + WARNING_INTERVAL_MS;
    peer->was_missed = true;
    log_warning("cannot reach replica %" PRIu32 " at %s: %s", peer->number,
                address_format(&peer->address).text, failure->message);
}

/* Whether that is a peer whose address is not the one that was dialed. */
static bool belongs_elsewhere(const struct peer *dialed, const struct identity *found)
{
    if (found->cell != tls_identity(dialed->dialer->tls)->cell) return false;
    struct replica_peer peers[PAXOS_MAX_MEMBERS];
    size_t count = replica_peers(dialed->dialer->replica, peers);
    for (size_t i = 0; i < count; i++)
        if (peers[i].number == found->replica)
            return strcmp(peers[i].address, address_format(&dialed->address).text) != 0;
    return false;
}

static void on_dialed(void *owner, struct stream *stream, const struct net_failure *failure)
{
    struct peer *peer = owner;
    uint64_t now_ms = clock_now_ms();
    peer->dial = NULL;
    back_off(peer, now_ms);
    if (stream == NULL) {
        warn(peer, failure, now_ms);
        if (failure->cause == NET_REFUSED)
            replica_on_dial_refused(peer->dialer->replica, peer->number, now_ms);
        return;
    }
    const struct identity *found = stream_identity(stream);
    if (found->replica == peer->number && found->cell == tls_identity(peer->dialer->tls)->cell) {
        streams_add(peer->dialer->streams, stream, true);
        return;
    }
    /* A stopped container loses its name, and the next to start may get its IP address. That peer
     * drops its link to us for each dial that reaches it. */
    if (belongs_elsewhere(peer, found)) lookup_forget(&peer->address);
    replica_on_stranger(peer->dialer->replica, found);
    struct net_failure stranger;
    net_fail(&stranger, NET_UNTRUSTED, "replica %" PRIu32 " of cell %016" PRIx64 " answers there",
             found->replica, found->cell);
    warn(peer, &stranger, now_ms);
    stream_close(stream);
}

static void stop_dialing(struct peer *peer)
{
    dial_cancel(peer->dial);
    peer->dial = NULL;
}

static void note_link(struct peer *peer, bool is_linked, uint64_t now_ms)
{
    if (is_linked == peer->is_linked) return;
    peer->is_linked = is_linked;
    if (is_linked) {
        peer->linked_ms = now_ms;
        stop_dialing(peer);
        if (peer->was_missed) log_info("reached replica %" PRIu32, peer->number);
        peer->was_missed = false;
    } else if (now_ms - peer->linked_ms >= STEADY_LINK_MS) {
        peer->pause_ms = 0;
        peer->next_dial_ms = now_ms;
        memset(peer->next_warning_ms, 0, sizeof peer->next_warning_ms);
    }
}

/* Returns when it next needs attention. */
static uint64_t tend(struct peer *peer, const struct replica_peer *wanted, uint64_t now_ms)
{
    note_link(peer, wanted->linked, now_ms);
    if (peer->is_linked || peer->dial != NULL) return UINT64_MAX;
    if (now_ms < peer->next_dial_ms) return peer->next_dial_ms;

    const char *flaw = address_parse(wanted->address, &peer->address);
    if (flaw != NULL) {
        log_warning("cannot dial replica %" PRIu32 " at %s: %s; use 'pawl cell replace'",
                    peer->number, wanted->address, flaw);
        peer->next_dial_ms = now_ms + WARNING_INTERVAL_MS;
        return peer->next_dial_ms;
    }
    peer->dial = dial_start(peer->dialer->loop, peer->dialer->tls, &peer->address, DIAL_TIMEOUT_MS,
                            false, on_dialed, peer);
    return UINT64_MAX;
}

static struct peer *find(struct dialer *dialer, uint32_t number)
{
    for (size_t i = 0; i < PAXOS_MAX_MEMBERS; i++)
        if (dialer->places[i].number == number) return &dialer->places[i];
    return NULL;
}

static void forget_others(struct dialer *dialer, const struct replica_peer *wanted, size_t count)
{
    for (struct peer *peer = dialer->places; peer < dialer->places + PAXOS_MAX_MEMBERS; peer++) {
        bool is_wanted = false;
        for (size_t i = 0; i < count; i++) is_wanted |= wanted[i].number == peer->number;
        if (is_wanted) continue;
        stop_dialing(peer);
        peer->number = 0;
    }
}

uint64_t dialer_update(struct dialer *dialer, uint64_t now_ms)
{
    struct replica_peer wanted[PAXOS_MAX_MEMBERS];
    size_t count = replica_peers(dialer->replica, wanted);
    forget_others(dialer, wanted, count);
    uint64_t deadline_ms = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct peer *peer = find(dialer, wanted[i].number);
        if (peer == NULL) {
            peer = find(dialer, 0);
            *peer = (struct peer){dialer, wanted[i].number};
        }
        uint64_t next_ms = tend(peer, &wanted[i], now_ms);
        if (next_ms < deadline_ms) deadline_ms = next_ms;
    }
    return deadline_ms;
}

struct dialer *dialer_create(struct ev_loop *loop, struct replica *replica, const struct tls *tls,
                             struct streams *streams)
{
    struct dialer *dialer = memory_allocate(sizeof *dialer);
    *dialer = (struct dialer){loop, replica, tls, streams};
    return dialer;
}

void dialer_destroy(struct dialer *dialer)
{
    if (dialer == NULL) return;
    forget_others(dialer, NULL, 0);
    free(dialer);
}
