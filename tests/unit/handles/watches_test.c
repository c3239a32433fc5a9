/* What a watch costs, and how far back it can start. */
#include "handles/parts.h"
#include "tests/unit/handles/fixture.h"

#include <stdio.h>

SUITE(watches);

static const uint32_t scopes[] = {0, PAWL_CHILDREN, PAWL_RECURSIVE};

static void write_elsewhere(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "/busy/%u", i % 100);
        put(ADMIN, path, "x");
    }
}

/* Returns the work of bringing a watch up to date, and counts its changes. */
static size_t follow(const char *path, uint32_t flags, uint64_t after, size_t *changes)
{
    struct watch_filter filter = {principal_of(ADMIN), text_of(path), flags};
    size_t work = 0;
    *changes = 0;
    for (struct notice notice; after < handles_revision(cell->handles); after = notice.revision) {
        work += handles_changes_after(cell->handles, &filter, after, 4096, &notice);
        cr_assert(notice.status == PAWL_OK && notice.revision > after);
        *changes += notice.changes.count;
    }
    return work;
}

static enum pawl_status start(const char *path, uint32_t flags, uint64_t after)
{
    return ASK(ADMIN, METHOD_WATCH, .path = text_of(path), .flags = flags,
               .watch.from_revision = after + 1);
}

Test(watches, a_watch_from_the_past_costs_what_changed_under_its_path)
{
    unsigned segment = (unsigned)cell->handles->index.segment_edits;
    put(ADMIN, "/quiet/a", "0");
    uint64_t after = put(ADMIN, "/quiet/b/c", "0");
    for (int i = 0; i < 3; i++) {
        write_elsewhere(segment);
        put(ADMIN, "/quiet/a", "1");
        put(ADMIN, "/quiet/b/c", "1");
    }
    size_t changes = 0;
    follow("/", PAWL_RECURSIVE, after, &changes);
    cr_assert_geq(changes, 3 * (segment + 2));

    static const struct {
        const char *path;
        uint32_t flags;
        size_t changes;
    } forms[] = {{"/quiet/a", 0, 3},
                 {"/quiet", PAWL_CHILDREN, 3},
                 {"/quiet", PAWL_RECURSIVE, 6},
                 {"/busy", PAWL_RECURSIVE | PAWL_LEADERS, 0}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        follow(forms[i].path, forms[i].flags, after, &changes);
        cr_assert_eq(changes, forms[i].changes);
    }
    /* Any one path may share a bucket with a busy one, so the bound is on the mean. */
    size_t work = 0;
    for (unsigned i = 0; i < 30000; i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "/quiet/%u", i);
        work += follow(path, scopes[i % 3] | (i % 2 != 0 ? PAWL_LEADERS : 0), after, &changes);
    }
    cr_assert_lt(work / 30000, 100);
}

static void count_visit(void *visits, struct text path)
{
    (void)path;
    ++*(size_t *)visits;
}

static void ignore_visit(void *visits, struct text path)
{
    (void)visits;
    (void)path;
}

Test(watches, files_that_come_and_go_wake_no_watch_of_the_leaders_above_them)
{
    uint64_t after = put(ADMIN, "/busy/0", "0");
    write_elsewhere(10);
    MUST(ADMIN, METHOD_DELETE, .path = TEXT("/busy/0"));
    for (int leaders = 0; leaders <= 1; leaders++) {
        size_t visits = 0;
        handles_visit_changed(cell->handles, after, leaders, count_visit, ignore_visit, &visits);
        cr_assert_eq(visits, leaders ? 0 : 11);
    }
}

static enum pawl_status cache_status(uint64_t session, uint64_t after)
{
    struct watch_filter filter = {principal_of(session), TEXT("/app"), PAWL_RECURSIVE | PAWL_CACHE,
                                  session};
    struct notice notice;
    handles_changes_after(cell->handles, &filter, after, 4096, &notice);
    return notice.status;
}

Test(watches, a_watch_for_a_cache_ends_only_if_its_own_readers_access_has_changed)
{
    put(ADMIN, "/other", "");
    put(ADMIN, "/pawl/acl/team", "alice");
    uint64_t after = put(ADMIN, "/app/a/b", "");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/other"), .set_acl.names.read = TEXT("admin"));
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/app/a/b"), .set_acl.names.write = TEXT("admin"));
    cr_assert_eq(cache_status(BOB, after), PAWL_OK);
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/app/a/b"), .set_acl.names.read = TEXT("team"));
    uint64_t closed = cell->result.revision;
    fixture_restart(cell);
    cr_assert_eq(cache_status(BOB, after), PAWL_WRONG_REVISION);
    cr_assert_eq(cache_status(BOB, closed), PAWL_OK);
    cr_assert_str_eq(changes_seen(ALICE, "/app", PAWL_RECURSIVE, after), "");
    put(ADMIN, "/pawl/acl/team", "alice\nbob");
    cr_assert_eq(cache_status(BOB, closed), PAWL_WRONG_REVISION);
    cr_assert_eq(cache_status(ALICE, after), PAWL_OK);
    cr_assert_eq(cache_status(ADMIN, after), PAWL_OK);
    cr_assert_eq(start("/app", PAWL_CACHE, closed), PAWL_INVALID);
    cr_assert_eq(start("/app", PAWL_CACHE | PAWL_RECURSIVE | PAWL_LEADERS, closed), PAWL_INVALID);
}

