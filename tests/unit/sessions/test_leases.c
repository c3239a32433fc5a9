#include "sessions/leases.h"

#include <criterion/criterion.h>

TestSuite(leases, .timeout = 120);

Test(leases, a_lease_lasts_at_least_its_length_from_the_last_renewal)
{
    struct leases leases = {0};
    struct lease lease = {0};
    lease_start(&leases, &lease, 1000, 5000);
    cr_assert(lease_renew(&leases, &lease, 1000, 5600));

    cr_assert_null(leases_take_lapsed(&leases, 6600));
    cr_assert_eq(leases_take_lapsed(&leases, leases_next_ms(&leases)), &lease);
    cr_assert_eq(leases_next_ms(&leases), UINT64_MAX);
}

Test(leases, a_lapsed_lease_is_never_renewed)
{
    struct leases leases = {0};
    struct lease lease = {0};
    lease_start(&leases, &lease, 1000, 0);
    cr_assert_eq(leases_take_lapsed(&leases, 2000), &lease);

    cr_assert_not(lease_renew(&leases, &lease, 1000, 2000));
    cr_assert_null(leases_take_lapsed(&leases, 9000));
}

Test(leases, time_that_the_master_was_paused_does_not_count)
{
    struct leases leases = {0};
    struct lease lease = {0};
    lease_start(&leases, &lease, 1000, 0);
    leases_on_pause(&leases, 30000, 30400);

    cr_assert_null(leases_take_lapsed(&leases, 31000));
    cr_assert_eq(leases_take_lapsed(&leases, 31010), &lease);
}

Test(leases, a_pause_reported_late_shortens_no_lease)
{
    struct leases leases = {0};
    struct lease lease = {0};
    lease_start(&leases, &lease, 1000, 9000);
    leases_on_pause(&leases, 5000, 9000);
    cr_assert(lease_renew(&leases, &lease, 1000, 9000));

    cr_assert_null(leases_take_lapsed(&leases, 10000));
}
