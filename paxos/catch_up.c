#include "paxos/catch_up.h"

/* The peers that know more are asked in turn, since one that is heard may not hear this replica. */
static const struct paxos_peer *next_source(const struct catch_up *catch_up)
{
    const struct paxos_peer *best = NULL;
    uint32_t start = catch_up->source + 1;
    FOR_EACH_PEER (peer, catch_up->links) {
        if (!peer->linked || peer->chosen <= catch_up->acceptor->chosen.slot ||
            catch_up->env->now_ms >= peer->heard_until_ms)
            continue;
        /* The differences wrap round, so the lowest number comes after the highest. */
        if (best == NULL || peer->number - start < best->number - start) best = peer;
    }
    return best;
}

static void fetch_from(struct catch_up *catch_up, const struct paxos_peer *source)
{
    const struct paxos_env *env = catch_up->env;
    catch_up->source = source->number;
    catch_up->wait = catch_up->election->waits;
    catch_up->retry_ms = env->now_ms + env->settings.suspect_ms / 2;
    struct message fetch = {
        .type = MESSAGE_FETCH,
        .page.first = catch_up->acceptor->chosen.slot + 1,
        /* At first, ask for no snapshot: a master is likely to appear soon and send one itself. */
        .urgent = env->now_ms >= catch_up->election->wait_began_ms + 2 * env->settings.suspect_ms,
    };
    links_send(catch_up->links, source, &fetch);
}

void catch_up_flush(struct catch_up *catch_up)
{
    const struct election *election = catch_up->election;
    bool due = catch_up->env->now_ms >= catch_up->retry_ms || catch_up->wait != election->waits;
    if (!due || !catch_up->acceptor->formed || election->leader != 0 ||
        !proposer_may_learn(catch_up->proposer))
        return;
    const struct paxos_peer *source = next_source(catch_up);
    if (source != NULL) fetch_from(catch_up, source);
}

void catch_up_on_fetch(struct catch_up *catch_up, struct paxos_peer *peer,
                       const struct message *fetch)
{
    const struct acceptor *acceptor = catch_up->acceptor;
    uint64_t first = fetch->page.first;
    if (first < acceptor->log.first) {
        if (fetch->urgent) retention_request_snapshot(catch_up->retention, peer);
    } else if (first <= acceptor->chosen.slot && links_has_room(catch_up->links, peer)) {
        struct paxos_page page = links_page(catch_up->links, first, acceptor->chosen.slot);
        links_send(catch_up->links, peer,
                   &(struct message){.type = MESSAGE_CATCH_UP, .page = page});
    }
}

void catch_up_on_entries(struct catch_up *catch_up, const struct paxos_peer *peer,
                         const struct message *answer)
{
    const struct paxos_page *page = &answer->page;
    uint64_t next = catch_up->acceptor->chosen.slot + 1;
    uint64_t last = page->first + page->entries.count - 1;
    if (!proposer_may_learn(catch_up->proposer) || page->first > next || last < next) return;
    for (uint64_t slot = next; slot <= last; slot++) {
        acceptor_learn(catch_up->acceptor, page->entries.items[slot - page->first]);
        role_choose(catch_up->role, slot);
        if (!role_is_running(catch_up->role)) return;
    }
    catch_up->env->counts[PAXOS_COUNT_PREFIX_LEARNED]++;
    catch_up->retry_ms = 0;
    if (catch_up->election->leader == 0 && peer->chosen > last) fetch_from(catch_up, peer);
}

void catch_up_on_snapshot(struct catch_up *catch_up)
{
    catch_up->retry_ms = 0;
}

void catch_up_on_link(struct catch_up *catch_up, const struct paxos_peer *peer)
{
    if (peer->number == catch_up->source) catch_up->retry_ms = 0;
}
