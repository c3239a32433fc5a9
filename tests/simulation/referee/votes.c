/* Paxos itself, judged from the votes that reach the disks. A value is chosen once a majority of
 * that slot's voters have synced it in one ballot, whether or not any replica ever finds out. So a
 * mistake shows at the first wrong vote, without the run of luck that would let a client see it. */
#include "cell/core/storage/layout.h"
#include "common/base/hash.h"
#include "paxos/config_state.h"
#include "tests/simulation/referee/parts.h"

#define VOTE_KEY_BYTES 10

/* One ballot's votes in one slot. */
struct poll {
    struct paxos_entry entry; /* Only a change of members keeps its value. */
    uint64_t checksum;
    uint32_t voters; /* A bit for each replica's number. */
    struct poll *next;
};

struct slot_polls {
    struct poll *first;
    const struct poll *winner;
};

/* Paxos's promise record, as far as the end of the log. */
struct extent {
    uint64_t promised;
    uint64_t first;
    uint64_t chosen;
    uint64_t last;
};

static const struct schema extent_schema =
    SCHEMA(SCHEMA_OPEN, struct extent, FIELD(struct extent, promised), FIELD(struct extent, first),
           FIELD(struct extent, chosen), FIELD(struct extent, last));

struct votes {
    VECTOR_OF(struct slot_polls) slots; /* From slot zero. */
    struct config_state chosen;
    size_t least_majority; /* That the cell has ever had. */
    struct extent extents[SIM_MAX_SERVERS];
};

void votes_begin(struct referee *referee)
{
    struct votes *votes = referee->votes = memory_zeroed(sizeof *votes);
    for (uint32_t number = 1; number <= referee->sim->options.replicas; number++)
        members_insert(&votes->chosen.members, number, TEXT("founder"))->voter = true;
    votes->least_majority = members_majority(&votes->chosen.members);
}

void votes_end(struct referee *referee)
{
    free(referee->votes->slots.items);
    free(referee->votes);
}

const struct config_state *referee_chosen(const struct referee *referee)
{
    return &referee->votes->chosen;
}

static bool has_majority(const struct poll *poll, const struct paxos_members *members)
{
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++)
        count += members->items[i].voter && (poll->voters >> members->items[i].number & 1) != 0;
    return poll->entry.ballot != 0 && count >= members_majority(members);
}

static void check_against_winner(struct referee *referee, uint64_t slot, const struct poll *poll)
{
    const struct poll *winner = referee->votes->slots.items[slot].winner;
    bool earlier = poll->entry.ballot != 0 && poll->entry.ballot < winner->entry.ballot;
    REQUIRE(referee->world, earlier || poll->checksum == winner->checksum,
            "slot %" PRIu64 " was chosen, and a later ballot put another value in it", slot);
}

/* In slot order, since each slot's voters follow from the slots before it. */
static void choose(struct referee *referee)
{
    struct votes *votes = referee->votes;
    for (uint64_t slot = votes->chosen.slot + 1; slot < votes->slots.count; slot++) {
        struct slot_polls *polls = &votes->slots.items[slot];
        for (const struct poll *poll = polls->first; poll != NULL; poll = poll->next)
            if (has_majority(poll, &votes->chosen.members)) polls->winner = poll;
        if (polls->winner == NULL) return;
        for (const struct poll *poll = polls->first; poll != NULL; poll = poll->next)
            check_against_winner(referee, slot, poll);
        config_state_apply(&votes->chosen, &polls->winner->entry);
        votes->least_majority =
            MIN(votes->least_majority, members_majority(&votes->chosen.members));
    }
}

static void note_vote(struct referee *referee, const struct server *server, uint64_t slot,
                      struct paxos_entry entry)
{
    struct votes *votes = referee->votes;
    while (votes->slots.count <= slot) VECTOR_PUSH(votes->slots, (struct slot_polls){0});
    struct slot_polls *polls = &votes->slots.items[slot];
    uint64_t checksum = hash_checksum(entry.value) + 8 * entry.epoch + entry.kind;
    struct poll *poll = polls->first;
    while (poll != NULL && poll->entry.ballot != entry.ballot) poll = poll->next;
    if (poll == NULL) {
        entry.value =
            entry.kind == ENTRY_MEMBERS ? sim_keep(referee->sim, entry.value) : (struct bytes){0};
        poll = sim_allocate(referee->sim, sizeof *poll);
        *poll = (struct poll){entry, checksum, .next = polls->first};
        polls->first = poll;
    }
    REQUIRE(referee->world, poll->checksum == checksum,
            "%s voted for a second value of one ballot in slot %" PRIu64, server->host.name, slot);
    poll->voters |= 1U << server->number;
    if (polls->winner != NULL) check_against_winner(referee, slot, poll);
}

static void note_extent(struct referee *referee, const struct server *server, struct extent extent)
{
    struct extent *before = &referee->votes->extents[server->number];
    REQUIRE(referee->world, extent.promised >= before->promised, "%s went back on its promise",
            server->host.name);
    REQUIRE(referee->world, extent.last >= before->last, "%s dropped its vote in slot %" PRIu64,
            server->host.name, before->last);
    REQUIRE(referee->world, extent.chosen <= referee->votes->chosen.slot,
            "%s took slot %" PRIu64 " as chosen before a majority had synced it", server->host.name,
            extent.chosen);
    *before = extent;
}

void votes_on_stored(struct referee *referee, const struct server *server, struct bytes batch)
{
    _Static_assert(SIM_MAX_SERVERS <= 32, "a bit for each replica");
    INVARIANT(server->number < SIM_MAX_SERVERS);
    for (struct record record; record_list_next(&batch, &record);) {
        if (record.erased || record.key.data[0] != KEY_PAXOS) continue;
        struct extent extent;
        struct paxos_entry entry;
        if (record.key.data[1] == 'p') {
            INVARIANT(decoder_read(&referee->decoder, record.value, &extent_schema, &extent));
            note_extent(referee, server, extent);
        } else if (record.key.size == VOTE_KEY_BYTES) {
            INVARIANT(decoder_read(&referee->decoder, record.value, &paxos_entry_schema, &entry));
            note_vote(referee, server, buffer_read_u64(record.key.data + 2), entry);
        }
    }
    decoder_clear(&referee->decoder);
    choose(referee);
}

void votes_check_applied(struct referee *referee, const struct paxos_chosen *chosen)
{
    const struct votes *votes = referee->votes;
    REQUIRE(referee->world, chosen->slot <= votes->chosen.slot,
            "slot %" PRIu64 " applied before a majority had synced it", chosen->slot);
    const struct poll *winner = votes->slots.items[chosen->slot].winner;
    REQUIRE(referee->world,
            chosen->kind != PAXOS_VALUE ||
                winner->checksum == hash_checksum(chosen->value) + 8 * chosen->epoch + ENTRY_VALUE,
            "slot %" PRIu64 " applied a value that was not chosen in its epoch", chosen->slot);
}

/* A master that has not heard from a majority since a read was made cannot know that its answer is
 * fresh, even if it happens to be. */
void votes_check_confirmed(struct referee *referee, const struct sim_call *read)
{
    size_t heard = 1;
    for (size_t i = 0; i < referee->sim->servers.count; i++)
        heard += referee->sim->servers.items[i]->answered >= read->began;
    REQUIRE(referee->world, heard >= referee->votes->least_majority,
            "call %" PRIu64 " was answered before a majority had confirmed the master",
            read->serial);
}
