/* ACL lists and credentials. Alice's first session has the digest KEY, and Bob's has none. */
#include "tests/unit/handles/fixture.h"

#include <stdio.h>

/* clang-format off */
#define WORLD(rights) {rights, TEXT("world"), TEXT("anyone")}
#define DIGEST(rights, id) {rights, TEXT("digest"), TEXT(id)}
#define KEY(rights) DIGEST(rights, "alice:hash")
/* clang-format on */
#define SET_LIST(path, ...)                                                                        \
    DOING({PAWL_DO_SET_ACL_LIST, text_of(path), .acl_list = ENTRIES(__VA_ARGS__)})

static void identify(uint64_t session, const char *scheme, const char *id)
{
    MUST(session, METHOD_IDENTIFY,
         .identify.credentials = CREDENTIALS({text_of(scheme), text_of(id)}));
}

static void start(void)
{
    cell_start();
    identify(ALICE, "digest", "alice:hash");
}

TestSuite(lists, .init = start, .fini = cell_stop, .timeout = 120);

static void protect(const char *path, uint32_t rights_of_all)
{
    MUST(ADMIN, SET_LIST(path, KEY(PAWL_MAY_ALL), WORLD(rights_of_all)));
}

/* As "RIGHTS:SCHEME:ID " for each entry, or else the status. */
static const char *list_at(uint64_t session, const char *path, uint64_t revision)
{
    MUST(session, READING({PAWL_DO_GET_ACL_LIST, text_of(path)}), .at_revision = revision);
    const struct node_entry *node = cell->result.nodes.items;
    if (node->status != PAWL_OK) return status_name(node->status);
    cell->words.size = 0;
    for (size_t i = 0; i < node->acl_list.count; i++) {
        const struct acl_entry *entry = &node->acl_list.items[i];
        buffer_format(&cell->words, "%u:%.*s:%.*s ", entry->rights, TEXT_ARGUMENTS(entry->scheme),
                      TEXT_ARGUMENTS(entry->id));
    }
    return (const char *)cell->words.data;
}

static const char *list_of(uint64_t session, const char *path)
{
    return list_at(session, path, 0);
}

static bool may_get(uint64_t session, const char *path)
{
    return ASK(session, METHOD_GET, .path = text_of(path)) == PAWL_OK;
}

