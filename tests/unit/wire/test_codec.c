#include "common/wire/plain.h"
#include "common/wire/rpc.h"

#include <criterion/criterion.h>

struct item {
    uint32_t number;
    bool flag;
};

struct sample {
    uint64_t number;
    struct text name;
    struct bytes contents;
    struct item item;
    ARRAY_OF(uint64_t) list;
};

static const struct schema item_schema =
    SCHEMA(SCHEMA_CLOSED, struct item, FIELD(struct item, number), FIELD(struct item, flag));
static const struct schema sample_schema =
    SCHEMA(SCHEMA_OPEN, struct sample, FIELD(struct sample, number), FIELD(struct sample, name),
           FIELD(struct sample, contents), STRUCT_FIELD(struct sample, item, item_schema),
           ARRAY_FIELD(struct sample, list, u64_schema));

static struct decoder decoder;
static struct buffer out;
static struct sample sample;
static struct rpc_message message;

static void set_up(void)
{
    decoder_init(&decoder);
}

static void tear_down(void)
{
    decoder_free(&decoder);
    buffer_free(&out);
}

TestSuite(codec, .timeout = 120, .init = set_up, .fini = tear_down);

static bool decode(struct text input)
{
    return decoder_read(&decoder, text_bytes(input), &sample_schema, &sample);
}

static enum frame_state read_message(struct text input)
{
    return rpc_read(&decoder, &(struct frame_scanner){0}, text_bytes(input), 1000, &message);
}

static void expect_written(struct text expected)
{
    cr_assert(bytes_equal(buffer_bytes(&out), text_bytes(expected)));
}

Test(codec, a_struct_is_a_plain_array_and_comes_back_unchanged)
{
    uint64_t numbers[] = {1, UINT64_MAX};
    struct sample given = {300, TEXT("n"), text_bytes(TEXT("\0")), {7, true}, {numbers, 2}};
    codec_encode(&out, &sample_schema, &given);
    expect_written(TEXT("\x95\xcd\x01\x2c\xa1n\xc4\x01\0\x92\x07\xc3"
                        "\x92\x01\xcf\xff\xff\xff\xff\xff\xff\xff\xff"));

    cr_assert(decode(bytes_text(buffer_bytes(&out))));
    cr_assert(sample.number == 300 && sample.item.number == 7 && sample.item.flag);
    cr_assert(text_equal(sample.name, given.name) && bytes_equal(sample.contents, given.contents));
    cr_assert(sample.list.count == 2 && sample.list.items[1] == UINT64_MAX);
}

static bool check_plain_unpacking(struct bytes input)
{
    msgpack_object plain, general;
    size_t room = decoder.zone.chunk_list.free, size = 0;
    size_t plain_size = plain_unpack(&decoder, input, &plain);
    if (plain_size == 0) {
        cr_assert_eq(decoder.zone.chunk_list.free, room);
        return false;
    }
    cr_assert_eq(frame_scan(&(struct frame_scanner){0}, input, input.size, &size), FRAME_COMPLETE);
    cr_assert(size == plain_size && decoder_unpack(&decoder, bytes_of(input.data, size), &general));
    if (plain.type == MSGPACK_OBJECT_ARRAY && plain.via.array.size > 0)
        cr_assert_neq(plain.via.array.ptr, general.via.array.ptr, "its room was not claimed");
    cr_assert(msgpack_object_equal(plain, general));
    return true;
}

/* Returns whether the plain reader took the input. The input has a block of its own, so that a
 * sanitizer sees a read past its end. */
