/* The one file that knows all the parts of Paxos. It wires them together, passes each event to the
 * parts that it concerns, and runs them in order in each turn. */
#include "paxos/paxos.h"

#include "paxos/catch_up.h"
#include "paxos/follower.h"
#include "paxos/membership.h"
#include "paxos/progress.h"
#include "paxos/records.h"
#include "paxos/replication.h"
#include "paxos/salvage.h"
#include "paxos/status.h"

#include <inttypes.h>
#include <stdlib.h>

/* A part has pointers to the parts that it uses, all of which come before it here. It may read
 * their fields, and changes them through their functions unless their header says otherwise. */
struct paxos {
    struct paxos_env env;
    struct decoder decoder;

    /* What a replica knows. */
    struct paxos_disk disk;
    struct acceptor acceptor;
    struct applier applier;
    struct paxos_links links;

    /* Becoming the master, and being it. */
    struct read_barriers read_barriers;
    struct proposer proposer;
    struct election election;
    struct handover handover;
    struct retention retention;
    struct pacing pacing;
    struct role role;

    /* The exchanges with peers that can change the role, and the stored form of it all. */
    struct paxos_follower follower;
    struct replication replication;
    struct catch_up catch_up;
    struct membership membership;
    struct founding founding;
    struct paxos_records records;
};

/* ---- Peers ---- */

/* A peer and what each part keeps about it, in one allocation. */
struct whole_peer {
    struct paxos_peer peer;
    struct progress progress;
    struct peer_promise promise;
    struct peer_pre_vote pre_vote;
    struct peer_snapshot snapshot;
    struct peer_pace pace;
    struct peer_greeting greeting;
};

/* Nothing that one incarnation has said may count for another. */
static void forget_peer(struct paxos *paxos, struct paxos_peer *peer)
{
    progress_forget(peer->progress);
    proposer_forget(&paxos->proposer, peer);
    election_forget(peer);
    pacing_forget(peer);
    founding_forget(peer);
}

static struct paxos_peer *find_or_add_peer(struct paxos *paxos, uint32_t number)
{
    struct paxos_peer *peer = links_find(&paxos->links, number);
    if (peer != NULL) return peer;
    struct whole_peer *whole = memory_zeroed(sizeof *whole);
    peer = &whole->peer;
    *peer = (struct paxos_peer){
        .number = number,
        .progress = &whole->progress,
        .promise = &whole->promise,
        .pre_vote = &whole->pre_vote,
        .snapshot = &whole->snapshot,
        .pace = &whole->pace,
        .greeting = &whole->greeting,
    };
    forget_peer(paxos, peer);
    progress_restart(peer->progress);
    TAILQ_INSERT_TAIL(&paxos->links.peers, peer, in_peers);
    return peer;
}

static void remove_peer(struct paxos *paxos, struct paxos_peer *peer)
{
    TAILQ_REMOVE(&paxos->links.peers, peer, in_peers);
    free(CONTAINER_OF(peer, struct whole_peer, peer));
}

static void remove_departed_peers(struct paxos *paxos)
{
    struct paxos_peer *peer = NULL;
    struct paxos_peer *next = NULL;
    TAILQ_FOREACH_SAFE (peer, &paxos->links.peers, in_peers, next)
        if (!peer->linked && !peer->snapshot->sending &&
            members_find(paxos_members(paxos), peer->number) == NULL)
            remove_peer(paxos, peer);
}

/* ---- Creation ---- */