Test(lists, every_method_needs_its_own_right_and_no_other)
{
    struct text path = TEXT("/n"), child = TEXT("/n/child");
    uint64_t handle = open_node(BOB, "/n", LOCKING | PAWL_CACHE);
    uint64_t past = put(ALICE, "/n/child", "");
    uint64_t child_handle = open_node(BOB, "/n/child", LOCKING);
    put(ALICE, "/n/other", "");
    struct condition exists = {PAWL_IF_EXISTS, path};
    const struct {
        enum pawl_right right;
        struct request request;
    } cases[] = {
        {PAWL_MAY_READ, {METHOD_GET, .path = path}},
        {PAWL_MAY_READ, {METHOD_GET, .handle = handle, .flags = PAWL_CACHE}},
        {PAWL_MAY_READ, {METHOD_GET, .path = path, .at_revision = past}},
        {PAWL_MAY_READ, {METHOD_GET, .handle = handle, .at_revision = past}},
        {PAWL_MAY_READ, {METHOD_STAT, .handle = handle}},
        {PAWL_MAY_READ, {METHOD_LIST, .path = path}},
        {PAWL_MAY_READ, {METHOD_GET_ACL, .path = path}},
        {PAWL_MAY_READ, {METHOD_LEADER, .path = path}},
        {PAWL_MAY_READ, {METHOD_LOCKS, .path = path}},
        {PAWL_MAY_READ, {METHOD_WATCH, .path = path}},
        {PAWL_MAY_READ, {METHOD_OPEN, .handle = 10, .path = path}},
        {PAWL_MAY_READ, {METHOD_OPEN, .handle = 11, .path = path, .flags = PAWL_READ}},
        {PAWL_MAY_READ, {METHOD_TRANSACT, .transact.conditions = {&exists, 1}}},
        {PAWL_MAY_READ, {DOING({PAWL_DO_GET, path})}},
        {PAWL_MAY_READ, {DOING({PAWL_DO_CHECK, path})}},
        {PAWL_MAY_WRITE, {METHOD_OPEN, .handle = 12, .path = path, .flags = PAWL_WRITE}},
        {PAWL_MAY_WRITE, {METHOD_SET, .path = path}},
        {PAWL_MAY_WRITE, {METHOD_SET, .handle = handle}},
        {PAWL_MAY_WRITE, {DOING({PAWL_DO_SET, path, PAWL_CREATE})}},
        {PAWL_MAY_WRITE, {METHOD_ACQUIRE, .handle = handle}},
        {PAWL_MAY_WRITE, {METHOD_SET, .handle = handle, .flags = PAWL_PUBLISH}},
        {PAWL_MAY_CREATE, {METHOD_CREATE, .path = TEXT("/n/"), .flags = PAWL_SEQUENTIAL}},
        {PAWL_MAY_CREATE,
         {METHOD_SET, .path = TEXT("/n/a/b"), .flags = PAWL_CREATE | PAWL_PARENTS}},
        {PAWL_MAY_CREATE, {DOING({PAWL_DO_CREATE, TEXT("/n/c")})}},
        {PAWL_MAY_DELETE, {METHOD_DELETE, .handle = child_handle}},
        {PAWL_MAY_DELETE, {DOING({PAWL_DO_DELETE, TEXT("/n/other")})}},
        {PAWL_MAY_ADMINISTER, {SET_LIST("/n", WORLD(PAWL_MAY_ALL))}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        protect("/n", PAWL_MAY_ALL & ~(uint32_t)cases[i].right);
        fixture_restart(cell);
        cr_assert_eq(ask(cell, BOB, cases[i].request), PAWL_DENIED, "case %zu", i);
        protect("/n", cases[i].right);
        cr_assert_eq(ask(cell, BOB, cases[i].request), PAWL_OK, "case %zu", i);
    }
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_STAT, .path = child);
}

Test(lists, a_list_hides_a_node_from_every_kind_of_read_and_from_an_open)
{
    put(ALICE, "/n", "secret");
    protect("/n", PAWL_MAY_WRITE);
    struct text path = TEXT("/n");
    MUST(BOB, READING({PAWL_DO_GET, path}, {PAWL_DO_STAT, path}, {PAWL_DO_LIST_NAMES, path},
                      {PAWL_DO_COUNT, path}, {PAWL_DO_GET_ACL_LIST, path}));
    for (size_t i = 0; i < 5; i++) {
        const struct node_entry *node = &cell->result.nodes.items[i];
        cr_assert(node->status == PAWL_DENIED && node->stat.instance == 0 &&
                  node->contents.size == 0);
    }
    open_node(BOB, "/n", PAWL_WRITE);
    cr_assert_eq(cell->result.stat.instance, 0);
    MUST(BOB, METHOD_SET, .path = path, .flags = PAWL_WITH_STAT);
    cr_assert_eq(cell->result.stat.marks, PAWL_HAS_ACL_LIST);
}

