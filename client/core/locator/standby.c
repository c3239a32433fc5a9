/* An idle link to the replica that is next in line. A handshake costs a master as much as hundreds
 * of requests, and without this link every client would ask a new one for it in the same instant.
 */
#include "client/core/state.h"

/* A short command has ended by then. */
#define DELAY_MS 2000
/* What costs one client its standby costs them all theirs, so they come back over this long. */
#define SPREAD_MS 60000
#define LISTEN_MS 5000

struct client_peer *client_standby_peer(const struct client *client)
{
    if (client->master == NULL || TAILQ_EMPTY(&client->sessions)) return NULL;
    return client_peers_heir(&client->search);
}

/* The question is asked beforehand, since a crowd that asked it during the election would delay the
 * heir past its turn. The heir may die with the master, so a search must not count on the answer.
 */
static void keep_listening(struct client *client, struct client_link *link)
{
    if (!link->greeted || link->locating || link == client->master) return;
    client_search_listen(client, link, LISTEN_MS);
    link->hears_master = false;
}

uint64_t client_standby_step(struct client *client)
{
    struct client_search *search = &client->search;
    struct client_peer *peer = client_standby_peer(client);
    if (peer != NULL && peer->link != NULL) {
        search->had_standby = true;
        keep_listening(client, peer->link);
    }
    if (peer == NULL || peer->link != NULL) return search->standby_ms = CLIENT_NEVER;
    if (search->standby_ms == CLIENT_NEVER) {
        search->standby_ms = client->now_ms + DELAY_MS;
        if (search->troubled || search->had_standby)
            search->standby_ms += client_random(client) % SPREAD_MS;
        /* The heir may be dead, and only the master can name another. */
        if (peer->failures > 0) {
            client->master->members_are_stale = true;
            return client->now_ms;
        }
    }
    if (client->now_ms < search->standby_ms) return search->standby_ms;
    search->had_standby = true;
    client_peer_dial(client, peer);
    return search->standby_ms = CLIENT_NEVER;
}
