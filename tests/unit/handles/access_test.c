#include "tests/unit/handles/fixture.h"

#include <stdio.h>

SUITE(access);

static void keep_for_alice(const char *path)
{
    put(ADMIN, "/pawl/acl/team", "alice\n");
    MUST(ADMIN, METHOD_SET_ACL, .path = text_of(path),
         .set_acl.names = {TEXT("team"), TEXT("team")});
}

Test(access, only_administrators_run_the_cell)
{
    EXPECT(PAWL_DENIED, BOB, METHOD_CREATE, .path = TEXT("/pawl/x"));
    EXPECT(PAWL_DENIED, BOB, METHOD_SET, .path = TEXT("/pawl/acl/admin"), .contents = BYTES("bob"));
    EXPECT(PAWL_DENIED, BOB, METHOD_SET_ACL, .path = TEXT("/"), .set_acl.names.read = TEXT("x"));
    EXPECT(PAWL_DENIED, BOB, METHOD_SET_QUOTA, .principal = TEXT("bob"));
    EXPECT(PAWL_DENIED, BOB, METHOD_REVOKE, .principal = TEXT("alice"));
    EXPECT(PAWL_DENIED, BOB, METHOD_QUOTAS, .principal = TEXT("alice"));
    put(ADMIN, "/pawl/acl/admin", "bob");
    MUST(BOB, METHOD_DELETE, .path = TEXT("/pawl/acl/admin"));
    cr_assert_not(handles_is_administrator(cell->handles, TEXT("bob")));
    cr_assert(handles_is_administrator(cell->handles, TEXT("admin")));
}

Test(access, a_denied_node_leaks_through_no_read)
{
    uint64_t start = put(ALICE, "/d/open", "");
    uint64_t public = put(ALICE, "/d/secret/x", "1");
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/d/secret/x", LOCKING));
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/d/z", LOCKING));
    keep_for_alice("/d/secret");
    struct text secret = TEXT("/d/secret");
    enum method reads[] = {METHOD_GET,    METHOD_STAT,  METHOD_LIST, METHOD_GET_ACL,
                           METHOD_LEADER, METHOD_LOCKS, METHOD_WATCH};
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        EXPECT(PAWL_DENIED, BOB, reads[i], .path = secret);
        EXPECT(PAWL_DENIED, BOB, reads[i], .path = TEXT("/d/secret/absent"));
        MUST(ALICE, reads[i], .path = secret);
    }
    EXPECT(PAWL_DENIED, BOB, METHOD_GET, .path = secret, .at_revision = public);
    EXPECT(PAWL_DENIED, BOB, METHOD_OPEN, .handle = 9, .path = secret);
    EXPECT(PAWL_DENIED, BOB, METHOD_TRANSACT, .transact.then = OPERATIONS({PAWL_DO_GET, secret}));
    EXPECT(PAWL_DENIED, BOB, METHOD_TRANSACT,
           .transact.conditions = {&(struct condition){PAWL_IF_CONTENTS, secret}, 1});

    struct request list = {METHOD_LIST, .path = TEXT("/d"), .flags = PAWL_RECURSIVE,
                           .page_limit = 1};
    cr_assert_str_eq(paths_listed(BOB, list), "/d/open /d/z ");
    list.after = TEXT("/d/secret/a");
    cr_assert_str_eq(paths_listed(BOB, list), "/d/z ");
    struct request locks = {METHOD_LOCKS, .path = TEXT("/"), .flags = PAWL_RECURSIVE,
                            .page_limit = 1};
    cr_assert_str_eq(paths_listed(BOB, locks), "holds:/d/z ");
    cr_assert_str_eq(paths_listed(ALICE, locks), "holds:/d/secret/x holds:/d/z ");
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_RECURSIVE, start), "created:/d/z= ");
    cr_assert_str_eq(changes_seen(BOB, "/d/secret", 0, start), status_name(PAWL_DENIED));
}

Test(access, opening_a_node_up_does_not_reveal_its_past)
{
    put(ALICE, "/a", "");
    keep_for_alice("/a");
    uint64_t secret = put(ALICE, "/a", "password");
    put(ALICE, "/a", "scrubbed");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/a"), .set_acl.names.read = TEXT("everyone"));
    fixture_restart(cell);
    MUST(BOB, METHOD_GET, .path = TEXT("/a"));
    EXPECT(PAWL_DENIED, BOB, METHOD_GET, .path = TEXT("/a"), .at_revision = secret);
    cr_assert_str_eq(changes_seen(BOB, "/a", 0, secret - 1), "");
}

