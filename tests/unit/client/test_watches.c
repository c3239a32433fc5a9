#include "tests/unit/client/rig.h"

TestSuite(watches, .init = rig_start, .fini = rig_stop, .timeout = 120);

static struct client_watch *watch;
static struct told told;

/* Returns its number. */
static uint64_t accept_watch(uint64_t from)
{
    struct asked *asked = take(METHOD_WATCH);
    cr_assert_eq(asked->request.watch.from_revision, from);
    answer(asked, (struct result){.revision = 10});
    return asked->request.watch.id;
}

static uint64_t open_watch(void)
{
    struct request request = {.method = METHOD_WATCH, .path = TEXT("/a")};
    watch = client_watch_open(rig.session, &request, ticket(&told), rig.now_ms);
    return accept_watch(0);
}

static void push(uint64_t id, struct change_entry change)
{
    notify((struct notice){
        .type = NOTICE_CHANGES, .watch = id, .revision = change.revision, .changes = {&change, 1}});
}

static void next(bool wait)
{
    client_watch_next(watch, wait, ticket(&told), rig.now_ms);
}

Test(watches, one_resumes_after_what_has_come_and_ahead_of_reads)
{
    uint64_t id = open_watch();
    push(id, (struct change_entry){12, PAWL_CHANGED, TEXT("/a")});
    notify((struct notice){.type = NOTICE_CHANGES, .watch = id, .revision = 20});
    submit(NULL, GET, (struct client_ticket){0});
    rig_fail_over();
    accept_watch(21);
    take(METHOD_GET);
    cr_assert_eq(client_watch_position(watch), 12);
    next(false);
    cr_assert(told.count == 1 && client_watch_position(watch) == 21);
    next(false);
    assert_ended(told, PAWL_TIMED_OUT);
}

Test(watches, one_that_is_not_read_pauses_and_then_misses_nothing)
{
    static const uint8_t large[PAWL_MAX_CONTENTS / 2];
    uint64_t id = open_watch();
    for (uint64_t revision = 11; revision <= 20; revision++)
        push(id, (struct change_entry){revision, PAWL_CHANGED, TEXT("/a"), {large, sizeof large}});
    answer(take(METHOD_UNWATCH), DONE);
    for (uint64_t revision = 11; revision <= 12; revision++) {
        next(false);
        cr_assert_eq(told.revision, revision);
    }
    next(true);
    push(id, (struct change_entry){21, PAWL_CHANGED, TEXT("/a")});
    cr_assert_eq(told.turn, 0);
    push(accept_watch(13), (struct change_entry){13, PAWL_CHANGED, TEXT("/a")});
    cr_assert_eq(told.revision, 13);
}

Test(watches, falling_behind_is_told_after_what_had_come)
{
    uint64_t id = open_watch();
    push(id, (struct change_entry){12, PAWL_DELETED, TEXT("/a")});
    notify((struct notice){.type = NOTICE_CHANGES, .watch = id, .status = PAWL_HISTORY_GONE});
    next(true);
    assert_ended(told, PAWL_OK);
    next(true);
    assert_ended(told, PAWL_HISTORY_GONE);
}

Test(watches, a_wait_ends_with_the_session)
{
    open_watch();
    next(true);
    notify((struct notice){.type = NOTICE_ENDED, .status = PAWL_SESSION_EXPIRED});
    assert_ended(told, PAWL_SESSION_EXPIRED);
}

Test(watches, a_handle_hears_what_it_asked_for_from_its_open_and_of_what_it_missed)
{
    struct client_handle *handle = open_handle(PAWL_READ, PAWL_EVENT_CHILD_ADDED);
    uint64_t id = accept_watch(11);
    push(id, (struct change_entry){11, PAWL_CHANGED, TEXT("/a")});
    push(id, (struct change_entry){12, PAWL_CREATED, TEXT("/a/b")});
    notify((struct notice){.type = NOTICE_CHANGES, .watch = id, .status = PAWL_HISTORY_GONE});
    cr_assert_eq(rig.events_ready, 1);
    struct client_event event;
    cr_assert(client_handle_next_event(handle, &event) && event.type == PAWL_EVENT_CHILD_ADDED);
    cr_assert(text_equal(event.path, TEXT("/a/b")));
    cr_assert(client_handle_next_event(handle, &event) && event.type == PAWL_EVENT_MISSED);
    cr_assert_not(client_handle_next_event(handle, &event));
    accept_watch(0);
}

Test(watches, closing_handles_with_events_takes_no_round_trip_for_each)
{
    struct client_handle *handles[4];
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        handles[i] = open_handle(PAWL_READ, PAWL_EVENT_CONTENTS_CHANGED);
        accept_watch(11);
    }
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        client_submit(rig.session, handles[i], &(struct request){METHOD_CLOSE},
                      (struct client_ticket){0}, rig.now_ms);
    answer(take(METHOD_CLOSE), DONE);
    for (size_t i = 0; i < COUNT_OF(handles); i++) answer(take(METHOD_UNWATCH), DONE);
    for (size_t i = 1; i < COUNT_OF(handles); i++) take(METHOD_CLOSE);
}
