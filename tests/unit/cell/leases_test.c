#include "cell/core/master/leases.h"

#include <criterion/criterion.h>

TestSuite(leases, .timeout = 120);

/* Each test runs in a process of its own. */
static struct timers timers;
static struct leases leases = {&timers};
static struct session session = {.lease_ms = 1000};
static struct lease lease;

static struct lease *lapsed_at(uint64_t now_ms)
{
    return leases_take_lapsed(&leases, 0, now_ms);
}

Test(leases, a_lease_lasts_at_least_its_length_from_the_last_renewal)
{
    lease_init(&leases, &lease, &session, 5000);
    cr_assert_eq(lease_extend(&leases, &lease, 5600), 1000);

    cr_assert_null(lapsed_at(6600));
    cr_assert_eq(lapsed_at(timers_next_ms(&timers)), &lease);
    cr_assert_eq(timers_next_ms(&timers), UINT64_MAX);
}

Test(leases, a_lapsed_lease_is_never_renewed)
{
    lease_init(&leases, &lease, &session, 0);
    cr_assert_eq(lapsed_at(2000), &lease);

    cr_assert_eq(lease_extend(&leases, &lease, 2000), 0);
    cr_assert_null(lapsed_at(9000));
}

Test(leases, time_that_the_master_was_stalled_does_not_count)
{
    lease_init(&leases, &lease, &session, 0);
    leases_on_stall(&leases, 30000, 30400);

    cr_assert_null(lapsed_at(31000));
    cr_assert_eq(lapsed_at(31010), &lease);
}

Test(leases, a_stall_reported_late_shortens_no_lease)
{
    lease_init(&leases, &lease, &session, 9000);
    leases_on_stall(&leases, 5000, 9000);
    cr_assert_eq(lease_extend(&leases, &lease, 9000), 1000);

    cr_assert_null(lapsed_at(10000));
}

Test(leases, a_paused_client_has_a_full_lease_from_when_it_was_paused)
{
    struct lease_excuses paused = {.paused_ms = 700};
    lease_init(&leases, &lease, &session, 0);
    cr_assert_eq(lapsed_at(1010), &lease);
    cr_assert(lease_reprieve(&leases, &lease, paused, 1010));

    cr_assert_null(lapsed_at(1700));
    cr_assert_eq(lapsed_at(1710), &lease);
    cr_assert_not(lease_reprieve(&leases, &lease, paused, 1710));
}

Test(leases, a_session_that_awaits_its_renewal_is_spared_unless_it_is_evicted)
{
    struct lease_excuses waiting = {.awaits_renewal = true};
    lease_init(&leases, &lease, &session, 0);
    cr_assert_eq(lapsed_at(1010), &lease);
    cr_assert(lease_reprieve(&leases, &lease, waiting, 1010));

    session.state = SESSION_EVICTED;
    cr_assert_eq(lapsed_at(2020), &lease);
    cr_assert_not(lease_reprieve(&leases, &lease, waiting, 2020));
}

Test(leases, a_stall_lengthens_no_other_kind_of_timer)
{
    struct master_timer delay = {0};
    timers_start(&timers, TIMER_LOCK_DELAY, &delay, 500, 0);
    leases_on_stall(&leases, 30000, 30400);

    cr_assert_eq(timers_next_ms(&timers), 500);
    cr_assert_eq(timers_take_due(&timers, TIMER_LOCK_DELAY, 30400), &delay);
}
