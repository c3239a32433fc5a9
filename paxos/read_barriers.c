#include "paxos/read_barriers.h"

#include "paxos/progress.h"

uint64_t read_barriers_request(struct read_barriers *barriers)
{
    barriers->wanted = barriers->begun + 1;
    return barriers->wanted;
}

void read_barriers_abandon(struct read_barriers *barriers)
{
    /* Their numbers are used up, so a late answer to one cannot confirm a later barrier. */
    barriers->begun = barriers->wanted;
    barriers->answered = barriers->applying = barriers->confirmed = 0;
    barriers->under_way = false;
}

static uint64_t last_answered(const void *context, const struct paxos_peer *peer)
{
    (void)context;
    return peer->progress->read_barrier;
}

void read_barriers_count(struct read_barriers *barriers)
{
    if (barriers->under_way &&
        links_quorum(barriers->links, barriers->begun, last_answered, NULL) >= barriers->begun) {
        barriers->under_way = false;
        barriers->answered = barriers->begun;
    }
    while (barriers->confirmed < barriers->answered) {
        if (barriers->applying == barriers->confirmed) {
            barriers->applying = barriers->answered;
            barriers->applying_slot = barriers->acceptor->chosen.slot;
        }
        if (barriers->applier->applied.slot < barriers->applying_slot) return;
        barriers->confirmed = barriers->applying;
    }
}

void read_barriers_on_applied(struct read_barriers *barriers)
{
    if (barriers->confirmed < barriers->answered) read_barriers_count(barriers);
}

/* Asks the voter that has answered the latest barrier, among those not yet `asked`. A slow voter is
 * thus passed over. */
static void ask_promptest(const struct read_barriers *barriers, bool asked[PAXOS_MAX_MEMBERS])
{
    const struct paxos_members *members = &barriers->acceptor->chosen.members;
    struct progress *best = NULL;
    size_t best_index = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_peer *peer = links_find_member(barriers->links, &members->items[i]);
        if (asked[i] || !members->items[i].voter || peer == NULL || !peer->linked) continue;
        if (best != NULL && peer->progress->read_barrier <= best->read_barrier) continue;
        best = peer->progress;
        best_index = i;
    }
    if (best == NULL) return;
    asked[best_index] = true;
    progress_ask(best);
}

static void begin(struct read_barriers *barriers)
{
    barriers->begun = barriers->wanted;
    barriers->under_way = true;
    barriers->hedge_ms = barriers->env->now_ms + barriers->env->settings.hedge_ms;
    bool asked[PAXOS_MAX_MEMBERS] = {0};
    size_t majority = members_majority(&barriers->acceptor->chosen.members);
    for (size_t count = 1; count < majority; count++) ask_promptest(barriers, asked);
}

void read_barriers_flush(struct read_barriers *barriers)
{
    struct paxos_env *env = barriers->env;
    if (!barriers->under_way && barriers->wanted > barriers->begun) begin(barriers);
    read_barriers_count(barriers);
    if (!barriers->under_way && barriers->wanted > barriers->begun) env->wake_ms = env->now_ms;
    if (barriers->under_way && barriers->hedge_ms != 0 && env_due(env, barriers->hedge_ms)) {
        barriers->hedge_ms = 0;
        env->counts[PAXOS_COUNT_READ_BARRIER_HEDGED]++;
        progress_ask_all(barriers->links);
    }
}

void read_barriers_check(const struct read_barriers *barriers, bool is_master)
{
    INVARIANT(barriers->confirmed <= barriers->applying);
    INVARIANT(barriers->applying <= barriers->answered);
    INVARIANT(barriers->answered <= barriers->begun && barriers->begun <= barriers->wanted);
    INVARIANT(is_master || (barriers->answered == 0 && !barriers->under_way));
    /* An answer to a barrier that has not begun would confirm it without a message. */
    FOR_EACH_PEER (peer, barriers->links)
        INVARIANT(peer->progress->read_barrier <= barriers->begun);
}