static void wire_parts(struct paxos *paxos)
{
    struct paxos_env *env = &paxos->env;
    struct paxos_disk *disk = &paxos->disk;
    struct acceptor *acceptor = &paxos->acceptor;
    struct applier *applier = &paxos->applier;
    struct paxos_links *links = &paxos->links;
    struct read_barriers *barriers = &paxos->read_barriers;
    struct proposer *proposer = &paxos->proposer;
    struct election *election = &paxos->election;
    struct handover *handover = &paxos->handover;
    struct retention *retention = &paxos->retention;
    struct pacing *pacing = &paxos->pacing;
    struct role *role = &paxos->role;

    *disk = (struct paxos_disk){env};
    *acceptor = (struct acceptor){disk, .log.first = 1};
    *applier = (struct applier){acceptor};
    *links = (struct paxos_links){env, acceptor, TAILQ_HEAD_INITIALIZER(links->peers)};
    *barriers = (struct read_barriers){env, acceptor, applier, links};
    *proposer = (struct proposer){env, acceptor, applier, links, barriers};
    *election = (struct election){env, disk, acceptor, links, proposer};
    *handover = (struct handover){env, acceptor, applier, links, proposer};
    *retention = (struct retention){env, acceptor, applier, links, proposer};
    *pacing = (struct pacing){env, acceptor, links, retention};
    *role = (struct role){env, acceptor, links, proposer, election, handover, pacing};
    paxos->follower =
        (struct paxos_follower){env, disk, acceptor, applier, links, election, retention, role};
    paxos->replication = (struct replication){env,      disk,     acceptor,  applier, links,
                                              barriers, proposer, retention, pacing,  role};
    paxos->catch_up = (struct catch_up){env, acceptor, links, proposer, election, retention, role};
    paxos->membership = (struct membership){env, acceptor, links, proposer, handover, role};
    paxos->founding = (struct founding){env, acceptor, applier, links, election, role};
    paxos->records = (struct paxos_records){env, &paxos->decoder, disk, acceptor, &paxos->founding};
}

struct paxos *paxos_create(const struct paxos_options *options)
{
    struct paxos *paxos = memory_zeroed(sizeof *paxos);
    env_init(&paxos->env, options);
    decoder_init(&paxos->decoder);
    wire_parts(paxos);
    founding_begin(&paxos->founding, options);
    return paxos;
}

const char *paxos_load(struct paxos *paxos, struct bytes key, struct bytes value)
{
    return paxos_records_load(&paxos->records, key, value);
}

const char *paxos_start(struct paxos *paxos, struct bytes state, uint64_t now_ms)
{
    paxos->env.now_ms = now_ms;
    const char *problem = paxos_records_finish_load(&paxos->records, state);
    if (problem != NULL) return problem;
    applier_reset(&paxos->applier, &paxos->acceptor.chosen);
    role_stop_if_excluded(&paxos->role, &paxos->acceptor.chosen);
    role_choose(&paxos->role, paxos->records.loaded_chosen);
    election_wait(&paxos->election, 0);
    return role_is_running(&paxos->role) ? NULL : paxos_stop_text(paxos->role.stop);
}

bool paxos_add_to_salvage(const struct paxos *paxos, struct salvage *salvage)
{
    /* The stored chosen slot, because paxos_start stops choosing at this replica's own removal. */
    return paxos->acceptor.formed &&
           salvage_add(salvage, &paxos->applier.applied, &paxos->acceptor.log,
                       paxos->records.loaded_chosen);
}

void paxos_destroy(struct paxos *paxos)
{
    if (paxos == NULL) return;
    while (!TAILQ_EMPTY(&paxos->links.peers)) remove_peer(paxos, TAILQ_FIRST(&paxos->links.peers));
    proposer_free(&paxos->proposer);
    acceptor_free(&paxos->acceptor);
    disk_free_garbage(&paxos->disk);
    decoder_free(&paxos->decoder);
    free(paxos);
}

enum paxos_stop paxos_stopped(const struct paxos *paxos)
{
    return paxos->role.stop;
}

/* ---- The network and time ---- */

/* Whatever was on its way over the old connection may be lost, so each part sends again. */
static void set_link(struct paxos *paxos, uint32_t number, bool linked, uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    if (number == 0 || number == paxos->env.number) return;
    struct paxos_peer *peer = find_or_add_peer(paxos, number);
    links_set(peer, linked);
    progress_restart(peer->progress);
    proposer_on_link(peer);
    election_on_link(peer);
    handover_on_link(&paxos->handover, peer);
    pacing_forget(peer);
    catch_up_on_link(&paxos->catch_up, peer);
    founding_on_link(peer);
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
    env_tick(&paxos->env, now_ms);
    election_on_refused(&paxos->election, peer);
}

