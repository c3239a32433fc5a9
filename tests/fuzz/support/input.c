#include "tests/fuzz/support/input.h"

#include <sys/param.h>

/* clang-format off */
static const char *const words[] = {
    "", "/a", "/a/b", "/c", "/", "/a/", "/d", "/pawl/acl/team", "team", "admin", "user", "a:1",
    "b:1", "0123456789abcdef", "pawl1:000000000000ce11:4:exclusive:5:/a", "/a/b/c",
    "world", "anyone", "auth", "digest", "ip", "10.0.0.0/8", "::1", "x509"};
/* clang-format on */

uint8_t take_byte(struct bytes *input)
{
    uint8_t byte = input->size > 0 ? input->data[0] : 0;
    *input = bytes_after(*input, 1);
    return byte;
}

uint64_t take_number(struct bytes *input)
{
    uint8_t choice = take_byte(input);
    if (choice < 96) return 0;
    if (choice < 192) return choice % 4;
    if (choice < 224) return choice % 32;
    if (choice < 240) return (uint64_t)1 << take_byte(input) % 64;
    if (choice < 248) return UINT64_MAX >> take_byte(input) % 64;
    uint64_t number = 0;
    for (size_t i = 0; i <= choice % 8U; i++) number = number << 8 | take_byte(input);
    return number;
}

struct bytes take_raw(struct bytes *input)
{
    size_t wanted = take_byte(input);
    struct bytes raw = bytes_of(input->data, MIN(wanted, input->size));
    *input = bytes_after(*input, raw.size);
    return raw;
}

struct bytes take_word(struct bytes *input)
{
    uint8_t choice = take_byte(input);
    if (choice >= 240) return take_raw(input);
    return text_bytes(text_of(choice < 96 ? "" : words[choice % COUNT_OF(words)]));
}

static uint32_t take_flags(struct bytes *input)
{
    uint32_t flags = 0;
    for (size_t i = 0; i < 3; i++) flags = flags << 8 | take_byte(input);
    return flags;
}

static void take_array(struct bytes *input, struct decoder *arena, const struct schema *schema,
                       void *place)
{
    ARRAY_OF(char) array = {NULL, take_byte(input) % 4};
    array.items = decoder_allocate(arena, (array.count + 1) * schema->size);
    for (size_t i = 0; i < array.count; i++)
        take_value(input, arena, schema, array.items + i * schema->size);
    memcpy(place, &array, sizeof array);
}

void take_value(struct bytes *input, struct decoder *arena, const struct schema *schema,
                void *value)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        void *place = (char *)value + field->offset;
        switch (field->type) {
        case FIELD_U64:
            *(uint64_t *)place = take_number(input);
            break;
        case FIELD_U32:
            *(uint32_t *)place = (uint32_t)take_number(input);
            break;
        case FIELD_BOOL:
            *(bool *)place = take_byte(input) % 2;
            break;
        case FIELD_BYTES:
            *(struct bytes *)place = take_word(input);
            break;
        case FIELD_TEXT:
            *(struct text *)place = bytes_text(take_word(input));
            break;
        case FIELD_STRUCT:
            take_value(input, arena, field->schema, place);
            break;
        case FIELD_ARRAY:
            take_array(input, arena, field->schema, place);
            break;
        }
    }
}

/* Chance alone would seldom make a scheme fit its id. */
static void mend_list(struct bytes *input, acl_entry_array list)
{
    static const char *const parties[][2] = {
        {"world", "anyone"}, {"auth", ""}, {"digest", "a:1"}, {"ip", "::/1"}, {"x509", "user"}};
    for (size_t i = 0; i < list.count; i++) {
        size_t choice = take_byte(input) % (COUNT_OF(parties) + 1);
        if (choice == COUNT_OF(parties)) continue;
        list.items[i].scheme = text_of(parties[choice][0]);
        list.items[i].id = text_of(parties[choice][1]);
    }
}

static void mend_operations(struct bytes *input, operation_array operations)
{
    for (size_t i = 0; i < operations.count; i++) {
        struct operation *operation = &operations.items[i];
        operation->type = take_byte(input) % (PAWL_DO_TAKE + 2);
        if (take_byte(input) % 2 == 1) operation->flags = take_flags(input);
        mend_list(input, operation->acl_list);
    }
}

struct request take_request(struct bytes *input, struct decoder *arena, enum method method)
{
    struct request request = {method};
    take_value(input, arena, &method_schemas[method].parameters, &request);
    if (take_byte(input) % 2 == 1) request.flags = take_flags(input) & methods[method].flags;
    if (method == METHOD_CREATE) mend_list(input, request.create.acl_list);
    if (method == METHOD_TRANSACT) mend_operations(input, request.transact.then);
    if (method == METHOD_READ) mend_operations(input, request.read.operations);
    return request;
}

void take_damage(struct bytes *input, struct buffer *bytes, size_t start)
{
    size_t place = (size_t)take_byte(input) << 8;
    place = start + (place | take_byte(input)) % (bytes->size - start + 1);
    uint8_t choice = take_byte(input);
    if (choice < 192 && place < bytes->size) {
        bytes->data[place] = take_byte(input);
    } else {
        struct bytes raw = take_raw(input);
        bytes->size = place;
        buffer_append(bytes, raw.data, raw.size);
    }
}
