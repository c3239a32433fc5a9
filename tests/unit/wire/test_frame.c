#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/wire/frame.h"

#include <criterion/criterion.h>

TestSuite(frame, .timeout = 120);

static enum frame_state scan(struct text input, size_t max_size)
{
    size_t size = 0;
    return frame_scan(&(struct frame_scanner){0}, text_bytes(input), max_size, &size);
}

Test(frame, every_kind_of_value_ends_at_its_last_byte_however_it_arrives)
{
    const struct text values[] = {
        TEXT("\x07"),
        TEXT("\xff"),
        TEXT("\xc0"),
        TEXT("\xc3"),
        TEXT("\xa2xy"),
        TEXT("\xc4\x01x"),
        TEXT("\xc5\0\x01x"),
        TEXT("\xc6\0\0\0\x01x"),
        TEXT("\xc7\x01Tx"),
        TEXT("\xc8\0\x01Tx"),
        TEXT("\xc9\0\0\0\x01Tx"),
        TEXT("\xcaxxxx"),
        TEXT("\xcbxxxxxxxx"),
        TEXT("\xccx"),
        TEXT("\xcdxx"),
        TEXT("\xcexxxx"),
        TEXT("\xcfxxxxxxxx"),
        TEXT("\xd0x"),
        TEXT("\xd1xx"),
        TEXT("\xd2xxxx"),
        TEXT("\xd3xxxxxxxx"),
        TEXT("\xd4Tx"),
        TEXT("\xd5Txx"),
        TEXT("\xd6Txxxx"),
        TEXT("\xd7Txxxxxxxx"),
        TEXT("\xd8Txxxxxxxxxxxxxxxx"),
        TEXT("\xd9\x01x"),
        TEXT("\xda\0\x01x"),
        TEXT("\xdb\0\0\0\x01x"),
        TEXT("\xdc\0\x02xy"),
        TEXT("\xdd\0\0\0\x01x"),
        TEXT("\xde\0\x01kv"),
        TEXT("\xdf\0\0\0\x01kv"),
        TEXT("\x92\x81k\x91v\x90"),
    };
    struct frame_scanner scanner = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        size_t size = 0;
        for (size_t part = 0; part < values[i].size; part++)
            cr_assert_eq(frame_scan(&scanner, bytes_of(values[i].data, part), 100, &size),
                         FRAME_PARTIAL, "value %zu at %zu", i, part);
        /* The literal's terminator stands for the start of the next frame. */
        cr_assert_eq(frame_scan(&scanner, bytes_of(values[i].data, values[i].size + 1), 100, &size),
                     FRAME_COMPLETE, "value %zu", i);
        cr_assert_eq(size, values[i].size, "value %zu", i);
    }
}

Test(frame, a_huge_claim_is_refused_before_its_contents_come)
{
    cr_assert_eq(scan(TEXT("\xdd\x01\0\0\0"), 1 << 22), FRAME_TOO_LARGE);
    cr_assert_eq(scan(TEXT("\xdf\xff\xff\xff\xff"), 1 << 22), FRAME_TOO_LARGE);
    cr_assert_eq(scan(TEXT("\xc6\xff\xff\xff\xff"), 1 << 22), FRAME_TOO_LARGE);
}

Test(frame, nested_claims_add_up)
{
    struct buffer input = {0};
    for (size_t i = 0; i <= FRAME_MAX_ELEMENTS / 0xffff; i++)
        buffer_append(&input, "\xdc\xff\xff", 3);
    cr_assert_eq(scan(bytes_text(buffer_bytes(&input)), 1 << 22), FRAME_TOO_LARGE);
    buffer_free(&input);
}

Test(frame, the_size_limit_is_exact)
{
    cr_assert_eq(scan(TEXT("\xa3xyz"), 4), FRAME_COMPLETE);
    cr_assert_eq(scan(TEXT("\xa3xyz"), 3), FRAME_TOO_LARGE);
}

Test(frame, the_unused_tag_is_malformed)
{
    cr_assert_eq(scan(TEXT("\x91\xc1"), 100), FRAME_MALFORMED);
}