void paxos_link_busy(struct paxos *paxos, uint32_t peer, uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    follower_on_link_busy(&paxos->follower, peer);
}

/* Notes what the message says about its sender. False if it must go no further. */
static bool admit(struct paxos *paxos, struct paxos_peer *peer, const struct message *message)
{
    if (!founding_admit(&paxos->founding, peer, &message->header)) return false;
    if (peer->incarnation != message->header.incarnation) forget_peer(paxos, peer);
    links_on_message(&paxos->links, peer, message);
    election_on_ballot_seen(&paxos->election, message->header.ballot);
    /* A newcomer answers the master's accepts, to say that it needs a snapshot. */
    return paxos->acceptor.formed || message->type == MESSAGE_HELLO ||
           (message->type == MESSAGE_ACCEPT && !paxos->founding.founder);
}

static void dispatch(struct paxos *paxos, struct paxos_peer *peer, const struct message *message)
{
    /* A refusal is never refused, or two replicas could refuse each other for ever. */
    if (message->type != MESSAGE_REFUSE && !admit(paxos, peer, message)) return;
    switch (message->type) {
    case MESSAGE_HELLO:
        founding_on_hello(&paxos->founding, peer, message);
        break;
    case MESSAGE_REFUSE:
        founding_on_refuse(&paxos->founding, peer, message);
        break;
    case MESSAGE_PRE_VOTE:
        election_on_pre_vote(&paxos->election, peer, message);
        break;
    case MESSAGE_PRE_VOTE_GRANTED:
        election_on_granted(&paxos->election, peer, message);
        break;
    case MESSAGE_PREPARE:
        follower_on_prepare(&paxos->follower, peer, message);
        break;
    case MESSAGE_PROMISE:
        proposer_on_promise(&paxos->proposer, peer, message);
        break;
    case MESSAGE_ACCEPT:
        follower_on_accept(&paxos->follower, peer, message);
        break;
    case MESSAGE_ACCEPTED:
        replication_on_accepted(&paxos->replication, peer, message);
        break;
    case MESSAGE_FETCH:
        catch_up_on_fetch(&paxos->catch_up, peer, message);
        break;
    case MESSAGE_CATCH_UP:
        catch_up_on_entries(&paxos->catch_up, peer, message);
        break;
    case MESSAGE_RESIGN:
        follower_on_resign(&paxos->follower, peer, message);
        break;
    case MESSAGE_TAKE_OVER:
        follower_on_take_over(&paxos->follower, peer, message);
        break;
    case MESSAGE_UNKNOWN:
        break;
    }
}

bool paxos_receive(struct paxos *paxos, uint32_t peer, const struct rpc_message *message,
                   uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    struct message decoded;
    bool valid = peer != 0 && peer != paxos->env.number &&
                 paxos_message_read(&paxos->decoder, message, peer, &decoded);
    if (valid && decoded.type != MESSAGE_UNKNOWN && role_is_running(&paxos->role))
        dispatch(paxos, find_or_add_peer(paxos, peer), &decoded);
    decoder_clear(&paxos->decoder);
    return valid;
}

/* First settle the role, then add to the log, then send, so that one turn does all that it can. */
static void take_turn(struct paxos *paxos)
{
    founding_flush(&paxos->founding);
    remove_departed_peers(paxos);
    disk_watch(&paxos->disk);
    replication_watch(&paxos->replication);
    if (election_flush(&paxos->election))
        follower_stand(&paxos->follower, "a majority hears no master");

    proposer_flush(&paxos->proposer);
    replication_judge_lag(&paxos->replication);
    membership_flush(&paxos->membership);
    if (paxos_mastership(paxos) != 0) read_barriers_flush(&paxos->read_barriers);

    replication_flush(&paxos->replication);
    handover_flush(&paxos->handover);
    follower_flush(&paxos->follower);
    catch_up_flush(&paxos->catch_up);

    retention_trim(&paxos->retention);
    if (proposer_is_leader(&paxos->proposer)) pacing_flush(&paxos->pacing);
}

