/* What a fail-over may cost one client. Change the locator freely within these budgets. */
#include "tests/unit/client/rig.h"

#define SEEDS 8
#define ELECTION_MS 300

struct fail_over {
    bool caller;  /* A call is waiting; otherwise the client only renews. */
    bool standby; /* The client is old enough to have one. */
    unsigned master;
    unsigned heir;
    uint64_t handshake_ms;

    uint64_t budget_ms;  /* From the end of the election until the session attaches. */
    unsigned handshakes; /* Dials to replicas that are up, from the fault until then. */
};

static const struct fail_over fail_overs[] = {
    /* The heir wins. A caller that waits through the election asks one other replica too. */
    {false, true, DOWN, UP, 400, 0, 0},
    {false, true, SILENT, UP, 400, 0, 0},
    {true, true, DOWN, UP, 400, 0, 1},
    {true, true, SILENT, UP, 400, 0, 0},
    {false, false, DOWN, UP, 400, 150, 1},
    {false, false, SILENT, UP, 400, LEASE_MS / 5, 1},
    {true, false, DOWN, UP, 400, 150, 2},
    {true, false, SILENT, UP, 400, 400, 2},
    /* The heir goes with the master. */
    {false, true, DOWN, DOWN, 400, 150, 1},
    {false, true, SILENT, SILENT, 0, LEASE_MS / 2, 1},
    {true, true, DOWN, SILENT, 400, 250, 1},
    {true, true, SILENT, SILENT, 400, 500, 1},
    {true, false, SILENT, SILENT, 400, 500, 1},
    /* A crowd makes each handshake take longer than a client's first patience. */
    {false, true, DOWN, DOWN, 4000, 7000, 2},
    {false, false, DOWN, UP, 4000, 7000, 4},
    {true, false, DOWN, UP, 4000, 7000, 4},
};

static void fail(uint32_t replica, unsigned state)
{
    rig.replicas[replica].state = state;
    if (state == DOWN) rig_reset(replica);
}

static void check(size_t row, uint64_t seed)
{
    const struct fail_over *story = &fail_overs[row];
    rig_start_seeded(seed);
    /* The fault comes at another point between renewals for each seed. */
    rig_wait((story->standby ? 2500 : 500) + seed * 113);
    for (uint32_t i = 1; i <= REPLICAS; i++) rig.replicas[i].dials = 0;
    rig.handshake_ms = story->handshake_ms;
    rig.master = 0;
    fail(1, story->master);
    fail(2, story->heir);
    if (story->caller) submit(NULL, SET, (struct client_ticket){0});
    rig_wait(ELECTION_MS);

    rig.master = story->heir == UP ? 2 : 3;
    rig.epoch++;
    assert_within(story->budget_ms, count_asked(METHOD_ATTACH) > 0, "row %zu is too slow", row);
    unsigned handshakes = 0;
    for (uint32_t i = 1; i <= REPLICAS; i++)
        if (rig.replicas[i].state == UP) handshakes += rig.replicas[i].dials;
    cr_assert_leq(handshakes, story->handshakes, "row %zu took %u handshakes", row, handshakes);
    rig_stop();
}

Test(budgets, a_new_master_is_found_in_time_and_with_few_handshakes, .timeout = 120)
{
    for (size_t row = 0; row < COUNT_OF(fail_overs); row++)
        for (uint64_t seed = 1; seed <= SEEDS; seed++) check(row, seed);
}
