#include "common/base/rate_limit.h"

#include <criterion/criterion.h>

TestSuite(rate_limit, .timeout = 120);

Test(rate_limit, lines_past_the_limit_are_counted_until_the_window_ends)
{
    struct rate_limit limit = {0};
    cr_assert(rate_limit_allows(&limit, 2, 1000, 500));
    cr_assert(rate_limit_allows(&limit, 2, 1000, 600));
    cr_assert_not(rate_limit_allows(&limit, 2, 1000, 700));
    cr_assert_not(rate_limit_allows(&limit, 2, 1000, 1499));

    cr_assert(rate_limit_allows(&limit, 2, 1000, 1500));
    cr_assert_eq(rate_limit_take_dropped(&limit), 2);
    cr_assert_eq(rate_limit_take_dropped(&limit), 0);
}
