#include "common/base/buffer.h"
#include "common/base/escape.h"
#include "common/base/memory.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(bytes, .timeout = 120);

#define BYTES(literal) text_bytes(TEXT(literal))

Test(bytes, a_prefix_sorts_before_what_extends_it)
{
    cr_assert_lt(bytes_compare((struct bytes){0}, BYTES("a")), 0);
    cr_assert_lt(bytes_compare(BYTES("a"), BYTES("a\0")), 0);
    cr_assert_lt(bytes_compare(BYTES("az"), BYTES("b")), 0);
    cr_assert_lt(0, bytes_compare(BYTES("\x80"), BYTES("\x7f")));
    cr_assert_eq(bytes_compare((struct bytes){0}, BYTES("")), 0);
}

Test(bytes, only_well_formed_utf8_passes)
{
    cr_assert(text_is_utf8(TEXT("a\xc3\xa9\xe2\x82\xac\xf4\x8f\xbf\xbf")));
    const char *malformed[] = {"\x80",         "\xc0\xaf",         "\xe0\x80\xaf", "\xe2\x82",
                               "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xc3(",        "\xff"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        cr_expect_not(text_is_utf8(text_of(malformed[i])), "case %zu", i);
}

Test(bytes, control_characters_are_not_printable)
{
    cr_assert(text_is_printable(TEXT("caf\xc3\xa9 au lait")));
    cr_assert_not(text_is_printable(TEXT("a\0b")));
    cr_assert_not(text_is_printable(TEXT("\x7f")));
    cr_assert_not(text_is_printable(TEXT("\xc2\x9b")));
}

Test(bytes, a_buffer_keeps_its_contents_as_it_grows_and_is_consumed)
{
    struct buffer buffer = {0};
    for (uint64_t i = 0; i < 1000; i++) buffer_append_u64(&buffer, i << 20);
    buffer_consume(&buffer, 999 * sizeof(uint64_t));
    cr_assert(bytes_equal(buffer_bytes(&buffer), BYTES("\0\0\0\0\x3e\x70\0\0")));
    cr_assert_eq(buffer_read_u64(buffer.data), UINT64_C(999) << 20);
    buffer_free(&buffer);
}

Test(bytes, clearing_a_buffer_frees_it_only_when_it_is_large)
{
    struct buffer buffer = {0};
    buffer_format(&buffer, "%500d", 1);
    cr_assert_eq(strlen((char *)buffer.data), 500);
    buffer_clear(&buffer, 4096);
    cr_assert(buffer.size == 0 && buffer.data != NULL);
    buffer_clear(&buffer, 100);
    cr_assert_null(buffer.data);
}

static void expect_escaped(struct text text, const char *expected)
{
    char *escaped = escape_copy(text);
    char *again = escape_copy(text_of(escaped));
    cr_expect_str_eq(escaped, expected);
    cr_expect_str_eq(again, expected);
    free(escaped);
    free(again);
}

Test(bytes, escaping_keeps_readable_text_and_disarms_the_rest)
{
    expect_escaped((struct text){0}, "");
    expect_escaped(TEXT("caf\xc3\xa9 \\ 100%"), "caf\xc3\xa9 \\ 100%");
    expect_escaped(TEXT("a\r\n\tb\0"), "a\\r\\n\\tb\\x00");
    expect_escaped(TEXT("\x1b[2J\xc2\x9b"), "\\x1b[2J\\xc2\\x9b");
    expect_escaped(TEXT("\xe2\x80\xa8\xff"), "\\xe2\\x80\\xa8\\xff");
}
