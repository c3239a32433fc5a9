/* Watches that are ordered with a session's answers. */
#include "tests/unit/client/rig.h"

TestSuite(in_order, .init = rig_start, .fini = rig_stop, .timeout = 120);

static struct client_watch *start_watch(uint64_t from)
{
    struct request request = {METHOD_WATCH, .path = TEXT("/a"), PAWL_IN_ORDER,
                              .watch.from_revision = from};
    return client_watch_open_in_order(rig.session, &request, &rig, (struct client_ticket){0},
                                      rig.now_ms);
}

/* Returns its number. */
static uint64_t accept_watch(uint64_t from, uint64_t revision)
{
    struct asked *asked = take(METHOD_WATCH);
    cr_assert_eq(asked->request.watch.from_revision, from);
    answer(asked, (struct result){.revision = revision});
    return asked->request.watch.id;
}

static void say_watched(uint64_t revision)
{
    notify((struct notice){.type = NOTICE_WATCHED, .revision = revision});
}

static uint64_t watched(void)
{
    return client_session_watched_revision(rig.session);
}

Test(in_order, the_watched_revision_counts_only_open_watches)
{
    struct client_watch *watch = start_watch(0);
    cr_assert_eq(watched(), UINT64_MAX);
    accept_watch(0, 10);
    cr_assert_eq(watched(), 10);
    say_watched(15);
    say_watched(15);
    cr_assert(watched() == 15 && rig.watched == 1);
    client_watch_close(watch);
    cr_assert(watched() == UINT64_MAX && rig.watch_end == PAWL_OK);
}

Test(in_order, changes_pass_at_once_and_then_the_end)
{
    start_watch(0);
    uint64_t id = accept_watch(0, 10);
    struct change_entry change = {11, PAWL_CHANGED, TEXT("/a")};
    notify((struct notice){NOTICE_CHANGES, .watch = id, .revision = 11, .changes = {&change, 1}});
    cr_assert_eq(rig.changes, 1);
    notify((struct notice){NOTICE_CHANGES, .watch = id, .status = PAWL_HISTORY_GONE});
    cr_assert(rig.watch_end == PAWL_HISTORY_GONE && watched() == UINT64_MAX);
}

Test(in_order, a_notice_moves_only_the_watches_that_were_open)
{
    start_watch(0);
    accept_watch(0, 10);
    start_watch(5);
    say_watched(20);
    accept_watch(5, 20);
    cr_assert_eq(watched(), 4);

    rig_fail_over();
    accept_watch(5, 30);
    accept_watch(21, 30);
}

Test(in_order, a_notice_is_ignored_until_all_that_was_sent_again_is_answered)
{
    start_watch(0);
    accept_watch(0, 10);
    start_watch(0);
    accept_watch(0, 10);
    static struct told told;
    submit(NULL, SET, ticket(&told));
    take(METHOD_SET);
    rig_fail_over();

    accept_watch(11, 30);
    say_watched(30);
    accept_watch(11, 30);
    say_watched(30);
    cr_assert_eq(watched(), 10);
    answer(take(METHOD_SET), (struct result){.revision = 12});
    submit(NULL, SET, (struct client_ticket){0});
    say_watched(30);
    cr_assert_eq(watched(), 30);
}