Test(lists, only_the_nodes_own_list_counts_and_refusals_come_in_order)
{
    put(ALICE, "/d/open", "");
    protect("/d", 0);
    cr_assert(may_get(BOB, "/d/open"));
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_GET, .path = TEXT("/d/none"));
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_SET, .path = TEXT("/d/none"));
    MUST(BOB, METHOD_WATCH, .path = TEXT("/d/none"));
    EXPECT(PAWL_BAD_ACL_LIST, BOB, METHOD_CREATE, .path = TEXT("/d/no/c"),
           .create.acl_list = ENTRIES(DIGEST(1, "x")));
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_CREATE, .path = TEXT("/d/no/c"));
    EXPECT(PAWL_DENIED, BOB, METHOD_CREATE, .path = TEXT("/d/open"));
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_DELETE, .path = TEXT("/d/no/c"));
    EXPECT(PAWL_DENIED, BOB, METHOD_DELETE, .path = TEXT("/d/none"));
    EXPECT(PAWL_DENIED, BOB, METHOD_SET, .path = TEXT("/d"), .flags = PAWL_IF_GENERATION);
    struct operation set = {PAWL_DO_SET_ACL_LIST, TEXT("/d"), PAWL_IF_GENERATION | PAWL_WITH_STAT,
                            .acl_list = ENTRIES(KEY(PAWL_MAY_ALL))};
    EXPECT(PAWL_DENIED, BOB, DOING(set));
    EXPECT(PAWL_WRONG_REVISION, ALICE, DOING(set));
    set.generation = 1;
    MUST(ALICE, DOING(set));
    cr_assert_eq(cell->result.nodes.items[0].stat.acl_generation, 2);
}

Test(lists, the_names_and_the_list_must_both_allow)
{
    put(ALICE, "/d/n", "");
    protect("/d/n", PAWL_MAY_READ);
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/d/n"),
         .set_acl.names = {TEXT("admin"), TEXT("admin")});
    cr_assert_not(may_get(ALICE, "/d/n"));
    EXPECT(PAWL_DENIED, ALICE, SET_LIST("/d/n", KEY(PAWL_MAY_ALL)));
    for (uint64_t edit = ACL_EDIT_SET; edit <= ACL_EDIT_REVOKE; edit++) {
        MUST(ADMIN, METHOD_EDIT_ACLS, .path = TEXT("/d"),
             .edit_acls = {edit, {TEXT("bob"), TEXT("bob")}});
        cr_assert_str_eq(list_of(ADMIN, "/d/n"), "31:digest:alice:hash 1:world:anyone ");
        cr_assert_str_eq(list_of(ADMIN, "/d"), "31:world:anyone ");
        EXPECT(PAWL_DENIED, BOB, METHOD_SET, .path = TEXT("/d/n"));
    }
}

Test(lists, an_administrator_is_bound_for_good_once_it_identifies)
{
    put(ALICE, "/n", "");
    protect("/n", 0);
    handles_clear_credentials(cell->handles, ADMIN);
    cr_assert(may_get(ADMIN, "/n"));
    cr_assert_not(may_get(ALICE_AGAIN, "/n"));
    identify(ADMIN, "digest", "alice:hash");
    fixture_restart(cell);
    cr_assert(may_get(ADMIN, "/n"));
    handles_clear_credentials(cell->handles, ADMIN);
    fixture_restart(cell);
    cr_assert_not(may_get(ADMIN, "/n"));
    identify(ALICE, "digest", "alice:other");
    cr_assert_not(may_get(ALICE, "/n"));
}

Test(lists, addresses_and_subjects_count_only_while_the_principal_is_a_gateway)
{
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/n"),
         .create.acl_list =
             ENTRIES({1, TEXT("x509"), TEXT("CN=app")}, {1, TEXT("ip"), TEXT("10.1.128.0/17")},
                     {1, TEXT("ip"), TEXT("fd00::/8")}, {1, TEXT("ip"), TEXT("127.0.0.1")}));
    identify(BOB, "x509", "CN=app");
    cr_assert_not(cell->result.succeeded);
    cr_assert_not(may_get(BOB, "/n"));
    put(ADMIN, "/pawl/acl/role.gateway", "bob");
    fixture_restart(cell);
    cr_assert(may_get(BOB, "/n"));
    const char *inside[] = {"10.1.128.0", "::ffff:10.1.255.255", "fdff::1", "127.0.0.1"};
    const char *outside[] = {"10.1.127.255", "a01:8000::", "253.0.0.0", "127.0.0.2"};
    for (size_t i = 0; i < COUNT_OF(inside); i++) {
        identify(BOB, "ip", outside[i]);
        cr_assert_not(may_get(BOB, "/n"), "%s", outside[i]);
        identify(BOB, "ip", inside[i]);
        cr_assert(cell->result.succeeded && may_get(BOB, "/n"), "%s", inside[i]);
    }
    EXPECT(PAWL_INVALID, BOB, METHOD_IDENTIFY,
           .identify.credentials = CREDENTIALS({TEXT("ip"), TEXT("10.0.0.0/8")}));
    put(ADMIN, "/pawl/acl/role.gateway", "");
    cr_assert_not(may_get(BOB, "/n"));
    identify(BOB, "digest", "CN=app");
    cr_assert_not(may_get(BOB, "/n"));
}

