/* Links to other replicas, and the way of messages in and out. */
#include "paxos/internal.h"

#include <stdlib.h>

struct peer *links_find(const struct paxos *paxos, uint32_t number)
{
    struct peer *peer = NULL;
    TAILQ_FOREACH (peer, &paxos->peers, link)
        if (peer->number == number) break;
    return peer;
}

struct peer *links_get(struct paxos *paxos, uint32_t number)
{
    struct peer *peer = links_find(paxos, number);
    if (peer != NULL) return peer;
    peer = memory_zeroed(sizeof *peer);
    peer->number = number;
    peer->stream = 1;
    peer->progress.promise_next = paxos->chosen.slot + 1;
    TAILQ_INSERT_TAIL(&paxos->peers, peer, link);
    return peer;
}

struct peer *links_proved(const struct paxos *paxos, const struct paxos_member *member)
{
    struct peer *peer = links_find(paxos, member->number);
    bool proved =
        peer != NULL && member->incarnation != 0 && peer->incarnation == member->incarnation;
    return proved ? peer : NULL;
}

static struct buffer *output_below(struct paxos *paxos, const struct peer *peer, size_t limit)
{
    if (!peer->linked) return NULL;
    size_t backlog = 0;
    struct buffer *out = paxos->effects.output(paxos->effects.context, peer->number, &backlog);
    return backlog < limit ? out : NULL;
}

bool links_has_room(struct paxos *paxos, const struct peer *peer)
{
    return output_below(paxos, peer, paxos->settings.flight_bytes) != NULL;
}

void links_send(struct paxos *paxos, const struct peer *peer, struct message *message)
{
    /* Even heartbeats must not pile up for ever before a peer that reads nothing. */
    struct buffer *out =
        output_below(paxos, peer, paxos->settings.flight_bytes + PAXOS_MAX_MESSAGE_BYTES);
    if (out == NULL) return;
    message->header = (struct header){paxos->incarnation, paxos->promised, paxos->chosen.slot};
    paxos_message_write(out, message);
}

void links_flush(struct paxos *paxos)
{
    struct peer *peer = NULL;
    struct peer *following = NULL;
    TAILQ_FOREACH_SAFE (peer, &paxos->peers, link, following) {
        if (peer->linked) {
            founding_greet(paxos, peer);
        } else if (!peer->sending_snapshot &&
                   members_find(&paxos->chosen.members, peer->number) == NULL) {
            TAILQ_REMOVE(&paxos->peers, peer, link);
            free(peer);
        }
    }
}

static void set_link(struct paxos *paxos, uint32_t number, bool linked, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    if (number == 0 || number == paxos->number) return;
    struct peer *peer = links_get(paxos, number);
    peer->linked = linked;
    /* It may have restarted as another release, and whatever was on the way may be lost. */
    peer->version = 0;
    peer->dismissed = false;
    peer->hello_ms = 0;
    peer->canvass_ms = 0;
    peer->stream++;
    peer->progress.next = 0;
    peer->progress.lag = (struct lag){0};
    peer->progress.pace = (struct pace){0};
    peer->progress.heartbeat_ms = 0;
    peer->progress.prepare_ms = 0;
    if (number == paxos->election.teacher) paxos->election.fetch_ms = 0;
    if (number == paxos->proposer.successor) paxos->proposer.successor_told = false;
}

void paxos_link_up(struct paxos *paxos, uint32_t peer, uint64_t now_ms)
{
    set_link(paxos, peer, true, now_ms);
}

void paxos_link_down(struct paxos *paxos, uint32_t peer, uint64_t now_ms)
{
    set_link(paxos, peer, false, now_ms);
}

void paxos_link_refused(struct paxos *paxos, uint32_t peer, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    const struct peer *known = links_find(paxos, peer);
    /* It dialled this replica in the meantime. */
    if (known != NULL && known->linked) return;
    if (peer == 0 || peer != paxos->follower.leader) return;
    paxos->counts[PAXOS_COUNT_FAST_SUSPICION]++;
    election_suspect(paxos, "it refuses connections");
}

void paxos_link_busy(struct paxos *paxos, uint32_t peer, uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    struct follower *follower = &paxos->follower;
    if (peer == 0 || peer != follower->leader) return;
    follower->leader_until_ms = paxos->now_ms + paxos->settings.suspect_ms;
    if (paxos->now_ms >= follower->answered_ms + paxos->settings.heartbeat_ms)
        follower->answer_due = true;
}

static void note_sender(struct paxos *paxos, struct peer *peer, const struct header *header)
{
    if (peer->incarnation != header->incarnation) {
        peer->progress = (struct progress){.promise_next = paxos->chosen.slot + 1};
        peer->incarnation = header->incarnation;
        peer->supported = 0;
        peer->roster = 0;
    }
    peer->chosen = header->chosen;
    peer->heard_until_ms = paxos->now_ms + paxos->settings.suspect_ms;
    paxos->election.highest_ballot = MAX(paxos->election.highest_ballot, header->ballot);
}

static void dispatch(struct paxos *paxos, struct peer *peer, const struct message *message)
{
    static void (*const handlers[MESSAGE_UNKNOWN])(struct paxos *, struct peer *,
                                                   const struct message *) = {
        [MESSAGE_ACCEPT] = acceptor_on_accept,
        [MESSAGE_ACCEPTED] = proposer_on_accepted,
        [MESSAGE_HELLO] = founding_on_hello,
        [MESSAGE_PRE_VOTE] = election_on_canvass,
        [MESSAGE_PRE_VOTE_GRANTED] = election_on_support,
        [MESSAGE_PREPARE] = acceptor_on_prepare,
        [MESSAGE_PROMISE] = recovery_on_promise,
        [MESSAGE_FETCH] = catch_up_on_fetch,
        [MESSAGE_CATCH_UP] = catch_up_on_teach,
        [MESSAGE_RESIGN] = acceptor_on_resign,
        [MESSAGE_TAKE_OVER] = acceptor_on_take_over,
    };
    if (message->type == MESSAGE_REFUSE) {
        founding_on_refuse(paxos, peer, message);
        return;
    }
    if (!founding_admit(paxos, peer, &message->header)) return;
    note_sender(paxos, peer, &message->header);
    /* A newcomer answers the master, if only to say that it has no state. */
    bool welcome = paxos->founding.formed || message->type == MESSAGE_HELLO ||
                   (message->type == MESSAGE_ACCEPT && !paxos->founding.founder);
    if (welcome) handlers[message->type](paxos, peer, message);
}

bool paxos_receive(struct paxos *paxos, uint32_t peer, const struct rpc_message *message,
                   uint64_t now_ms)
{
    self_tick(paxos, now_ms);
    struct message decoded;
    bool valid = peer != 0 && peer != paxos->number &&
                 paxos_message_read(&paxos->decoder, message, peer, &decoded);
    if (valid && decoded.type != MESSAGE_UNKNOWN && paxos->stop == PAXOS_RUNNING)
        dispatch(paxos, links_get(paxos, peer), &decoded);
    decoder_clear(&paxos->decoder);
    return valid;
}