Test(access, a_change_reaches_open_handles_but_takes_no_grant)
{
    uint64_t handle = open_node(BOB, "/a", LOCKING);
    MUST(BOB, METHOD_ACQUIRE, .handle = handle);
    keep_for_alice("/a");
    EXPECT(PAWL_DENIED, BOB, METHOD_GET, .handle = handle);
    EXPECT(PAWL_DENIED, BOB, METHOD_SET, .handle = handle);
    EXPECT(PAWL_DENIED, BOB, METHOD_DELETE, .handle = handle);
    uint64_t rival = open_node(ALICE, "/a", LOCKING);
    EXPECT(PAWL_LOCK_HELD, ALICE, METHOD_ACQUIRE, .handle = rival, .flags = PAWL_TRY);
    MUST(BOB, METHOD_RELEASE, .handle = handle);
    EXPECT(PAWL_DENIED, BOB, METHOD_ACQUIRE, .handle = handle);
    MUST(BOB, METHOD_CLOSE, .handle = handle);
}

Test(access, a_waiter_that_may_no_longer_write_is_passed_over_and_told)
{
    uint64_t holder = open_node(ALICE, "/a", LOCKING);
    MUST(ALICE, METHOD_ACQUIRE, .handle = holder);
    MUST(BOB, METHOD_ACQUIRE, .handle = open_node(BOB, "/a", LOCKING), .flags = PAWL_PUBLISH,
         .contents = BYTES("bob's"));
    MUST(ALICE_AGAIN, METHOD_ACQUIRE, .handle = open_node(ALICE_AGAIN, "/a", LOCKING));
    keep_for_alice("/a");
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    cr_assert_str_eq(notices_sent(), "denied:4 granted:3 ");
    cr_assert_str_eq(contents_at("/a", 0), "");
    fixture_restart(cell);
    handles_report_session(cell->handles, BOB, 1);
    cr_assert_str_eq(notices_sent(), "denied:4 ");
}

Test(access, an_acl_file_may_be_saved_by_any_editor)
{
    put(ALICE, "/a", "");
    keep_for_alice("/a");
    put(ADMIN, "/pawl/acl/team",
        "\xEF\xBB\xBF"
        "bob \t# on call\r\n\r\n # alice\r\n  zoe");
    MUST(BOB, METHOD_GET, .path = TEXT("/a"));
    EXPECT(PAWL_DENIED, ALICE, METHOD_GET, .path = TEXT("/a"));

    struct text file = TEXT("/pawl/acl/team");
    EXPECT(PAWL_INVALID, ADMIN, METHOD_SET, .path = file, .contents = BYTES("a\r\n\r\nb, c\r\n"));
    cr_assert_not_null(strstr(cell->refusal.message, "line 3"));
    EXPECT(PAWL_INVALID, ADMIN, METHOD_SET, .path = file, .contents = BYTES("\xFF\xFEz\0\n\0"));
    cr_assert_not_null(strstr(cell->refusal.message, "UTF-16"));
    EXPECT(PAWL_INVALID, ADMIN, METHOD_CREATE, .path = TEXT("/pawl/acl/a/b"),
           .flags = PAWL_PARENTS);
    MUST(BOB, METHOD_GET, .path = TEXT("/a"));
    MUST(ADMIN, METHOD_DELETE, .path = file);
    EXPECT(PAWL_DENIED, BOB, METHOD_GET, .path = TEXT("/a"));
}

Test(access, a_page_ends_even_when_every_entry_is_hidden)
{
    put(ALICE, "/d/first", "");
    keep_for_alice("/d");
    struct request create = {METHOD_CREATE, .path = TEXT("/d/"), .flags = PAWL_SEQUENTIAL};
    for (int i = 0; i < 9000; i++) ask(cell, ALICE, create);
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d"), .set_acl.names.read = TEXT("everyone"));
    MUST(BOB, METHOD_LIST, .path = TEXT("/d"));
    cr_assert(cell->result.more && cell->result.nodes.count == 0);
    cr_assert_str_eq(paths_listed(BOB, (struct request){METHOD_LIST, .path = TEXT("/d")}),
                     "/d/first ");
}

