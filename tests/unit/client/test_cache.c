#include "tests/unit/client/rig.h"

static struct client_handle *handle;
static struct told told, other;

#define CACHEABLE ((struct result){.contents = bytes_of("x", 1), .cacheable = true})

static bool is_cached(struct request read)
{
    submit(handle, read, ticket(&told));
    return told.turn != 0;
}

static void start(void)
{
    rig_start();
    handle = open_handle(PAWL_READ | PAWL_CACHE, 0);
    cr_assert_not(is_cached(ON_HANDLE(GET)));
    answer(take(METHOD_GET), CACHEABLE);
}

static void invalidate(struct text path, uint64_t number)
{
    notify((struct notice){.type = NOTICE_INVALIDATE, .invalidation = number, .paths = {&path, 1}});
}

TestSuite(cache, .init = start, .fini = rig_stop, .timeout = 120);

Test(cache, a_second_read_sends_nothing)
{
    cr_assert(is_cached(ON_HANDLE(GET)));
    cr_assert_str_eq(told.contents, "x");
    cr_assert(is_cached(ON_HANDLE(STAT)));
    cr_assert_eq(untaken(), 0);
}

Test(cache, an_answer_carries_the_last_revision_at_which_the_master_vouched_for_it)
{
    notify((struct notice){.type = NOTICE_CURRENT, .revision = 900});
    cr_assert(is_cached(ON_HANDLE(GET)));
    cr_assert_eq(told.revision, 900);
    cr_assert_eq(untaken(), 0);
}

Test(cache, an_invalidation_drops_its_path_alone_and_is_acknowledged_at_once)
{
    rig.holds_renewals = true;
    invalidate(TEXT("/b"), 1);
    cr_assert_eq(take(METHOD_KEEPALIVE)->request.keepalive.invalidation, 1);
    cr_assert(is_cached(ON_HANDLE(GET)));
    invalidate(TEXT("/a"), 2);
    cr_assert_eq(take(METHOD_KEEPALIVE)->request.keepalive.invalidation, 2);
    cr_assert_not(is_cached(ON_HANDLE(GET)));
}

Test(cache, an_answer_that_an_invalidation_overtook_is_not_kept)
{
    invalidate(TEXT("/a"), 1);
    cr_assert_not(is_cached(ON_HANDLE(GET)));
    struct asked *get = take(METHOD_GET);
    invalidate(TEXT("/a"), 2);
    answer(get, CACHEABLE);
    cr_assert_not(is_cached(ON_HANDLE(GET)));
}

Test(cache, it_is_off_once_the_clock_passes_the_lease)
{
    rig.now_ms += USABLE_LEASE_MS;
    cr_assert_not(is_cached(ON_HANDLE(GET)));
}

Test(cache, it_goes_with_the_link)
{
    rig_reset(rig.master);
    cr_assert_not(is_cached(ON_HANDLE(GET)));
}

Test(cache, it_does_not_answer_ahead_of_an_earlier_change)
{
    submit(NULL, SET, ticket(&other));
    cr_assert_not(is_cached(ON_HANDLE(GET)));
}

Test(cache, absence_is_kept_by_name)
{
    struct request child = {.method = METHOD_STAT, .path = TEXT("one")};
    cr_assert_not(is_cached(child));
    struct asked *stat = take(METHOD_STAT);
    cr_assert(text_equal(stat->request.path, TEXT("/a/one")));
    fail_with(stat, (struct failure){PAWL_NOT_FOUND, .cacheable = true});
    cr_assert(is_cached(child) && told.status == PAWL_NOT_FOUND);
    child.path = TEXT("two");
    cr_assert_not(is_cached(child));
}
