/* The invariants stop a replica whose state is broken. The other tests show that they hold. */
#include "paxos/applier.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#define BALLOT ((uint64_t)1 << 32 | 1)

static struct paxos_env env;
static struct paxos_disk disk = {&env};
static struct acceptor acceptor = {&disk, .formed = true, .log.first = 1};
static struct applier applier = {&acceptor};

static void check(void)
{
    applier_check(&applier);
    acceptor_check(&acceptor);
}

/* Slot 1 is applied, slot 2 is chosen, and slots 3 and 4 hold votes. */
static void set_up(void)
{
    cr_assert_eq(prctl(PR_SET_DUMPABLE, 0), 0); /* Leave no core file. */
    cr_assert_not_null(freopen("/dev/null", "w", stderr));
    members_insert(&acceptor.chosen.members, 1, TEXT("a:1"))->voter = true;
    acceptor_promise(&acceptor, BALLOT);
    for (int i = 0; i < 4; i++) acceptor_vote(&acceptor, (struct paxos_entry){0});
    for (int i = 0; i < 2; i++) acceptor_choose_next(&acceptor);
    cr_assert(applier_next(&applier, &(struct paxos_chosen){0}));
}

TestSuite(check, .init = set_up, .timeout = 120);

Test(check, a_sound_state_passes_as_the_log_is_trimmed_and_the_promise_rises)
{
    check();
    applier_on_stored(&applier, 1);
    acceptor_drop_through(&acceptor, 1);
    check();
    acceptor_promise(&acceptor, BALLOT + 1);
    check();
    cr_assert_eq(acceptor.match, 2);
    acceptor_free(&acceptor);
    disk_free_garbage(&disk);
}

Test(check, trimming_beyond_the_stored_state_aborts, .signal = SIGABRT)
{
    acceptor_drop_through(&acceptor, 1);
    check();
}

Test(check, applying_beyond_the_chosen_slot_aborts, .signal = SIGABRT)
{
    applier.applied.slot = 3;
    check();
}

Test(check, counting_an_older_vote_in_a_new_ballot_aborts, .signal = SIGABRT)
{
    acceptor_promise(&acceptor, BALLOT + 1);
    acceptor.match = 4;
    check();
}

Test(check, choosing_a_vote_from_an_older_ballot_aborts, .signal = SIGABRT)
{
    acceptor_promise(&acceptor, BALLOT + 1);
    acceptor_choose_next(&acceptor);
}

Test(check, a_promise_that_will_never_be_written_aborts, .signal = SIGABRT)
{
    disk.urgent = false;
    check();
}