static bool check_plain_reading(struct bytes given)
{
    struct bytes input =
        bytes_of(memcpy(memory_allocate(given.size), given.data, given.size), given.size);
    struct bytes rest = input;
    struct sample plain;
    bool taken = plain_read(&decoder, &rest, &sample_schema, &plain);
    cr_assert(check_plain_unpacking(input) || !taken);
    if (taken) {
        size_t size = 0;
        msgpack_object object;
        cr_assert_eq(frame_scan(&(struct frame_scanner){0}, input, input.size, &size),
                     FRAME_COMPLETE);
        cr_assert(size == input.size - rest.size &&
                  decoder_unpack(&decoder, bytes_of(input.data, size), &object) &&
                  decoder_convert(&decoder, &object, &sample_schema, &sample));
        struct buffer first = {0}, second = {0};
        codec_encode(&first, &sample_schema, &plain);
        codec_encode(&second, &sample_schema, &sample);
        cr_assert(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
        buffer_free(&first);
        buffer_free(&second);
    }
    free((void *)input.data);
    decoder_clear(&decoder);
    return taken;
}

Test(codec, the_plain_reader_agrees_with_the_general_one_on_all_that_it_takes)
{
    uint64_t numbers[17] = {127, 128, 256, 65536, UINT64_MAX};
    struct sample given = {300,
                           TEXT("a name of more than thirty-one bytes"),
                           text_bytes(TEXT("c")),
                           {UINT32_MAX, true},
                           {numbers, COUNT_OF(numbers)}};
    codec_encode(&out, &sample_schema, &given);
    cr_assert(check_plain_reading(buffer_bytes(&out)));
    for (size_t place = 0; place < out.size; place++) {
        cr_assert_not(check_plain_reading(bytes_of(out.data, place)));
        for (unsigned step = 0; step < 256; step++) {
            out.data[place]++;
            check_plain_reading(buffer_bytes(&out));
        }
    }
}

Test(codec, a_copy_outlives_all_that_it_borrowed)
{
    struct nest {
        struct text name;
        ARRAY_OF(struct sample) samples;
    };
    const struct schema nest_schema = SCHEMA(SCHEMA_OPEN, struct nest, FIELD(struct nest, name),
                                             ARRAY_FIELD(struct nest, samples, sample_schema));
    char letters[] = "abcdef";
    uint64_t numbers[] = {1, 2};
    struct sample samples[] = {{.name = {letters + 3, 2}, .list = {numbers, 2}},
                               {.contents = bytes_of(letters + 5, 1)}};
    struct nest nest = {{letters, 3}, {samples, 2}};
    struct buffer before = {0};
    codec_encode(&before, &nest_schema, &nest);

    size_t size = codec_borrowed_size(&nest_schema, &nest);
    char *room = memory_allocate(size);
    codec_copy_borrowed(&nest_schema, &nest, room);
    cr_assert_eq((const char *)nest.samples.items[1].contents.data, room + size - 1);
    memset(letters, 0, sizeof letters);
    memset(numbers, 0, sizeof numbers);
    memset(samples, 0, sizeof samples);

    codec_encode(&out, &nest_schema, &nest);
    expect_written(bytes_text(buffer_bytes(&before)));
    buffer_free(&before);
    free(room);
}

Test(codec, missing_and_nil_fields_are_zero)
{
    sample = (struct sample){.number = 9, .item.number = 9};
    cr_assert(decode(TEXT("\x92\xc0\xa1n")));
    cr_assert(sample.number == 0 && sample.name.size == 1 && sample.item.number == 0);
}

Test(codec, a_later_field_is_ignored_unless_it_is_set_in_a_closed_schema)
{
    cr_assert(decode(TEXT("\x96\x01\xc0\xc0\xc0\xc0\x05")));
    cr_assert(decode(TEXT("\x94\x01\xc0\xc0\x93\x01\xc2\0")));
    cr_assert_not(decode(TEXT("\x94\x01\xc0\xc0\x93\x01\xc2\x05")));
}

Test(codec, wrong_types_ranges_and_lengths_are_refused)
{
    cr_expect_not(decode(TEXT("\x91\xff")), "a negative number");
    cr_expect_not(decode(TEXT("\x92\x01\xc4\x01x")), "bytes for text");
    cr_expect_not(decode(TEXT("\x94\x01\xc0\xc0\x91\xcf\0\0\0\x01\0\0\0\0")), "past 32 bits");
    cr_expect_not(decode(TEXT("\x80")), "a map");
    cr_expect_not(decode(TEXT("\x92\x01")), "cut short");
    cr_expect_not(decode(TEXT("\x91\x01\x01")), "bytes left over");
}

/* As if a later release had appended all but the number. */
static const struct schema grown_schema = SCHEMA(
    SCHEMA_CLOSED, struct sample, FIELD(struct sample, number), OPTIONAL_FIELD(struct sample, name),
    OPTIONAL_ARRAY_FIELD(struct sample, list, u64_schema));

Test(codec, an_appended_field_takes_any_zero_as_it_did_while_it_was_unknown)
{
    cr_expect(decoder_read(&decoder, text_bytes(TEXT("\x93\x01\xc2\xa0")), &grown_schema, &sample));
    cr_expect_not(decoder_read(&decoder, text_bytes(TEXT("\x92\x01\xc3")), &grown_schema, &sample));
}

Test(codec, calls_have_the_standard_envelopes)
{
    rpc_write_request(&out, 9, TEXT("m"), &item_schema, &(struct item){7, true});
    rpc_write_notification(&out, TEXT("n"), &item_schema, &(struct item){0});
    expect_written(TEXT("\x94\0\x09\xa1m\x92\x07\xc3\x93\x02\xa1n\x92\0\xc2"));

    cr_assert_eq(read_message(bytes_text(buffer_bytes(&out))), FRAME_COMPLETE);
    cr_assert(message.type == RPC_REQUEST && message.id == 9);
    cr_assert_eq(read_message(bytes_text(bytes_after(buffer_bytes(&out), message.frame.size))),
                 FRAME_COMPLETE);
    cr_assert(message.type == RPC_NOTIFICATION && text_equal(message.method, TEXT("n")));
}

Test(codec, a_response_carries_an_error_or_a_result)
{
    for (int failed = 0; failed <= 1; failed++) {
        out.size = 0;
        rpc_write_response_start(&out, 9);
        rpc_write_outcome(&out, failed, &u64_schema, &(uint64_t){5});
        expect_written(failed ? TEXT("\x94\x01\x09\x05\xc0") : TEXT("\x94\x01\x09\xc0\x05"));
        cr_assert_eq(read_message(bytes_text(buffer_bytes(&out))), FRAME_COMPLETE);
        cr_assert(message.failed == failed && message.body.via.u64 == 5);
    }
}

Test(codec, a_value_that_is_no_envelope_is_malformed)
{
    const struct text values[] = {
        TEXT("\x01"),
        TEXT("\x90"),
        TEXT("\x93\0\x01\xa1m"),
        TEXT("\x94\x03\x01\xa1m\x90"),
        TEXT("\x94\0\xff\xa1m\x90"),
        TEXT("\x94\0\x01\x05\x90"),
        TEXT("\x94\0\x01\xa1m\x80"),
        TEXT("\x94\x02\xa1m\x90\x90"),
    };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        cr_expect_eq(read_message(values[i]), FRAME_MALFORMED, "value %zu", i);
}

Test(codec, deep_nesting_is_malformed_and_no_crash)
{
    buffer_append(&out, "\x93\x02\xa1n", 4);
    for (int i = 0; i < 900; i++) buffer_append(&out, "\x91", 1);
    buffer_append(&out, "\x90", 1);
    cr_assert_eq(read_message(bytes_text(buffer_bytes(&out))), FRAME_MALFORMED);
}
