#include "common/base/memory.h"
#include "common/net/read_budget.h"
#include "tests/unit/net/fixture.h"

TestSuite(read_budget, .timeout = 120, .init = fixture_set_up, .fini = fixture_tear_down);

static struct read_budget budget;
static struct read_budget_place places[7];
static char order[COUNT_OF(places) + 1];

static void on_turn(struct read_budget_place *place)
{
    order[strlen(order)] = (char)('0' + (place - places));
}

static void crowd_in(unsigned per_turn)
{
    read_budget_init(&budget, fixture.loop, per_turn);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        places[i].on_turn = on_turn;
        cr_assert_eq(read_budget_take(&budget, &places[i]), i < per_turn);
    }
}

Test(read_budget, each_turn_lets_a_few_through_in_order_of_arrival)
{
    crowd_in(2);
    read_budget_leave(&budget, &places[3]);
    cr_assert_not(read_budget_take(&budget, &places[2]));
    RUN_UNTIL(order[0] != 0);
    cr_assert_str_eq(order, "24");
    cr_assert_not(read_budget_take(&budget, &places[0]));
    RUN_UNTIL(strlen(order) == 5);
    cr_assert_str_eq(order, "24560");
    cr_assert_eq(read_budget_delay_ms(&budget), 0);
}

Test(read_budget, a_stream_that_had_to_wait_is_read_and_then_watched_again)
{
    connect_ends();
    stream_read_through(fixture.server.stream, &budget);
    stream_send(fixture.client.stream, text_bytes(TEXT("a")));
    crowd_in(1);
    RUN_UNTIL(fixture.server.received.size == 1);
    cr_assert_str_eq(order, "123456");
    stream_send(fixture.client.stream, text_bytes(TEXT("b")));
    RUN_UNTIL(fixture.server.received.size == 2);
}
