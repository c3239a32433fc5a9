#include "paxos/progress.h"

void progress_forget(struct progress *progress)
{
    *progress = (struct progress){.stream = progress->stream};
}

void progress_restart(struct progress *progress)
{
    progress->stream++;
    progress->next = 0;
    progress->lag = (struct lag){0};
    progress_ask(progress);
}

void progress_ask(struct progress *progress)
{
    progress->heartbeat_ms = 0;
}

void progress_ask_all(const struct paxos_links *links)
{
    FOR_EACH_PEER (peer, links) progress_ask(peer->progress);
}

bool progress_is_live(const struct paxos_links *links, const struct paxos_member *member)
{
    const struct paxos_peer *peer = links_find_member(links, member);
    return member->number == links->env->number ||
           (peer != NULL && peer->linked && links->env->now_ms < peer->progress->live_until_ms);
}
