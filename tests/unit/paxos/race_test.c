/* Races too narrow for a storm to find soon. Replica 1 is real; the test plays all the others, one
 * message at a time. */
#include "paxos/config_state.h"
#include "paxos/messages.h"
#include "tests/unit/paxos/cluster.h"

TestSuite(race, .timeout = 120);

static uint64_t ballot(uint64_t round, uint32_t owner)
{
    return round << 32 | owner;
}

static struct paxos_status status_of(const struct node *node)
{
    struct paxos_status status;
    paxos_status(node->paxos, &status);
    return status;
}

static void turn(struct node *node)
{
    node->wake_ms = 0;
    cluster_run(node->cluster, 3);
}

static void say(struct node *node, uint32_t from, uint64_t promised, uint64_t chosen,
                struct message message)
{
    struct cluster *cell = node->cluster;
    message.header = (struct header){cell->nodes[from].folder.incarnation, promised, chosen};
    struct buffer frame = {0};
    paxos_message_write(&frame, &message);
    struct frame_scanner scanner = {0};
    struct rpc_message input;
    cr_assert_eq(rpc_read(&cell->decoder, &scanner, buffer_bytes(&frame), frame.size, &input),
                 FRAME_COMPLETE);
    cr_assert(paxos_receive(node->paxos, from, &input, cell->now_ms));
    buffer_free(&frame);
    turn(node);
}

/* The last message of this type that waits on the way to `to`, or a MESSAGE_UNKNOWN. */
static struct message heard(struct node *node, uint32_t to, enum message_type type)
{
    struct decoder *decoder = &node->cluster->decoder;
    struct message last = {.type = MESSAGE_UNKNOWN};
    for (const struct packet *packet = node->to[to].queue; packet != NULL; packet = packet->next) {
        for (struct bytes rest = buffer_bytes(&packet->bytes); rest.size > 0;) {
            struct frame_scanner scanner = {0};
            struct rpc_message input;
            struct message message;
            cr_assert_eq(rpc_read(decoder, &scanner, rest, rest.size, &input), FRAME_COMPLETE);
            cr_assert(paxos_message_read(decoder, &input, node->number, &message));
            if (message.type == type) last = message;
            rest = bytes_after(rest, input.frame.size);
        }
    }
    return last;
}

/* Replica 1 as master of three, in round 1 and epoch 1, with slot 1 chosen. */
static struct node *master(void)
{
    struct cluster *cell = cluster_create((struct cluster_options){.founders = 3, .sync_ms = 1});
    struct node *node = cluster_write(cell, 0);
    cluster_run(cell, 100);
    cr_assert(node->number == 1 && status_of(node).ballot == ballot(1, 1) && cell->slots == 1);
    cell->nodes[2].paused = cell->nodes[3].paused = true;
    return node;
}

/* Replica 1 has just stood in round 3, after following replica 2 in round 2. */
static struct node *candidate(bool disk_stalled)
{
    struct node *node = master();
    say(node, 2, ballot(2, 2), 1, (struct message){.type = MESSAGE_ACCEPT});
    node->disk_stalled = disk_stalled;
    say(node, 2, ballot(2, 2), 1, (struct message){.type = MESSAGE_TAKE_OVER});
    cr_assert_eq(status_of(node).ballot, ballot(3, 1));
    return node;
}

static struct message page_of(enum message_type type, uint64_t first, struct paxos_entry *entries,
                              size_t count)
{
    return (struct message){.type = type, .page = {first, {entries, count}}};
}

static struct message accepted(uint64_t slot, uint64_t read_barrier)
{
    return (struct message){
        .type = MESSAGE_ACCEPTED, .received = slot, .durable = slot, .read_barrier = read_barrier};
}

Test(race, a_promise_leaves_only_once_it_is_durable)
{
    struct node *node = master();
    node->disk_stalled = true;
    say(node, 2, ballot(2, 2), 1, page_of(MESSAGE_PREPARE, 2, NULL, 0));
    cr_assert_eq(heard(node, 2, MESSAGE_PROMISE).type, MESSAGE_UNKNOWN);
    node->disk_stalled = false;
    turn(node);
    cr_assert_eq(heard(node, 2, MESSAGE_PROMISE).header.ballot, ballot(2, 2));
    cluster_destroy(node->cluster);
}

Test(race, a_candidate_proposes_nothing_until_its_own_promise_is_durable)
{
    struct node *node = candidate(true);
    say(node, 2, ballot(3, 1), 1, page_of(MESSAGE_PROMISE, 2, NULL, 0));
    say(node, 3, ballot(3, 1), 1, page_of(MESSAGE_PROMISE, 2, NULL, 0));
    cr_assert_eq(status_of(node).last, 1);
    node->disk_stalled = false;
    turn(node);
    cr_assert_eq(status_of(node).last, 2);
    cluster_destroy(node->cluster);
}

Test(race, a_follower_that_learned_a_slot_elsewhere_is_not_counted_as_voting_for_it)
{
    struct node *node = master();
    node_propose(node, 1, 20);
    turn(node);
    say(node, 2, ballot(1, 1), 2, accepted(2, 0));
    cr_assert_eq(status_of(node).chosen, 1);
    say(node, 3, ballot(1, 1), 1, accepted(2, 0));
    cr_assert_eq(status_of(node).chosen, 2);
    cluster_destroy(node->cluster);
}