Test(lists, a_malformed_list_is_refused_without_quoting_it)
{
    put(ALICE, "/n", "");
    const char *bad[][2] = {{"world", "all"},
                            {"sasl", "secret"},
                            {"digest", "secret"},
                            {"digest", "a:secret:c"},
                            {"digest", "secret:"},
                            {"digest", "\xff:secret"},
                            {"ip", "secret"},
                            {"ip", "10.0.0.0/33"},
                            {"ip", "10.0.0.0/"},
                            {"ip", "::/129"},
                            {"ip", ""},
                            {"x509", ""},
                            {"auth", ""},
                            {"", ""}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        EXPECT(PAWL_BAD_ACL_LIST, BOB,
               SET_LIST("/n", WORLD(1), {1, text_of(bad[i][0]), text_of(bad[i][1])}));
        cr_assert_null(strstr(cell->refusal.message, "secret"));
    }
    EXPECT(PAWL_BAD_ACL_LIST, BOB, SET_LIST("/n", WORLD(32)));
    EXPECT(PAWL_BAD_ACL_LIST, BOB, DOING({PAWL_DO_SET_ACL_LIST, TEXT("/n")}));
    EXPECT(PAWL_INVALID, ADMIN, SET_LIST("/pawl", WORLD(1)));
    EXPECT(PAWL_INVALID, ADMIN, METHOD_CREATE, .path = TEXT("/pawl/acl/team"),
           .create.acl_list = ENTRIES(WORLD(1)));
    fixture_check(cell);
}

Test(lists, auth_stands_for_the_credentials_and_hashes_are_shown_only_to_who_may_replace_them)
{
    put(ALICE, "/n", "");
    MUST(ALICE, METHOD_IDENTIFY,
         .identify.credentials =
             CREDENTIALS({TEXT("ip"), TEXT("::1")}, {TEXT("digest"), TEXT("alice:hash")},
                         {TEXT("x509"), TEXT("CN=a")}));
    MUST(ALICE, SET_LIST("/n", {16, TEXT("auth")}, KEY(16), WORLD(1), WORLD(1)));
    cr_assert_str_eq(list_of(ALICE, "/n"), "16:digest:alice:hash 1:world:anyone ");
    cr_assert_str_eq(list_of(BOB, "/n"), "16:digest:alice:x 1:world:anyone ");
    put(ADMIN, "/pawl/acl/role.gateway", "alice");
    MUST(ALICE, SET_LIST("/n", {16, TEXT("auth")}));
    cr_assert_str_eq(list_of(ALICE, "/n"), "16:digest:alice:hash 16:x509:CN=a ");
    cr_assert_str_eq(list_of(BOB, "/n"), "denied");
    MUST(ALICE, SET_LIST("/n", WORLD(PAWL_MAY_ALL), WORLD(PAWL_MAY_ALL)));
    cr_assert_eq(stat_at("/n", 0).marks, 0);
}

