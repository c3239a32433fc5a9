/* The memory budget. The simulator checks each weight and refusal against its model. */
#include "tests/unit/handles/fixture.h"

SUITE(budget);

#define KIB ((size_t)1024)

static uint8_t zeros[1024 * KIB];

static void set_budget(uint64_t bytes)
{
    struct voter_budget voters[] = {{1, 2 * bytes}, {2, bytes}};
    cr_assert(budget_set(cell->handles, (voter_budget_array){voters, COUNT_OF(voters)}));
}

static enum pawl_status write_zeros(uint64_t session, const char *path, size_t size)
{
    return ASK(session, METHOD_SET, .path = text_of(path), .flags = PAWL_CREATE,
               .contents = bytes_of(zeros, size));
}

Test(budget, a_principal_has_a_share_that_a_quota_of_bytes_raises)
{
    set_budget(1024 * KIB);
    cr_assert_eq(write_zeros(ALICE, "/a", 900 * KIB), PAWL_OVER_LIMIT);
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("alice"), .set_quota.quota.bytes = 4096 * KIB);
    cr_assert_eq(write_zeros(ALICE, "/a", 900 * KIB), PAWL_OK);
    cr_assert_eq(write_zeros(ALICE, "/b", 200 * KIB), PAWL_OVER_LIMIT);
    cr_assert_not_null(strstr(cell->refusal.message, "restart replica 2"));
}

Test(budget, a_cell_far_over_a_lowered_budget_still_shrinks_and_locks_after_a_restart)
{
    cr_assert_eq(write_zeros(ALICE, "/a", 1024 * KIB), PAWL_OK);
    fixture_save(cell);
    set_budget(256 * KIB);
    struct budget_report before = budget_report(cell->handles);
    fixture_restart(cell);
    cr_assert_eq(budget_report(cell->handles).limit_bytes, before.limit_bytes);
    cr_assert_eq(budget_report(cell->handles).used_bytes, before.used_bytes);

    cr_assert_eq(write_zeros(BOB, "/b", 1), PAWL_OVER_LIMIT);
    MUST(BOB, METHOD_OPEN, .handle = 1, .path = TEXT("/lock"), .flags = LOCKING,
         .lifetime = PAWL_EPHEMERAL);
    MUST(BOB, METHOD_ACQUIRE, .handle = 1);
    cr_assert_eq(write_zeros(ALICE, "/a", 512 * KIB), PAWL_OK);
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/a"));
    cr_assert_eq(write_zeros(BOB, "/b", 1), PAWL_OK);
}

Test(budget, acl_names_count_and_only_an_administrator_adds_them_to_a_full_cell)
{
    put(ALICE, "/a", "x");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/a"), .set_acl.names.change = TEXT("everyone"));
    uint64_t used = budget_report(cell->handles).used_bytes;
    set_budget(used);
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_SET_ACL, .path = TEXT("/a"),
           .set_acl.names.read = TEXT("new"));
    cr_assert_eq(budget_report(cell->handles).used_bytes, used);
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/a"), .set_acl.names.read = TEXT("new"));
    cr_assert_gt(budget_report(cell->handles).used_bytes, used);
}