Test(access, a_quota_refuses_growth_by_name_and_allows_shrinking)
{
    put(BOB, "/a", "0123456789");
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"),
         .set_quota.quota = {.nodes = 2, .handles = 1});
    EXPECT(PAWL_OVER_LIMIT, BOB, METHOD_CREATE, .path = TEXT("/b/c"), .flags = PAWL_PARENTS);
    cr_assert_not_null(strstr(cell->refusal.message, "--nodes"));
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_STAT, .path = TEXT("/b"));
    open_node(BOB, "/a", PAWL_READ);
    EXPECT(PAWL_OVER_LIMIT, BOB_AGAIN, METHOD_OPEN, .handle = 1, .path = TEXT("/a"));

    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"), .set_quota.quota.bytes = 1);
    fixture_restart(cell);
    cr_assert_eq(handles_quota(cell->handles, TEXT("bob")).nodes, 2);
    EXPECT(PAWL_OVER_LIMIT, BOB, METHOD_SET, .path = TEXT("/a"), .contents = BYTES("0123456789+"));
    put(BOB, "/a", "01234");
    cr_assert_eq(use_of(BOB).bytes, strlen("/a") + 5);
    put(ALICE, "/a", "a stranger's bytes are the stranger's");
    cr_assert_eq(use_of(BOB).bytes, strlen("/a"));
}

Test(access, a_deferred_grant_neither_escapes_a_quota_nor_waits_on_it)
{
    uint64_t holder = open_node(ALICE, "/a", LOCKING);
    MUST(ALICE, METHOD_ACQUIRE, .handle = holder);
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"), .set_quota.quota.bytes = 8);
    uint64_t waiter = open_node(BOB, "/a", LOCKING);
    EXPECT(PAWL_OVER_LIMIT, BOB, METHOD_ACQUIRE, .handle = waiter, .flags = PAWL_PUBLISH,
           .contents = BYTES("12345"));
    MUST(BOB, METHOD_ACQUIRE, .handle = waiter, .flags = PAWL_PUBLISH, .contents = BYTES("1234"));
    cr_assert_eq(use_of(BOB).bytes, 8);
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"), .set_quota.quota.bytes = 1);
    MUST(ALICE, METHOD_RELEASE, .handle = holder);
    cr_assert_str_eq(notices_sent(), "granted:4 ");
    cr_assert_eq(use_of(BOB).bytes, 8);
}

static enum pawl_status claim_item(unsigned number, const char *name)
{
    char item[32], claim[64];
    (void)snprintf(item, sizeof item, "/item-%u", number);
    (void)snprintf(claim, sizeof claim, "%s/%s", item, name);
    MUST(ALICE, METHOD_CREATE, .path = text_of(item), .flags = PAWL_DIRECTORY);
    struct operation steps[] = {
        {.type = PAWL_DO_CREATE, .path = text_of(claim), .lifetime = PAWL_WITH_SESSION},
        {.type = PAWL_DO_GET, .path = text_of(item)},
    };
    return ASK(BOB, METHOD_TRANSACT, .transact.then = {steps, COUNT_OF(steps)});
}

Test(access, only_a_queues_claims_pass_a_quota_and_only_by_their_margin)
{
    MUST(ADMIN, METHOD_SET_QUOTA, .principal = TEXT("bob"), .set_quota.quota.nodes = 1);
    put(BOB, "/a", "");
    cr_assert_eq(claim_item(0, "other"), PAWL_OVER_LIMIT);
    for (unsigned i = 1; i <= 64; i++) cr_assert_eq(claim_item(i, "claim"), PAWL_OK);
    cr_assert_eq(claim_item(65, "claim"), PAWL_OVER_LIMIT);
}

Test(access, a_revocation_covers_only_earlier_certificates_and_never_recedes)
{
    MUST(ADMIN, METHOD_REVOKE, .principal = TEXT("bob"), .revoke.issued_before_us = 100);
    MUST(ADMIN, METHOD_REVOKE, .principal = TEXT("bob"), .revoke.issued_before_us = 50);
    EXPECT(PAWL_INVALID, ADMIN, METHOD_REVOKE, .principal = TEXT("admin"),
           .revoke.issued_before_us = UINT64_MAX);
    fixture_restart(cell);
    cr_assert(handles_is_revoked(cell->handles, TEXT("bob"), 99));
    cr_assert_not(handles_is_revoked(cell->handles, TEXT("bob"), 100));
    cr_assert_not(handles_is_revoked(cell->handles, TEXT("alice"), 99));
}