Test(lists, a_new_node_takes_its_parents_list_unless_it_is_given_one)
{
    put(ALICE, "/d", "");
    MUST(ALICE, SET_LIST("/d", KEY(PAWL_MAY_ALL)));
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/d/made/n"), .flags = PAWL_PARENTS,
         .create.acl_list = ENTRIES(WORLD(PAWL_MAY_ALL)));
    cr_assert_str_eq(list_of(ADMIN, "/d/made"), "31:digest:alice:hash ");
    cr_assert(may_get(BOB, "/d/made/n"));
}

Test(lists, a_list_is_never_dropped_with_a_locks_ephemeral_directory)
{
    MUST(BOB, METHOD_OPEN, .handle = 1, .path = TEXT("/e"), .flags = LOCKING | PAWL_DIRECTORY,
         .lifetime = PAWL_EPHEMERAL);
    EXPECT(PAWL_EXISTS, ALICE, METHOD_CREATE, .path = TEXT("/e"), .flags = PAWL_DIRECTORY,
           .create.acl_list = ENTRIES(KEY(1)));
    MUST(ALICE, SET_LIST("/e", KEY(1)));
    MUST(BOB, METHOD_CLOSE, .handle = 1);
    cr_assert_str_eq(list_of(ADMIN, "/e"), "1:digest:alice:hash ");
}

Test(lists, a_restricted_copy_is_no_more_open_than_its_source)
{
    put(ALICE, "/source", "");
    MUST(ALICE, SET_LIST("/source", KEY(3), WORLD(1)));
    MUST(BOB, DOING({PAWL_DO_RESTRICT, TEXT("/source")}, {PAWL_DO_CREATE, TEXT("/plain")},
                    {PAWL_DO_CREATE, TEXT("/both"),
                     .acl_list = ENTRIES(DIGEST(31, "bob:hash"), WORLD(2))},
                    {PAWL_DO_CREATE, TEXT("/neither"), .acl_list = ENTRIES(WORLD(4))}));
    fixture_restart(cell);
    cr_assert_str_eq(list_of(ADMIN, "/plain"), "3:digest:alice:hash 1:world:anyone ");
    cr_assert_str_eq(list_of(ADMIN, "/both"), "1:digest:bob:hash 2:digest:alice:hash ");
    cr_assert_str_eq(list_of(ADMIN, "/neither"), "0:world:anyone ");
}

Test(lists, a_listing_names_a_closed_child_and_shows_nothing_of_or_beneath_it)
{
    put(ALICE, "/d/closed", "secret");
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/d/closed", LOCKING));
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/d/closed/inside", LOCKING));
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/d/open", LOCKING));
    protect("/d/closed", 0);
    struct request list = {METHOD_LIST, .path = TEXT("/d"),
                           .flags = PAWL_RECURSIVE | PAWL_WITH_CONTENTS};
    cr_assert_str_eq(paths_listed(BOB, list), "/d/closed /d/open ");
    const struct node_entry *closed = cell->result.nodes.items;
    cr_assert_eq(closed->contents.size, 0);
    cr_assert_arr_eq(&closed->stat, &(struct pawl_stat){0}, sizeof closed->stat);
    list.after = TEXT("/d/closed/a");
    cr_assert_str_eq(paths_listed(BOB, list), "/d/open ");
    cr_assert_str_eq(paths_listed(ALICE, list), "/d/closed/inside /d/open ");
    cr_assert_str_eq(paths_listed(BOB, (struct request){METHOD_LOCKS, .path = TEXT("/d"),
                                                        .flags = PAWL_RECURSIVE}),
                     "holds:/d/open ");
}

Test(lists, opening_a_list_does_not_reveal_the_past)
{
    put(ALICE, "/d/n", "");
    protect("/d/n", 0);
    uint64_t secret = put(ALICE, "/d/n", "secret");
    put(ALICE, "/d/n", "");
    MUST(ALICE, SET_LIST("/d/n", WORLD(PAWL_MAY_ALL)));
    put(ALICE, "/d/n", "public");
    for (int restarts = 0; restarts < 2; restarts++, fixture_restart(cell)) {
        EXPECT(PAWL_DENIED, BOB, METHOD_GET, .path = TEXT("/d/n"), .at_revision = secret);
        MUST(ALICE, METHOD_GET, .path = TEXT("/d/n"), .at_revision = secret);
        MUST(BOB, METHOD_LIST, .path = TEXT("/d"), .flags = PAWL_WITH_CONTENTS,
             .at_revision = secret);
        cr_assert_eq(cell->result.nodes.items[0].contents.size, 0);
        cr_assert_str_eq(changes_seen(BOB, "/d/n", 0, secret - 1), "changed:/d/n=public ");
    }
}

