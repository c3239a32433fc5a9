#include "common/api/sequencer.h"

#include <criterion/criterion.h>

Test(sequencer, the_least_and_the_greatest_numbers_are_spelt_in_full)
{
    struct buffer text = {0};
    sequencer_write(&text, &(struct sequencer){.cell = 0xab, .path = TEXT("/")});
    cr_assert_str_eq((char *)text.data, "pawl1:00000000000000ab:0:exclusive:0:/");
    text.size = 0;
    sequencer_write(&text, &(struct sequencer){.cell = UINT64_MAX,
                                               .instance = UINT64_MAX,
                                               .mode = PAWL_SHARED,
                                               .token = UINT64_MAX - 1,
                                               .path = TEXT("/a b:\xc3\xa9")});
    cr_assert_str_eq((char *)text.data, "pawl1:ffffffffffffffff:18446744073709551615:shared:"
                                        "18446744073709551614:/a%20b%3a%c3%a9");
    cr_assert_eq(text.size, strlen((char *)text.data));
    buffer_free(&text);
}