Test(watches, a_subtree_is_followed_at_any_depth)
{
    char path[256] = "";
    for (size_t depth = 0; depth < 40; depth++) memcpy(path + 2 * depth, "/d", 2);
    put(ADMIN, path, "0");
    uint64_t revision = put(ADMIN, path, "1");
    for (size_t depth = 40, changes = 0; depth > 0; depth--) {
        path[2 * depth] = '\0';
        follow(path, PAWL_RECURSIVE, revision - 1, &changes);
        cr_assert_eq(changes, 1, "at depth %zu", depth);
    }
}

Test(watches, the_index_stays_within_the_limit_of_the_history)
{
    for (size_t limit = 16 << 10; limit <= 1 << 20; limit *= 4) {
        fixture_stop(cell);
        cell = fixture_start(limit);
        /* The most entries for the least weight: edits with no contents, at the deepest level. */
        const char *path = "/1/2/3/4/5/6/7/8/9/a/b/c";
        size_t most = 0, changes = 0;
        for (size_t i = 0; i < limit / 50; i++) {
            follow(path, PAWL_RECURSIVE, put(ADMIN, path, "") - 1, &changes);
            size_t bytes = edit_index_bytes(&cell->handles->index);
            if (bytes > most) most = bytes;
        }
        cr_assert(most > limit / 4 && most < limit, "%zu bytes of %zu", most, limit);
    }
}

Test(watches, a_watch_outlives_the_history_only_if_it_has_missed_nothing)
{
    fixture_stop(cell);
    cell = fixture_start(20000);
    put(ADMIN, "/quiet/file", "0");
    put(ADMIN, "/parent/child", "0");
    put(ADMIN, "/top/middle/leaf", "0");
    uint64_t after = put(ADMIN, "/visited/file", "0");
    put(ADMIN, "/parent/child", "1");
    put(ADMIN, "/top/middle/leaf", "1");
    put(ADMIN, "/visited/briefly", "1");
    MUST(ADMIN, METHOD_DELETE, .path = TEXT("/visited/briefly"));
    write_elsewhere(1000);
    put(ADMIN, "/quiet/file", "1");
    EXPECT(PAWL_HISTORY_GONE, ADMIN, METHOD_GET, .path = TEXT("/quiet/file"), .at_revision = after);

    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        cr_assert_eq(start("/absent/too", scopes[i], after), PAWL_OK);
        cr_assert_str_eq(changes_seen(ADMIN, "/quiet/file", scopes[i] | PAWL_WITH_CONTENTS, after),
                         "changed:/quiet/file=1 ");
        cr_assert_eq(start("/parent/child", scopes[i], after), PAWL_HISTORY_GONE);
        cr_assert_eq(start("/visited/briefly", scopes[i], after), PAWL_HISTORY_GONE);
        cr_assert_eq(start("/parent", scopes[i], after), i < 1 ? PAWL_OK : PAWL_HISTORY_GONE);
        cr_assert_eq(start("/top", scopes[i], after), i < 2 ? PAWL_OK : PAWL_HISTORY_GONE);
    }
    /* A replica that has started since does not know what had left the history. */
    fixture_restart(cell);
    write_elsewhere(1000);
    cr_assert_eq(start("/parent/child", 0, after), PAWL_HISTORY_GONE);
}

static uint32_t place_of_only_change(const char *path, uint32_t flags, uint64_t after)
{
    struct watch_filter filter = {principal_of(BOB), text_of(path), flags, BOB};
    struct notice notice = {0};
    handles_changes_after(cell->handles, &filter, after, SIZE_MAX, &notice);
    cr_assert_eq(notice.changes.count, 1);
    return notice.changes.items[0].place;
}

Test(watches, places_order_a_revisions_changes_across_watches_and_replicas)
{
    put(ALICE, "/b", "");
    uint64_t before = put(ALICE, "/c", "");
    MUST(ALICE, DOING({PAWL_DO_DELETE, TEXT("/c")}, {PAWL_DO_CREATE, TEXT("/a")},
                      {PAWL_DO_SET, TEXT("/b")}));
    uint32_t last = place_of_only_change("/b", PAWL_IN_ORDER, before);
    cr_assert_lt(place_of_only_change("/c", PAWL_IN_ORDER, before),
                 place_of_only_change("/a", PAWL_IN_ORDER, before));
    cr_assert_lt(place_of_only_change("/a", PAWL_IN_ORDER, before), last);
    cr_assert_eq(place_of_only_change("/b", 0, before), 0);
    cell->history_bytes = 1200;
    fixture_restart(cell);
    EXPECT(PAWL_HISTORY_GONE, BOB, METHOD_STAT, .path = TEXT("/"), .at_revision = 1);
    cr_assert_eq(place_of_only_change("/b", PAWL_IN_ORDER, before), last);
}

Test(watches, a_watch_of_leaders_ends_if_a_vacancy_has_left_the_history)
{
    fixture_stop(cell);
    cell = fixture_start(20000);
    uint64_t handle = open_node(ADMIN, "/leader", LOCKING);
    MUST(ADMIN, METHOD_ACQUIRE, .handle = handle, .flags = PAWL_PUBLISH, .contents = BYTES("me"));
    uint64_t elected = cell->result.revision;
    MUST(ADMIN, METHOD_RELEASE, .handle = handle);
    uint64_t vacated = cell->result.revision;
    write_elsewhere(1000);
    cr_assert_eq(start("/leader", PAWL_LEADERS, elected), PAWL_HISTORY_GONE);
    cr_assert_eq(start("/leader", PAWL_LEADERS, vacated), PAWL_OK);
}