Test(lists, a_watch_of_children_hears_of_names_by_the_parents_list)
{
    uint64_t start = put(ALICE, "/d", "");
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/d/closed"), .contents = BYTES("secret"),
         .create.acl_list = ENTRIES(KEY(PAWL_MAY_ALL)));
    put(ALICE, "/d/closed", "secret");
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/d/closed"));
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_CHILDREN, start),
                     "created:/d/closed= deleted:/d/closed= ");
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_RECURSIVE, start), "");

    start = handles_revision(cell->handles);
    protect("/d", 0);
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/d/open"),
         .create.acl_list = ENTRIES(WORLD(PAWL_MAY_ALL)));
    MUST(ALICE, METHOD_DELETE, .path = TEXT("/d/open"));
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_CHILDREN, start), "denied");
    MUST(BOB, METHOD_IDENTIFY);
    MUST(BOB, METHOD_WATCH, .path = TEXT("/d"));
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_CHILDREN, start), "");
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_RECURSIVE, start),
                     "created:/d/open= deleted:/d/open= ");
    protect("/d", PAWL_MAY_READ);
    fixture_restart(cell);
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_CHILDREN, start), "");
}

Test(lists, a_waiter_that_a_list_has_shut_out_is_passed_over)
{
    uint64_t holder = open_node(BOB, "/l", LOCKING);
    MUST(BOB, METHOD_ACQUIRE, .handle = holder);
    MUST(BOB_AGAIN, METHOD_ACQUIRE, .handle = open_node(BOB_AGAIN, "/l", LOCKING),
         .flags = PAWL_PUBLISH);
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/l", LOCKING));
    protect("/l", 0);
    fixture_restart(cell);
    MUST(BOB, METHOD_RELEASE, .handle = holder);
    cr_assert_str_eq(notices_sent(), "denied:5 granted:2 ");
}

static void count_path(void *context, struct text path)
{
    *(int *)context += text_equal(path, TEXT("/n"));
}

Test(lists, new_credentials_invalidate_what_the_session_has_cached)
{
    open_node(ALICE, "/n", LOCKING | PAWL_CACHE);
    int visits = 0;
    handles_visit_write_set(cell->handles, ALICE, &(struct request){METHOD_IDENTIFY}, count_path,
                            &visits);
    cr_assert_eq(visits, 1);
}

/* About 16 KiB. */
static acl_entry_array longest_list(void)
{
    static char ids[PAWL_MAX_ACL_ENTRIES][125];
    static struct acl_entry entries[PAWL_MAX_ACL_ENTRIES];
    entries[0] = (struct acl_entry)WORLD(PAWL_MAY_ALL);
    for (size_t i = 1; i < COUNT_OF(entries); i++) {
        (void)snprintf(ids[i], sizeof ids[i], "%0124zu", i);
        entries[i] = (struct acl_entry){1, TEXT("x509"), text_of(ids[i])};
    }
    return (acl_entry_array){entries, COUNT_OF(entries)};
}

