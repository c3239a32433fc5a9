#include "cell/core/master/gathering.h"

#include <criterion/criterion.h>

static struct gathering gathering = {.wait_ms = 2};
static uint64_t position;

TestSuite(gathering, .timeout = 120);

/* Returns when the batch that holds the change is due. */
static uint64_t enter(uint64_t session)
{
    gathering_on_change(&gathering, session, ++position);
    return gathering_due_ms(&gathering, 100);
}

static void apply_all(uint64_t now_ms)
{
    gathering_on_taken(&gathering, now_ms);
    gathering_on_applied(&gathering, position, now_ms);
}

Test(gathering, a_lone_writer_does_not_wait_even_after_a_burst)
{
    for (int i = 0; i < 10; i++) cr_assert_eq(enter(1), 0);
    apply_all(100);
    cr_assert_eq(enter(1), 0);
}

Test(gathering, two_writers_that_alternate_come_to_share_a_batch)
{
    enter(1);
    gathering_on_taken(&gathering, 100);
    cr_assert_eq(enter(2), 102);
    gathering_on_applied(&gathering, 1, 101);
    cr_assert_eq(gathering_due_ms(&gathering, 100), 103);
    cr_assert_eq(enter(1), 0);
}

Test(gathering, a_writer_that_has_left_is_waited_for_once)
{
    enter(1);
    enter(2);
    apply_all(100);
    cr_assert_eq(enter(1), 102);
    apply_all(102);
    cr_assert_eq(enter(1), 0);
}

Test(gathering, a_crowd_need_not_all_come_back)
{
    for (uint64_t session = 1; session <= 1000; session++) enter(session);
    apply_all(100);
    for (uint64_t session = 1; session < GATHERING_MOST_WRITERS; session++)
        cr_assert_eq(enter(session), 102);
    cr_assert_eq(enter(1000), 0);
}

Test(gathering, a_large_batch_or_one_with_a_decision_does_not_wait)
{
    gathering_on_taken(&gathering, 100);
    cr_assert_eq(enter(1), 102);
    cr_assert_eq(gathering_due_ms(&gathering, 1 << 20), 0);
    gathering_on_decision(&gathering);
    cr_assert_eq(enter(1), 0);
    gathering_on_taken(&gathering, 101);
    cr_assert_eq(enter(1), 103);
}