uint64_t paxos_flush(struct paxos *paxos, uint64_t now_ms)
{
    struct paxos_env *env = &paxos->env;
    bool was_delayed = pacing_delays(&paxos->pacing);
    env_tick(env, now_ms);
    env->wake_ms = env->now_ms + env->settings.heartbeat_ms;
    if (!role_is_running(&paxos->role)) return env->wake_ms;
    uint64_t epoch = paxos_master(paxos).epoch;
    uint64_t confirmed = paxos_confirmed(paxos);
    bool could_append = role_may_append(&paxos->role);
    take_turn(paxos);
    paxos_check(paxos);
    bool has_news = applier_has_work(&paxos->applier) || epoch != paxos_master(paxos).epoch ||
                    confirmed != paxos_confirmed(paxos) ||
                    could_append != role_may_append(&paxos->role) ||
                    (was_delayed && !pacing_delays(&paxos->pacing));
    return has_news ? env->now_ms : env->wake_ms;
}

/* The first two check, among other things, that
 *
 *     log.first - 1 <= stored <= applied.slot <= chosen.slot <= match <= slots_last(log)
 */
void paxos_check(const struct paxos *paxos)
{
    if (!role_is_running(&paxos->role)) return;
    applier_check(&paxos->applier);
    acceptor_check(&paxos->acceptor);
    proposer_check(&paxos->proposer);
    read_barriers_check(&paxos->read_barriers, paxos_mastership(paxos) != 0);
    election_check(&paxos->election);
    INVARIANT(paxos->handover.successor == 0 || proposer_is_leader(&paxos->proposer));
    INVARIANT(paxos->acceptor.chosen.version <= paxos->env.settings.version);
}

/* ---- The disk ---- */

bool paxos_wants_write(const struct paxos *paxos)
{
    return role_is_running(&paxos->role) &&
           (disk_wants_batch(&paxos->disk) || paxos->founding.dirty);
}

void paxos_write(struct paxos *paxos, struct record_sink *sink, uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    paxos_records_write(&paxos->records, sink);
}

void paxos_written(struct paxos *paxos, uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    disk_end_batch(&paxos->disk);
    founding_end_batch(&paxos->founding);
    replication_count_votes(&paxos->replication);
}

void paxos_encode_state(const struct paxos *paxos, struct buffer *out)
{
    INVARIANT(paxos_applied(paxos) > 0);
    config_state_encode(out, &paxos->applier.applied);
}

void paxos_stored(struct paxos *paxos, uint64_t slot)
{
    applier_on_stored(&paxos->applier, slot);
}

size_t paxos_unstored_bytes(const struct paxos *paxos)
{
    return applier_unstored_bytes(&paxos->applier);
}

/* ---- The log ---- */

bool paxos_next(struct paxos *paxos, struct paxos_chosen *chosen)
{
    if (!role_is_running(&paxos->role) || !applier_next(&paxos->applier, chosen)) return false;
    proposer_on_applied(&paxos->proposer, chosen);
    read_barriers_on_applied(&paxos->read_barriers);
    return true;
}

uint64_t paxos_applied(const struct paxos *paxos)
{
    return paxos->applier.applied.slot;
}

uint32_t paxos_version(const struct paxos *paxos)
{
    return paxos->applier.applied.version;
}

uint64_t paxos_mastership(const struct paxos *paxos)
{
    return proposer_mastership(&paxos->proposer);
}

struct paxos_master paxos_master(const struct paxos *paxos)
{
    uint64_t epoch = paxos_mastership(paxos);
    if (epoch != 0) return (struct paxos_master){paxos->env.number, epoch};
    return follower_master(&paxos->follower);
}

bool paxos_may_propose(const struct paxos *paxos)
{
    return role_may_append(&paxos->role) && replication_wants_value(&paxos->replication) &&
           !pacing_delays(&paxos->pacing);
}

bool paxos_is_pacing(const struct paxos *paxos)
{
    return pacing_is_active(&paxos->pacing);
}

void paxos_limit_flight(struct paxos *paxos, size_t bytes)
{
    env_limit_flight(&paxos->env, bytes);
}

