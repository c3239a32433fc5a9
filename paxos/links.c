#include "paxos/links.h"

struct paxos_peer *links_find(const struct paxos_links *links, uint32_t number)
{
    FOR_EACH_PEER (peer, links)
        if (peer->number == number) return peer;
    return NULL;
}

struct paxos_peer *links_find_member(const struct paxos_links *links,
                                     const struct paxos_member *member)
{
    struct paxos_peer *peer = links_find(links, member->number);
    bool genuine =
        peer != NULL && member->incarnation != 0 && peer->incarnation == member->incarnation;
    return genuine ? peer : NULL;
}

uint64_t links_quorum(const struct paxos_links *links, uint64_t own,
                      uint64_t (*value_of)(const void *context, const struct paxos_peer *peer),
                      const void *context)
{
    const struct paxos_members *members = &links->acceptor->chosen.members;
    uint64_t falling[PAXOS_MAX_MEMBERS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        if (!member->voter) continue;
        const struct paxos_peer *peer = links_find_member(links, member);
        uint64_t value = peer != NULL ? value_of(context, peer) : 0;
        if (member->number == links->env->number) value = own;
        size_t place = count++;
        for (; place > 0 && falling[place - 1] < value; place--)
            falling[place] = falling[place - 1];
        falling[place] = value;
    }
    return falling[count / 2];
}

void links_set(struct paxos_peer *peer, bool linked)
{
    peer->linked = linked;
    /* The peer may have restarted as another release. */
    peer->version = 0;
}

void links_on_message(const struct paxos_links *links, struct paxos_peer *peer,
                      const struct message *message)
{
    peer->incarnation = message->header.incarnation;
    peer->chosen = message->header.chosen;
    peer->heard_until_ms = links->env->now_ms + links->env->settings.suspect_ms;
    if (message->type == MESSAGE_HELLO) peer->version = message->version;
}

static struct buffer *output_below(const struct paxos_links *links, const struct paxos_peer *peer,
                                   size_t backlog_limit)
{
    if (!peer->linked) return NULL;
    const struct paxos_effects *effects = &links->env->effects;
    size_t backlog = 0;
    struct buffer *out = effects->output(effects->context, peer->number, &backlog);
    return backlog < backlog_limit ? out : NULL;
}

bool links_has_room(const struct paxos_links *links, const struct paxos_peer *peer)
{
    return output_below(links, peer, links->env->settings.flight_bytes) != NULL;
}

struct paxos_page links_page(struct paxos_links *links, uint64_t first, uint64_t last)
{
    struct paxos_page page = {.first = first, .entries.items = links->page};
    size_t bytes = 0;
    for (uint64_t slot = first; slot <= last && slot - first < MAX_ENTRIES_PER_MESSAGE; slot++) {
        const struct paxos_entry *entry = slots_entry(&links->acceptor->log, slot);
        bytes += paxos_entry_cost(entry);
        if (slot > first && bytes > links->env->settings.message_bytes) break;
        links->page[page.entries.count++] = *entry;
    }
    return page;
}

void links_send(const struct paxos_links *links, const struct paxos_peer *peer,
                struct message *message)
{
    /* Without a limit, even heartbeats would pile up for ever for a peer that reads nothing. */
    struct buffer *out =
        output_below(links, peer, links->env->settings.flight_bytes + PAXOS_MAX_MESSAGE_BYTES);
    if (out == NULL) return;
    const struct acceptor *acceptor = links->acceptor;
    message->header =
        (struct header){links->env->incarnation, acceptor->promised, acceptor->chosen.slot};
    paxos_message_write(out, message);
}
