#include "tests/unit/client/rig.h"

TestSuite(queue, .init = rig_start, .fini = rig_stop, .timeout = 120);

static struct told told[3];

Test(queue, unanswered_changes_go_again_under_their_first_numbers)
{
    for (size_t i = 0; i < 3; i++) submit(NULL, SET, ticket(&told[i]));
    answer(take(METHOD_SET), DONE);
    rig_fail_over();
    for (size_t i = 1; i < 3; i++) {
        struct asked *again = take(METHOD_SET);
        cr_assert(again->request.number == i + 1 && again->request.confirmed == 1);
        answer(again, DONE);
        assert_ended(told[i], PAWL_OK);
    }
}

Test(queue, a_wrong_epoch_never_reaches_the_caller)
{
    submit(NULL, SET, ticket(&told[0]));
    struct asked *set = take(METHOD_SET);
    rig.epoch++;
    fail_with(set, (struct failure){PAWL_WRONG_EPOCH, .detail = rig.epoch});
    answer(take(METHOD_SET), DONE);
    assert_ended(told[0], PAWL_OK);
}

Test(queue, a_change_waits_for_the_read_before_it)
{
    submit(NULL, GET, ticket(&told[0]));
    submit(NULL, SET, ticket(&told[1]));
    struct asked *get = take(METHOD_GET);
    cr_assert_eq(untaken(), 0);
    answer(get, DONE);
    take(METHOD_SET);
}

Test(queue, results_reach_the_caller_in_order_however_they_come)
{
    submit(NULL, SET, ticket(&told[0]));
    submit(NULL, GET, ticket(&told[1]));
    struct asked *set = take(METHOD_SET);
    struct asked *get = take(METHOD_GET);
    cr_assert_eq(get->request.number, set->request.number);
    answer(get, (struct result){.contents = bytes_of("new", 3)});
    cr_assert_eq(told[1].turn, 0);
    answer(set, DONE);
    cr_assert_eq(told[1].turn, told[0].turn + 1);
    cr_assert_str_eq(told[1].contents, "new");
}

Test(queue, the_window_holds_requests_back)
{
    for (size_t i = 0; i < WINDOW_REQUESTS + 10; i++) submit(NULL, SET, (struct client_ticket){0});
    cr_assert_eq(untaken(), WINDOW_REQUESTS);
    answer(take(METHOD_SET), DONE);
    cr_assert_eq(untaken(), WINDOW_REQUESTS);
}

Test(queue, the_window_holds_bytes_back)
{
    static const uint8_t large[PAWL_MAX_CONTENTS];
    struct request set = SET;
    set.contents = bytes_of(large, sizeof large);
    for (size_t i = 0; i < 20; i++) submit(NULL, set, (struct client_ticket){0});
    for (size_t i = 0; i < 10; i++) answer(take(METHOD_SET), DONE);
    cr_assert_eq(untaken(), 7);
}

Test(queue, the_window_holds_back_small_transactions_with_large_results)
{
    static struct operation creates[PAWL_MAX_TRANSACTION_OPERATIONS];
    for (size_t i = 0; i < COUNT_OF(creates); i++)
        creates[i] = (struct operation){PAWL_DO_CREATE, TEXT("/a/"), PAWL_SEQUENTIAL};
    struct request request = {.method = METHOD_TRANSACT,
                              .transact.then = {creates, COUNT_OF(creates)}};
    for (size_t i = 0; i < 50; i++) submit(NULL, request, (struct client_ticket){0});
    for (size_t i = 0; i < 10; i++) answer(take(METHOD_TRANSACT), DONE);
    /* As the cell counts it: each entry has its path and 24 bytes more. */
    size_t result_bytes = COUNT_OF(creates) * (strlen("/a/00000000000000000000") + 24);
    cr_assert(untaken() > 1 && untaken() * result_bytes <= WINDOW_RESULT_BYTES);
}

Test(queue, at_most_two_transactions_with_reads_are_out)
{
    struct operation get = {.type = PAWL_DO_GET, .path = TEXT("/a")};
    for (size_t i = 0; i < 3; i++)
        submit(NULL, (struct request){.method = METHOD_TRANSACT, .transact.then = {&get, 1}},
               ticket(&told[i]));
    cr_assert_eq(untaken(), 2);
}

Test(queue, a_change_that_misses_its_deadline_unsent_never_leaves_and_leaves_no_gap)
{
    submit(NULL, GET, ticket(&told[0]));
    submit(NULL, SET, ticket_within(&told[1], 100));
    struct asked *get = take(METHOD_GET);
    rig_wait(100);
    assert_ended(told[1], PAWL_NOT_SENT);
    answer(get, DONE);
    cr_assert_eq(untaken(), 0);
    submit(NULL, SET, ticket(&told[2]));
    cr_assert_eq(take(METHOD_SET)->request.number, 1);
}

Test(queue, a_change_that_has_left_outlives_its_deadline_and_its_link)
{
    submit(NULL, SET, ticket_within(&told[0], 100));
    take(METHOD_SET);
    rig.master = 0;
    rig_reset(1);
    rig_wait(100);
    cr_assert(told[0].overdue && told[0].turn == 0);
    rig.master = 2;
    rig.epoch++;
    answer(take(METHOD_SET), DONE);
    assert_ended(told[0], PAWL_OK);
}

Test(queue, a_read_that_was_given_up_is_not_sent_again)
{
    submit(NULL, GET, ticket(&told[0]));
    take(METHOD_GET);
    client_cancel(rig.client, told[0].call, rig.now_ms);
    assert_ended(told[0], PAWL_NOT_SENT);
    rig_fail_over();
    cr_assert_eq(untaken(), 0);
}

Test(queue, a_bad_request_is_refused_before_it_leaves)
{
    submit(NULL, (struct request){.method = METHOD_SET, .path = TEXT("a//b")}, ticket(&told[0]));
    assert_ended(told[0], PAWL_INVALID);
    cr_assert_eq(untaken(), 0);
}

static void submit_large_writes(size_t count)
{
    static const uint8_t contents[PAWL_MAX_CONTENTS];
    struct request set = {METHOD_SET, .path = TEXT("/a"), .contents = {contents, sizeof contents}};
    for (size_t i = 0; i < count; i++) submit(NULL, set, (struct client_ticket){0});
}

Test(queue, more_than_a_mebibyte_is_sent_ahead_only_while_answers_are_prompt)
{
    submit_large_writes(12);
    for (size_t i = 0; i < 3; i++) answer(take(METHOD_SET), DONE);
    struct asked *sent[] = {take(METHOD_SET), take(METHOD_SET), take(METHOD_SET)};
    cr_assert_eq(untaken(), 0);
    rig_wait(300);
    for (size_t i = 0; i < COUNT_OF(sent); i++) answer(sent[i], DONE);
    take(METHOD_SET);
    cr_assert_eq(untaken(), 0);
}