uint64_t paxos_propose(struct paxos *paxos, struct bytes value)
{
    INVARIANT(role_may_append(&paxos->role));
    uint64_t slot = proposer_append(&paxos->proposer, ENTRY_VALUE, value);
    pacing_on_proposed(&paxos->pacing);
    return slot;
}

uint64_t paxos_start_read_barrier(struct paxos *paxos)
{
    return read_barriers_request(&paxos->read_barriers);
}

uint64_t paxos_confirmed(const struct paxos *paxos)
{
    return paxos_mastership(paxos) != 0 ? paxos->read_barriers.confirmed : 0;
}

/* ---- Snapshots ---- */

void paxos_snapshot_began(struct paxos *paxos, uint32_t peer, uint64_t slot)
{
    retention_on_snapshot_began(find_or_add_peer(paxos, peer), slot);
}

void paxos_snapshot_advanced(struct paxos *paxos, uint32_t peer, size_t bytes, uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    pacing_on_stored(&paxos->pacing, find_or_add_peer(paxos, peer), bytes);
}

void paxos_snapshot_ended(struct paxos *paxos, uint32_t peer, uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    retention_on_snapshot_ended(&paxos->retention, find_or_add_peer(paxos, peer));
}

bool paxos_snapshot_acceptable(struct paxos *paxos, struct bytes state)
{
    struct config_state decoded;
    bool is_founding = paxos->founding.founder && !paxos->acceptor.formed;
    if (is_founding || !config_state_decode(state, &decoded) ||
        decoded.slot <= paxos_applied(paxos))
        return false;
    role_stop_if_excluded(&paxos->role, &decoded);
    /* After a crash, a stored state with no promise record beside it would be taken for damage. */
    bool acceptable = role_is_running(&paxos->role) && paxos->disk.has_promise;
    applier_set_installing(&paxos->applier, acceptable);
    return acceptable;
}

void paxos_snapshot_installed(struct paxos *paxos, struct bytes state, uint64_t now_ms)
{
    env_tick(&paxos->env, now_ms);
    struct config_state decoded;
    INVARIANT(config_state_decode(state, &decoded));
    /* Resign before the chosen slot moves. The resignation carries that slot, and followers would
     * take their votes in this ballot up to there as chosen, which the snapshot does not show. */
    role_resign(&paxos->role, "it has installed a snapshot");
    acceptor_on_snapshot(&paxos->acceptor, &decoded);
    applier_reset(&paxos->applier, &decoded);
    catch_up_on_snapshot(&paxos->catch_up);
    paxos->env.counts[PAXOS_COUNT_SNAPSHOT_INSTALLED]++;
    env_log(&paxos->env, "installed a snapshot at slot %" PRIu64, decoded.slot);
}

/* ---- Membership ---- */

const struct paxos_members *paxos_members(const struct paxos *paxos)
{
    return &paxos->acceptor.chosen.members;
}

enum paxos_change paxos_add_member(struct paxos *paxos, struct text address, uint32_t replaces,
                                   uint32_t *number)
{
    return membership_add(&paxos->membership, address, replaces, number);
}

enum paxos_change paxos_rejoin(struct paxos *paxos, struct text address, uint32_t lost,
                               uint64_t incarnation, uint32_t *number)
{
    return membership_rejoin(&paxos->membership, address, lost, incarnation, number);
}

enum paxos_change paxos_remove_member(struct paxos *paxos, uint32_t number)
{
    return membership_remove(&paxos->membership, number);
}

enum paxos_change paxos_hand_over(struct paxos *paxos, uint32_t successor)
{
    return handover_begin(&paxos->handover, successor);
}

void paxos_retire(struct paxos *paxos)
{
    follower_retire(&paxos->follower);
}

/* ---- Status ---- */

void paxos_status(const struct paxos *paxos, struct paxos_status *status)
{
    status_describe(&paxos->follower, &paxos->proposer, status);
}

uint64_t paxos_count(const struct paxos *paxos, enum paxos_counter counter)
{
    INVARIANT(counter < PAXOS_COUNTERS);
    return paxos->env.counts[counter];
}
