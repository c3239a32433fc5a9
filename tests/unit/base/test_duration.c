#include "common/base/duration.h"
#include "common/base/memory.h"

#include <criterion/criterion.h>

TestSuite(duration, .timeout = 120);

struct example {
    const char *typed;
    uint64_t value;
};

Test(duration, durations_are_read_as_people_type_them)
{
    const struct example examples[] = {
        {"500ms", 500}, {"12s", 12000}, {"1.5m", 90000}, {"2h", 7200000}, {"3", 3000},
        {"0", 0},       {".25", 250},   {" 5 MS ", 5},   {"0.1ms", 1},    {"1d", 86400000},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        uint64_t value = 7;
        cr_expect(duration_parse(examples[i].typed, &value) && value == examples[i].value, "%s",
                  examples[i].typed);
    }
}

Test(duration, anything_else_is_refused_and_changes_nothing)
{
    const char *refused[] = {"",    "s",   ".",    "-1",  "+1",    "1e3",   "1.2.3",
                             "1,5", "nan", "0x10", "5 x", "1m30s", "1 s s", "99999999999999999h"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        uint64_t value = 7;
        cr_expect(!duration_parse(refused[i], &value) && value == 7, "%s", refused[i]);
    }
}

Test(duration, a_formatted_duration_is_short_and_parses_back_exactly)
{
    cr_expect_str_eq(duration_format(1500).text, "1.5s");
    cr_expect_str_eq(duration_format(1501).text, "1501ms");
    cr_expect_str_eq(duration_format(7200000).text, "2h");
    for (uint64_t value = 0; value < 200000000; value += value < 2000 ? 1 : 9000) {
        uint64_t again = 0;
        if (!duration_parse(duration_format(value).text, &again) || again != value)
            cr_assert_fail("%s", duration_format(value).text);
    }
}

Test(duration, sizes_take_binary_and_decimal_units)
{
    const struct example examples[] = {
        {"4096", 4096}, {"64KiB", 65536}, {"1.5 mib", 1572864}, {"2G", 1U << 31}, {"5MB", 5000000},
    };
    uint64_t value = 0;
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        cr_expect(size_parse(examples[i].typed, &value) && value == examples[i].value, "%s",
                  examples[i].typed);
    cr_expect_not(size_parse("16777216TiB", &value));
    cr_expect_str_eq(size_format(1536).text, "1.5KiB");
    cr_expect_str_eq(size_format(0).text, "0B");
}

Test(duration, a_number_is_whole_and_fits_64_bits)
{
    uint64_t value = 0;
    cr_expect(number_parse("18446744073709551615", &value) && value == UINT64_MAX);
    cr_expect_not(number_parse("18446744073709551616", &value));
    cr_expect_not(number_parse("1.0", &value));
    cr_expect_not(number_parse("1k", &value));
}
