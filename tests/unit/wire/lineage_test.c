#include "common/api/lineage.h"

#include <criterion/criterion.h>

#define LINEAGE UINT64_C(0x0123456789abcdef)
#define NOW_US UINT64_C(1800000000000000)
#define HOUR_US UINT64_C(3600000000)

Test(lineage, a_restored_cell_is_later_than_the_first_and_than_each_before_it)
{
    uint64_t second = lineage_next_cell(LINEAGE, 0, NOW_US);
    uint64_t unaware = lineage_next_cell(LINEAGE, 0, NOW_US + HOUR_US);
    uint64_t slow_clock = lineage_next_cell(LINEAGE, lineage_rank(LINEAGE, unaware), 0);
    const uint64_t cells[] = {LINEAGE, second, unaware, slow_clock};
    for (int one = 0; one < 4; one++) {
        for (int other = 0; other < 4; other++)
            cr_assert_eq(lineage_is_later(LINEAGE, cells[one], cells[other]), one > other);
    }
}

Test(lineage, other_ids_are_neither_earlier_nor_later)
{
    uint64_t restored = lineage_next_cell(LINEAGE, 0, NOW_US);
    const uint64_t others[] = {0, LINEAGE + 1, restored + 1, UINT64_MAX,
                               lineage_next_cell(LINEAGE + 1, 0, NOW_US + HOUR_US)};
    for (int i = 0; i < 5; i++) {
        cr_assert_not(lineage_is_later(LINEAGE, others[i], LINEAGE));
        cr_assert_not(lineage_is_later(LINEAGE, others[i], restored));
        cr_assert_not(lineage_is_later(LINEAGE, restored, others[i]));
    }
    cr_assert_eq(lineage_next_cell(LINEAGE, UINT64_MAX >> 24, NOW_US), 0);
}

Test(lineage, revisions_rise_from_any_base_by_any_clock_and_with_each_restore)
{
    const uint64_t bases[] = {0, NOW_US, UINT64_C(2000000000000000000), UINT64_C(1) << 62};
    const uint64_t reached[] = {10, NOW_US - HOUR_US, NOW_US + HOUR_US, 3 * NOW_US};
    const uint64_t clocks[] = {HOUR_US, NOW_US, 2 * NOW_US};
    for (int i = 0; i < 4 * 4 * 3; i++) {
        uint64_t base = bases[i % 4], known = base + reached[i / 4 % 4], now_us = clocks[i / 16];
        uint64_t first = lineage_next_revision(base, known, now_us);
        cr_assert_gt(first, known + HOUR_US / 2);
        cr_assert_geq(lineage_next_revision(base, known, now_us + 1000), first + 1000);
    }
}

Test(lineage, no_restore_starts_near_the_top_of_the_range)
{
    cr_assert_eq(lineage_next_revision(INT64_MAX - NOW_US, INT64_MAX - NOW_US + 5, NOW_US), 0);
    cr_assert_eq(lineage_next_revision(0, INT64_MAX - 5, 1), 0);
    cr_assert_eq(lineage_next_revision(0, UINT64_MAX, NOW_US), 0);
    cr_assert_eq(lineage_next_revision(5, 10, UINT64_MAX), 0);
}