Test(lists, lists_are_bounded_alone_and_for_each_change)
{
    acl_entry_array list = longest_list();
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/d"), .create.acl_list = list);
    static struct operation creates[1000];
    for (size_t i = 0; i < COUNT_OF(creates); i++)
        creates[i] = (struct operation){PAWL_DO_CREATE, TEXT("/d/"), PAWL_SEQUENTIAL};
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_TRANSACT, .transact.then = {creates, 1000});
    MUST(ALICE, METHOD_TRANSACT, .transact.then = {creates, 900});

    MUST(ALICE, METHOD_IDENTIFY,
         .identify.credentials =
             CREDENTIALS({TEXT("digest"), TEXT("a:1")}, {TEXT("digest"), TEXT("b:2")}));
    list.items[0].scheme = TEXT("auth");
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_CREATE, .path = TEXT("/e"), .create.acl_list = list);
    list.items[0].scheme =
        TEXT("a scheme so long that it takes the list past its limit, which is checked before its "
             "sense is, and so decides the status of the refusal");
    EXPECT(PAWL_OVER_LIMIT, ALICE, METHOD_CREATE, .path = TEXT("/e"), .create.acl_list = list);
    fixture_check(cell);
}

Test(lists, lists_and_credentials_weigh_in_the_budget_until_they_go)
{
    uint64_t empty = budget_report(cell->handles).used_bytes;
    identify(BOB, "digest", "bob:hash");
    MUST(BOB, METHOD_CREATE, .path = TEXT("/n"), .lifetime = PAWL_WITH_SESSION,
         .create.acl_list = ENTRIES(DIGEST(31, "bob:hash")));
    uint64_t stored = 8 + strlen("digest") + strlen("bob:hash");
    uint64_t credential = 48 + strlen("bob:hash"), node = 224 + strlen("/n");
    fixture_restart(cell);
    cr_assert_eq(budget_report(cell->handles).used_bytes - empty,
                 credential + node + stored + 160 + 96 + 2 * stored);
    expire(BOB);
    cr_assert_eq(budget_report(cell->handles).used_bytes, empty);
}

Test(lists, a_list_cannot_push_its_nodes_creator_past_its_share_and_a_full_share_still_identifies)
{
    static const uint8_t zeros[760 * 1024];
    struct voter_budget voter = {1, (uint64_t)1024 * 1024};
    cr_assert(budget_set(cell->handles, (voter_budget_array){&voter, 1}));
    MUST(BOB, METHOD_CREATE, .path = TEXT("/n"), .contents = bytes_of(zeros, sizeof zeros));
    struct operation set = {PAWL_DO_SET_ACL_LIST, TEXT("/n"), .acl_list = longest_list()};
    EXPECT(PAWL_OVER_LIMIT, BOB, DOING(set));
    EXPECT(PAWL_OVER_LIMIT, ALICE, DOING(set));
    MUST(ADMIN, DOING(set));
    identify(BOB, "digest", "bob:hash");
}

Test(lists, a_past_list_is_shown_as_far_as_both_it_and_the_present_one_allow)
{
    put(ALICE, "/n", "");
    protect("/n", PAWL_MAY_WRITE);
    uint64_t closed = cell->result.revision;
    protect("/n", PAWL_MAY_READ);
    uint64_t readable = cell->result.revision;
    protect("/n", PAWL_MAY_ALL);
    uint64_t open = cell->result.revision;
    cr_assert_str_eq(list_at(BOB, "/n", closed), status_name(PAWL_DENIED));
    cr_assert_not_null(strstr(list_at(BOB, "/n", readable), "alice:x "));
    cr_assert_not_null(strstr(list_at(BOB, "/n", open), "alice:hash "));
    protect("/n", PAWL_MAY_READ);
    cr_assert_not_null(strstr(list_at(BOB, "/n", open), "alice:x "));
    protect("/n", PAWL_MAY_WRITE);
    MUST(ADMIN, METHOD_DELETE, .path = TEXT("/n"));
    cr_assert_str_eq(list_at(BOB, "/n", open), status_name(PAWL_DENIED));
    cr_assert_not_null(strstr(list_at(ALICE, "/n", closed), "alice:hash "));
    EXPECT(PAWL_INVALID, ALICE, READING({PAWL_DO_GET, TEXT("/n")}), .at_revision = open);
}
