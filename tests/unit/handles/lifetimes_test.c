/* What is stored on a path that a lock made. */
#include "tests/unit/handles/fixture.h"

SUITE(lifetimes);

#define LOCK_PATH TEXT("/jobs/nightly")

static uint64_t open_ephemeral(struct text path, uint32_t kind)
{
    MUST(ALICE, METHOD_OPEN, .handle = ++cell->last_handle, .path = path,
         .flags = LOCKING | PAWL_PARENTS | kind, .lifetime = PAWL_EPHEMERAL);
    return cell->last_handle;
}

static uint32_t lifetime_at(struct text path, uint64_t revision)
{
    MUST(ADMIN, METHOD_STAT, .path = path, .at_revision = revision);
    return cell->result.stat.lifetime;
}

static struct request storing_request(size_t index, uint64_t handle)
{
    static struct operation set = {PAWL_DO_SET, {"/jobs/nightly", 13}};
    static struct operation make = {PAWL_DO_CREATE, {"/jobs/nightly", 13}, PAWL_DIRECTORY};
    struct request requests[] = {
        {METHOD_SET, .path = LOCK_PATH, .contents = BYTES("v")},
        {METHOD_SET, .handle = handle},
        {METHOD_SET_ACL, .path = LOCK_PATH, .set_acl.names.read = TEXT("alice")},
        {METHOD_CREATE, .path = LOCK_PATH, .flags = PAWL_DIRECTORY},
        {METHOD_OPEN, .handle = handle + 1, .path = LOCK_PATH, .flags = LOCKING},
        {METHOD_CREATE, .path = TEXT("/jobs/nightly/child")},
        {METHOD_CREATE, .path = TEXT("/jobs/nightly/d/child"), .flags = PAWL_PARENTS,
         .lifetime = PAWL_WITH_SESSION},
        {METHOD_TRANSACT, .transact.then = {&set, 1}},
        {METHOD_TRANSACT, .transact.then = {&make, 1}},
        {METHOD_COUNT},
    };
    return requests[index];
}

Test(lifetimes, whatever_is_stored_makes_the_path_permanent_and_the_past_stays_exact)
{
    for (size_t i = 0; storing_request(i, 0).method != METHOD_COUNT; i++) {
        cell_stop();
        cell_start();
        struct request request = storing_request(i, open_ephemeral(LOCK_PATH, PAWL_DIRECTORY));
        uint64_t before = handles_revision(cell->handles);
        uint64_t session = request.method == METHOD_SET_ACL ? ADMIN : ALICE;
        cr_assert_eq(ask(cell, session, request), PAWL_OK, "%zu: %s", i, cell->refusal.message);
        expire(ALICE);
        for (int restarts = 0; restarts < 2; restarts++, fixture_restart(cell)) {
            cr_assert_eq(lifetime_at(LOCK_PATH, 0), PAWL_PERMANENT, "request %zu", i);
            cr_assert_eq(lifetime_at(TEXT("/jobs"), 0), PAWL_PERMANENT, "request %zu", i);
            cr_assert_eq(lifetime_at(TEXT("/jobs"), before), PAWL_EPHEMERAL, "request %zu", i);
        }
    }
}

Test(lifetimes, a_lock_that_stores_nothing_lasting_leaves_nothing)
{
    uint64_t lock = open_ephemeral(LOCK_PATH, PAWL_DIRECTORY);
    MUST(ALICE, METHOD_ACQUIRE, .handle = lock, .flags = PAWL_PUBLISH, .contents = BYTES("me"));
    MUST(ALICE, METHOD_SET, .handle = lock, .flags = PAWL_PUBLISH, .contents = BYTES("ready"));
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/jobs/nightly/own"), .lifetime = PAWL_WITH_SESSION);
    MUST(ALICE, METHOD_SET, .handle = open_ephemeral(TEXT("/jobs/file"), 0));
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/jobs/file"), .set_acl.names.read = TEXT("alice"));
    EXPECT(PAWL_NOT_FOUND, ALICE, METHOD_TRANSACT,
           .transact.then =
               OPERATIONS({PAWL_DO_SET, LOCK_PATH}, {PAWL_DO_DELETE, TEXT("/absent")}));
    EXPECT(PAWL_EXISTS, ALICE, METHOD_CREATE, .path = LOCK_PATH);
    expire(ALICE);
    EXPECT(PAWL_NOT_FOUND, ADMIN, METHOD_STAT, .path = TEXT("/jobs"));
}

Test(lifetimes, only_the_first_mkdir_takes_the_directory_over)
{
    open_ephemeral(LOCK_PATH, PAWL_DIRECTORY);
    MUST(BOB, METHOD_CREATE, .path = LOCK_PATH, .flags = PAWL_DIRECTORY, .contents = BYTES("v"));
    EXPECT(PAWL_EXISTS, BOB, METHOD_CREATE, .path = LOCK_PATH, .flags = PAWL_DIRECTORY);
    cr_assert_str_eq(contents_at("/jobs/nightly", 0), "v");
}

Test(lifetimes, version_1_keeps_its_rules_and_its_directories_follow_the_new_ones_later)
{
    handles_set_cell_version(cell->handles, CELL_VERSION_1);
    open_ephemeral(LOCK_PATH, PAWL_DIRECTORY);
    MUST(ALICE, METHOD_SET, .path = LOCK_PATH);
    MUST(ALICE, METHOD_CREATE, .path = TEXT("/jobs/lasting"), .flags = PAWL_DIRECTORY);
    EXPECT(PAWL_EXISTS, ALICE, METHOD_CREATE, .path = LOCK_PATH, .flags = PAWL_DIRECTORY);
    cr_assert_eq(lifetime_at(LOCK_PATH, 0), PAWL_EPHEMERAL);
    cr_assert_eq(lifetime_at(TEXT("/jobs"), 0), PAWL_EPHEMERAL);

    handles_set_cell_version(cell->handles, CELL_VERSION_2);
    MUST(ALICE, METHOD_SET, .path = TEXT("/jobs/lasting"));
    cr_assert_eq(lifetime_at(TEXT("/jobs"), 0), PAWL_PERMANENT);
}

static void note_parent(void *found, struct text path)
{
    *(bool *)found |= text_equal(path, TEXT("/jobs"));
}

Test(lifetimes, a_write_set_has_the_directories_that_a_lock_may_make_before_it_applies)
{
    const struct request writes[] = {{METHOD_SET, .path = LOCK_PATH},
                                     {METHOD_SET_ACL, .path = LOCK_PATH}};
    for (size_t i = 0; i < sizeof writes / sizeof *writes; i++) {
        bool found = false;
        handles_visit_write_set(cell->handles, ALICE, &writes[i], note_parent, &found);
        cr_assert(found);
    }
}
