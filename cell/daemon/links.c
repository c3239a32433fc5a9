#include "cell/daemon/links.h"

#include "cell/daemon/throttle.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/net/read_budget.h"

enum {
    /* So that thousands of clients who speak at once cannot keep a master from its peers. */
    CLIENTS_READ_PER_TURN = 256,
    VERIFY_BUDGET_PER_TURN_US = 2000,
    VERIFY_INTERVAL_S = 1
};

struct tally {
    UT_hash_handle hh;
    uint64_t connections;
    char principal[];
};

struct link {
    struct links *links;
    struct stream *stream;
    struct connection *connection;
    struct tally *tally; /* NULL for a peer. */
    TAILQ_ENTRY(link) entry;
};

struct links {
    struct ev_loop *loop;
    struct replica *replica;
    const struct tls *tls;
    TAILQ_HEAD(, link) all;
    struct link *next_to_verify;
    struct tally *tallies;
    ev_timer verify;
    struct read_budget clients;
    struct rate_limit warnings;
    struct link_statistics statistics;
};

static struct tally *find_tally(const struct links *links, const char *principal)
{
    struct tally *tally = NULL;
    HASH_FIND(hh, links->tallies, principal, strlen(principal), tally);
    return tally;
}

static struct tally *count_in(struct links *links, const char *principal)
{
    struct tally *tally = find_tally(links, principal);
    if (tally == NULL) {
        size_t size = strlen(principal);
        tally = memory_zeroed(sizeof *tally + size + 1);
        memcpy(tally->principal, principal, size + 1);
        HASH_ADD_KEYPTR(hh, links->tallies, tally->principal, size, tally);
    }
    tally->connections++;
    links->statistics.clients++;
    return tally;
}

static void count_out(struct links *links, struct tally *tally)
{
    links->statistics.clients--;
    if (--tally->connections > 0) return;
    HASH_DEL(links->tallies, tally);
    free(tally);
}

uint64_t links_count_of(const struct links *links, const char *principal)
{
    const struct tally *tally = find_tally(links, principal);
    return tally != NULL ? tally->connections : 0;
}

static void destroy(struct link *link)
{
    struct links *links = link->links;
    if (links->next_to_verify == link) links->next_to_verify = TAILQ_NEXT(link, entry);
    TAILQ_REMOVE(&links->all, link, entry);
    if (link->tally != NULL) count_out(links, link->tally);
    stream_close(link->stream);
    free(link);
}

static void drop(struct link *link)
{
    replica_on_closed(link->links->replica, link->connection, clock_now_ms());
    destroy(link);
}

static size_t on_input(void *owner, struct bytes input)
{
    struct link *link = owner;
    struct links *links = link->links;
    size_t consumed = replica_on_input(links->replica, link->connection, input, clock_now_ms());
    links->statistics.received_bytes += consumed;
    return consumed;
}

static void on_drained(void *owner)
{
    struct link *link = owner;
    replica_on_drained(link->links->replica, link->connection, 0);
}

static void on_closed(void *owner, const struct net_failure *failure)
{
    struct link *link = owner;
    if (failure->cause == NET_REJECTED)
        throttle_warn(&link->links->warnings, "lost the connection to %s at %s: %s",
                      stream_identity(link->stream)->name, stream_remote(link->stream),
                      failure->message);
    drop(link);
}

static bool is_verified(struct links *links, struct stream *stream)
{
    const char *flaw = stream_verify_again(stream, links->tls);
    if (flaw == NULL) return true;
    links->statistics.closed_unverified++;
    throttle_warn(&links->warnings, "closed the connection of %s at %s: its certificate %s",
                  stream_identity(stream)->name, stream_remote(stream), flaw);
    return false;
}

static void verify_after(struct links *links, double delay_s)
{
    ev_timer_stop(links->loop, &links->verify);
    ev_timer_set(&links->verify, delay_s, 0);
    ev_timer_start(links->loop, &links->verify);
}

static void on_verify(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct links *links = CONTAINER_OF(watcher, struct links, verify);
    if (links->next_to_verify == NULL) links->next_to_verify = TAILQ_FIRST(&links->all);
    uint64_t end_us = clock_now_us() + VERIFY_BUDGET_PER_TURN_US;
    while (links->next_to_verify != NULL && clock_now_us() < end_us) {
        struct link *link = links->next_to_verify;
        links->next_to_verify = TAILQ_NEXT(link, entry);
        if (!is_verified(links, link->stream)) drop(link);
    }
    verify_after(links, links->next_to_verify != NULL ? 0 : VERIFY_INTERVAL_S);
}

struct links *links_create(struct ev_loop *loop, struct replica *replica, const struct tls *tls)
{
    struct links *links = memory_allocate(sizeof *links);
    *links = (struct links){loop, replica, tls};
    TAILQ_INIT(&links->all);
    read_budget_init(&links->clients, loop, CLIENTS_READ_PER_TURN);
    ev_init(&links->verify, on_verify);
    verify_after(links, VERIFY_INTERVAL_S);
    return links;
}

void links_destroy(struct links *links)
{
    if (links == NULL) return;
    struct link *link;
    struct link *next;
    TAILQ_FOREACH_SAFE (link, &links->all, entry, next) destroy(link);
    ev_timer_stop(links->loop, &links->verify);
    free(links);
}

void links_add(struct links *links, struct stream *stream, bool dialed)
{
    static const struct stream_callbacks callbacks = {on_input, on_drained, on_closed};
    /* Its handshake may have begun before a reload. */
    if (!is_verified(links, stream)) {
        stream_close(stream);
        return;
    }
    const struct identity *identity = stream_identity(stream);
    struct link *link = memory_allocate(sizeof *link);
    *link = (struct link){links, stream};
    TAILQ_INSERT_TAIL(&links->all, link, entry);
    if (!identity->is_replica) {
        link->tally = count_in(links, identity->name);
        stream_read_through(stream, &links->clients);
    }
    stream_start(stream, &callbacks, link);
    link->connection = replica_on_opened(links->replica, link, identity, dialed, clock_now_ms());
}

void links_verify(struct links *links)
{
    links->next_to_verify = NULL;
    verify_after(links, 0);
}

uint64_t links_input_delay_ms(const struct links *links)
{
    return read_budget_delay_ms(&links->clients);
}

struct link_statistics links_statistics(const struct links *links)
{
    return links->statistics;
}

size_t link_send(void *context, void *name, struct bytes bytes)
{
    (void)context;
    struct link *link = name;
    link->links->statistics.sent_bytes += bytes.size;
    return stream_send(link->stream, bytes);
}

void link_close(void *context, void *name)
{
    (void)context;
    destroy(name);
}

void link_pause(void *context, void *name, bool paused)
{
    (void)context;
    struct link *link = name;
    if (paused)
        stream_pause(link->stream);
    else
        stream_resume(link->stream);
}
