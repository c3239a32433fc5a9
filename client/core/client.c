#include "client/core/state.h"

#include <stdlib.h>

static int compare_timers(const struct client_timer *left, const struct client_timer *right)
{
    if (left->due_ms != right->due_ms) return left->due_ms < right->due_ms ? -1 : 1;
    return (left->serial > right->serial) - (left->serial < right->serial);
}

RB_GENERATE(client_timers, client_timer, node, compare_timers)

void client_timer_stop(struct client *client, struct client_timer *timer)
{
    if (timer->serial != 0) RB_REMOVE(client_timers, &client->timers, timer);
    timer->serial = 0;
}

void client_timer_set(struct client *client, struct client_timer *timer, uint64_t due_ms)
{
    if (timer->serial != 0 && timer->due_ms == due_ms) return;
    client_timer_stop(client, timer);
    if (due_ms == CLIENT_NEVER) return;
    timer->due_ms = due_ms;
    timer->serial = ++client->timer_serial;
    RB_INSERT(client_timers, &client->timers, timer);
    if (due_ms < client->deadline_ms) client->needs_flush = true;
}

/* SplitMix64 over two counters, so that a nonce depends on all 128 bits of the seed. */
uint64_t client_random(struct client *client)
{
    uint64_t value = client->random[0] + UINT64_C(0x9e3779b97f4a7c15);
    client->random[0] = client->random[1];
    client->random[1] = value;
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

struct client *client_create(const struct client_settings *settings)
{
    struct client *client = memory_zeroed(sizeof *client);
    client->effects = settings->effects;
    client->host = text_copy(settings->host);
    client->pid = settings->pid;
    client->random[0] = settings->seed[0];
    /* So that small seeds, such as {1, 0} and {2, 0}, share no values. */
    client->random[1] = settings->seed[1] ^ (settings->seed[0] * UINT64_C(0xd6e8feb86659fd93));
    client->lineage = settings->lineage;
    client->deadline_ms = CLIENT_NEVER;
    client->shortest_lease_ms = PAWL_MAX_LEASE_MS;
    decoder_init(&client->decoder);
    TAILQ_INIT(&client->links);
    TAILQ_INIT(&client->closed_links);
    TAILQ_INIT(&client->sessions);
    TAILQ_INIT(&client->ended);
    TAILQ_INIT(&client->spent);
    TAILQ_INIT(&client->renewing);
    TAILQ_INIT(&client->sending);
    TAILQ_INIT(&client->operations);
    TAILQ_INIT(&client->surveys);
    for (size_t i = 0; i < settings->address_count; i++) {
        struct client_peer *peer = client_peer_add(client, text_of(settings->addresses[i]));
        if (peer != NULL) peer->configured = true;
    }
    client->search.standby_ms = CLIENT_NEVER;
    client->search.cell_size = client->search.peer_count;
    client->search.next_peer = client_random(client) % CLIENT_MAX_PEERS;
    return client;
}

void client_destroy(struct client *client)
{
    if (client == NULL) return;
    struct failure closed = client_failure(PAWL_SESSION_EXPIRED, "the client was closed");
    struct client_session *session;
    TAILQ_FOREACH (session, &client->sessions, entry) session->released = true;
    while ((session = TAILQ_FIRST(&client->sessions)) != NULL) client_session_end(session, closed);
    while (!TAILQ_EMPTY(&client->operations))
        client_operation_on_deadline(TAILQ_FIRST(&client->operations));
    while (!TAILQ_EMPTY(&client->surveys)) client_survey_finish(TAILQ_FIRST(&client->surveys));
    while (!TAILQ_EMPTY(&client->links)) client_link_close(client, TAILQ_FIRST(&client->links));
    client_links_flush(client);
    client_sessions_free(&client->ended);
    client_sessions_free(&client->spent);
    client_peers_free(client);
    decoder_free(&client->decoder);
    buffer_free(&client->scratch);
    free(client->host);
    free(client);
}

static uint64_t next_timer_ms(struct client *client)
{
    const struct client_timer *timer = RB_MIN(client_timers, &client->timers);
    return timer != NULL ? timer->due_ms : CLIENT_NEVER;
}

void client_flush(struct client *client, uint64_t now_ms)
{
    client->now_ms = now_ms;
    while (next_timer_ms(client) <= now_ms) {
        struct client_timer *timer = RB_MIN(client_timers, &client->timers);
        client_timer_stop(client, timer);
        timer->fire(timer);
    }
    if (client->master != NULL) {
        client_leases_send(client);
        client_operations_send(client);
        client_queues_send(client);
    }
    uint64_t search_ms = client_search_step(client);
    client_links_flush(client);
    client_sessions_free(&client->spent);
    decoder_clear(&client->decoder);

    /* Sending stops at a fixed amount, so that input gets a turn; the socket may want more. */
    bool more = client->master != NULL && !TAILQ_EMPTY(&client->sending) &&
                !client_link_is_congested(client->master);
    client->deadline_ms = more ? now_ms : earlier_ms(search_ms, next_timer_ms(client));
    client->needs_flush = false;
}

uint64_t client_deadline_ms(const struct client *client)
{
    return client->deadline_ms;
}

bool client_is_idle(const struct client *client)
{
    return client->master != NULL && client->master->waiting == 0;
}

bool client_needs_flush(const struct client *client)
{
    return client->needs_flush;
}