Test(race, a_proposer_with_votes_out_learns_nothing_from_another_ballot)
{
    struct node *node = candidate(false);
    say(node, 2, ballot(3, 1), 1, page_of(MESSAGE_PROMISE, 2, NULL, 0));
    cr_assert_eq(status_of(node).last, 2);
    struct paxos_entry other = {.kind = ENTRY_NO_OP, .epoch = 1};
    say(node, 3, ballot(4, 3), 2, page_of(MESSAGE_CATCH_UP, 2, &other, 1));
    cr_assert_eq(status_of(node).chosen, 1);
    cluster_destroy(node->cluster);
}

Test(race, an_answer_to_an_earlier_read_barrier_does_not_confirm_a_later_read)
{
    struct node *node = master();
    uint64_t earlier = paxos_start_read_barrier(node->paxos);
    turn(node);
    uint64_t sent = heard(node, 2, MESSAGE_ACCEPT).read_barrier;
    uint64_t later = paxos_start_read_barrier(node->paxos);
    say(node, 2, ballot(1, 1), 1, accepted(1, sent));
    cr_assert_geq(paxos_confirmed(node->paxos), earlier);
    cr_assert_lt(paxos_confirmed(node->paxos), later);
    cluster_destroy(node->cluster);
}

Test(race, nothing_follows_a_change_of_members_until_the_new_ones_have_promised)
{
    struct node *node = master();
    say(node, 2, ballot(1, 1), 1, accepted(1, 0));
    cr_assert_eq(paxos_remove_member(node->paxos, 3), PAXOS_CHANGE_PENDING);
    turn(node);
    cr_assert_not(paxos_may_propose(node->paxos));
    say(node, 3, ballot(1, 1), 1, accepted(2, 0));
    cr_assert_eq(paxos_members(node->paxos)->count, 2);
    say(node, 3, ballot(1, 1), 2, page_of(MESSAGE_PROMISE, 3, NULL, 0));
    cr_assert_eq(status_of(node).last, 2);
    cr_assert_eq(heard(node, 3, MESSAGE_REFUSE).type, MESSAGE_UNKNOWN);

    say(node, 2, ballot(1, 1), 2, page_of(MESSAGE_PROMISE, 3, NULL, 0));
    cr_assert(paxos_may_propose(node->paxos));
    say(node, 2, ballot(1, 1), 2, accepted(3, 0));
    cr_assert(heard(node, 3, MESSAGE_REFUSE).removed);
    cluster_destroy(node->cluster);
}

Test(race, recovery_stops_at_a_change_of_members)
{
    struct node *node = candidate(false);
    struct paxos_members members = *paxos_members(node->paxos);
    members_remove(&members, 2);
    struct buffer value = {0};
    members_encode(&value, &members);
    struct paxos_entry votes[] = {{ballot(2, 2), ENTRY_MEMBERS, 1, buffer_bytes(&value)},
                                  {ballot(2, 2), ENTRY_NO_OP, 1}};
    say(node, 2, ballot(3, 1), 1, page_of(MESSAGE_PROMISE, 2, votes, 2));
    /* It has a vote out, though no epoch entry yet. */
    say(node, 3, ballot(4, 3), 2, page_of(MESSAGE_CATCH_UP, 2, &votes[1], 1));
    cr_assert_eq(status_of(node).chosen, 1);
    say(node, 2, ballot(3, 1), 1, accepted(2, 0));
    cr_assert_eq(status_of(node).chosen, 2);
    cr_assert_eq(status_of(node).last, 2);
    buffer_free(&value);
    cluster_destroy(node->cluster);
}

Test(race, a_value_is_void_once_an_earlier_one_of_its_epoch_was_lost)
{
    struct node *node = master();
    uint8_t second[16] = {[7] = 1, [15] = 2};
    struct paxos_entry entries[] = {{0, ENTRY_VALUE, 0, bytes_of(second, sizeof second)},
                                    {0, ENTRY_VALUE, 1, bytes_of(second, sizeof second)}};
    say(node, 2, ballot(2, 2), 3, page_of(MESSAGE_ACCEPT, 2, entries, 2));
    cr_assert_eq(paxos_applied(node->paxos), 3);
    cr_assert_eq(node->cluster->values, 0);
    cluster_destroy(node->cluster);
}

Test(race, votes_that_a_snapshot_overtook_are_not_passed_on_after_a_crash)
{
    struct node *node = master();
    node_propose(node, 3, 20);
    turn(node);
    struct config_state snapshot = {
        .slot = 3, .epoch = 2, .version = 1, .members = *paxos_members(node->paxos)};
    node_crash(node, false);
    config_state_encode(&node->folder.image.state, &snapshot);
    cr_assert_null(node_start(node));
    cr_assert_eq(status_of(node).first, 4);
    cr_assert_eq(status_of(node).last, 4);
    cr_assert_eq(status_of(node).ballot, ballot(1, 1));
    cluster_destroy(node->cluster);
}

Test(race, a_misled_copy_cannot_stop_a_true_replica_even_while_that_is_being_removed)
{
    struct node *node = master();
    struct message refuse = {.type = MESSAGE_REFUSE, .your_incarnation = node->folder.incarnation};
    say(node, 3, 0, 0, refuse);
    cr_assert_eq(node->stopped, PAXOS_RUNNING);

    struct paxos_members members = *paxos_members(node->paxos);
    members_remove(&members, 1);
    struct buffer value = {0};
    members_encode(&value, &members);
    struct paxos_entry removal = {0, ENTRY_MEMBERS, 1, buffer_bytes(&value)};
    say(node, 2, ballot(2, 2), 2, page_of(MESSAGE_ACCEPT, 2, &removal, 1));
    cr_assert_eq(paxos_members(node->paxos)->count, 2);
    say(node, 3, 0, 0, refuse);
    cr_assert_eq(node->stopped, PAXOS_RUNNING);
    buffer_free(&value);
    cluster_destroy(node->cluster);
}
