#include "common/wire/codec.h"

#include "common/base/invariant.h"
#include "common/wire/plain.h"

#define MAX_SCALAR_BYTES (1 + sizeof(uint64_t))

/* Any ARRAY_OF. Copied in and out with memcpy, since its real type differs. */
struct any_array {
    char *items;
    size_t count;
};

const struct schema u64_schema = SCHEMA(SCHEMA_BARE, uint64_t, {FIELD_U64, 0, NULL});
const struct schema bytes_schema = SCHEMA(SCHEMA_BARE, struct bytes, {FIELD_BYTES, 0, NULL});
const struct schema text_schema = SCHEMA(SCHEMA_BARE, struct text, {FIELD_TEXT, 0, NULL});

static inline int append(void *out, const char *data, size_t size)
{
    buffer_append(out, data, size);
    return 0;
}

msgpack_packer codec_packer(struct buffer *out)
{
    return (msgpack_packer){.data = out, .callback = append};
}

static void encode_array(struct buffer *out, const struct schema *schema, const void *place)
{
    struct any_array array;
    memcpy(&array, place, sizeof array);
    msgpack_packer packer = codec_packer(out);
    msgpack_pack_array(&packer, array.count);
    for (size_t i = 0; i < array.count; i++)
        codec_encode(out, schema, array.items + i * schema->size);
}

/* For a packer whose data is a pointer into room that has been reserved. */
static inline int put(void *place, const char *data, size_t size)
{
    uint8_t **next = place;
    *next = mempcpy(*next, data, size);
    return 0;
}

static inline uint8_t *put_scalar(uint8_t *next, enum field_type type, const void *place)
{
    msgpack_packer packer = {.data = &next, .callback = put};
    if (type == FIELD_BOOL)
        (void)(*(const bool *)place ? msgpack_pack_true(&packer) : msgpack_pack_false(&packer));
    else
        msgpack_pack_uint64(&packer, type == FIELD_U64 ? *(const uint64_t *)place
                                                       : *(const uint32_t *)place);
    return next;
}

static void encode_compound(struct buffer *out, const struct field *field, const void *place)
{
    msgpack_packer packer = codec_packer(out);
    const struct bytes *bytes = place;
    if (field->type == FIELD_BYTES) {
        msgpack_pack_bin(&packer, bytes->size);
        buffer_append(out, bytes->data, bytes->size);
    } else if (field->type == FIELD_TEXT) {
        struct text text;
        memcpy(&text, place, sizeof text);
        msgpack_pack_str(&packer, text.size);
        buffer_append(out, text.data, text.size);
    } else if (field->type == FIELD_STRUCT) {
        codec_encode(out, field->schema, place);
    } else {
        encode_array(out, field->schema, place);
    }
}

static bool is_zero(const struct field *field, const void *value)
{
    const void *place = (const char *)value + field->offset;
    if (field->type == FIELD_U64) return *(const uint64_t *)place == 0;
    if (field->type == FIELD_U32) return *(const uint32_t *)place == 0;
    if (field->type == FIELD_BOOL) return !*(const bool *)place;
    if (field->type == FIELD_STRUCT) {
        for (size_t i = 0; i < field->schema->field_count; i++)
            if (!is_zero(&field->schema->fields[i], place)) return false;
        return true;
    }
    /* Bytes and text are laid out as arrays of bytes. */
    struct any_array array;
    memcpy(&array, place, sizeof array);
    return array.count == 0;
}

static bool is_left_out(const struct field *field, const void *value)
{
    return field->optional && is_zero(field, value);
}

size_t codec_field_count(const struct schema *schema, const void *value)
{
    size_t count = schema->field_count;
    while (count > 0 && is_left_out(&schema->fields[count - 1], value)) count--;
    return count;
}

void codec_encode(struct buffer *out, const struct schema *schema, const void *value)
{
    msgpack_packer packer = codec_packer(out);
    size_t count = codec_field_count(schema, value);
    if (schema->form != SCHEMA_BARE) msgpack_pack_array(&packer, count);
    /* Most fields are numbers, and each run of them shares one check for room. */
    for (const struct field *field = schema->fields, *end = field + count; field < end; field++) {
        uint8_t *next = buffer_reserve(out, (size_t)(end - field) * MAX_SCALAR_BYTES);
        for (; field < end && field->type < FIELD_BYTES; field++)
            next = put_scalar(next, field->type, (const char *)value + field->offset);
        out->size = (size_t)(next - out->data);
        if (field == end) break;
        encode_compound(out, field, (const char *)value + field->offset);
    }
}

/* Returns how much of `room` is used afterwards. With a NULL `room` it only counts. */
static size_t copy_borrowed(const struct schema *schema, char *value, char *room, size_t used)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (field->type < FIELD_BYTES) continue;
        char *place = value + field->offset;
        if (field->type == FIELD_STRUCT) {
            used = copy_borrowed(field->schema, place, room, used);
            continue;
        }
        bool is_array = field->type == FIELD_ARRAY;
        /* Bytes and text are laid out as arrays of bytes. */
        struct any_array array;
        memcpy(&array, place, sizeof array);
        if (array.count == 0) continue;
        if (is_array) used = (used + 7) & ~(size_t)7;
        size_t item_size = is_array ? field->schema->size : 1;
        if (room != NULL) {
            array.items = memcpy(room + used, array.items, array.count * item_size);
            memcpy(place, &array, sizeof array);
        }
        used += array.count * item_size;
        for (size_t item = 0; is_array && item < array.count; item++)
            used = copy_borrowed(field->schema, array.items + item * item_size, room, used);
    }
    return used;
}

void codec_copy_borrowed(const struct schema *schema, void *value, void *room)
{
    copy_borrowed(schema, value, room, 0);
}

size_t codec_borrowed_size(const struct schema *schema, const void *value)
{
    return copy_borrowed(schema, (char *)value, NULL, 0);
}

void decoder_init(struct decoder *decoder)
{
    INVARIANT(msgpack_zone_init(&decoder->zone, MSGPACK_ZONE_CHUNK_SIZE));
}

void decoder_clear(struct decoder *decoder)
{
    msgpack_zone_clear(&decoder->zone);
}

void decoder_free(struct decoder *decoder)
{
    msgpack_zone_destroy(&decoder->zone);
}

void *decoder_allocate(struct decoder *decoder, size_t size)
{
    /* The zone aligns only to an int, which would misalign pointers after an odd size. */
    char *memory = msgpack_zone_malloc(&decoder->zone, (size + 15) & ~(size_t)7);
    INVARIANT(memory != NULL);
    return memset(memory + (-(uintptr_t)memory & 7), 0, size);
}

bool decoder_unpack(struct decoder *decoder, struct bytes frame, msgpack_object *object)
{
    size_t offset = 0;
    return msgpack_unpack((const char *)frame.data, frame.size, &offset, &decoder->zone, object) ==
           MSGPACK_UNPACK_SUCCESS;
}

static bool is_unset(const msgpack_object *object)
{
    switch (object->type) {
    case MSGPACK_OBJECT_NIL:
        return true;
    case MSGPACK_OBJECT_BOOLEAN:
        return !object->via.boolean;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return object->via.u64 == 0;
    case MSGPACK_OBJECT_STR:
        return object->via.str.size == 0;
    case MSGPACK_OBJECT_BIN:
        return object->via.bin.size == 0;
    case MSGPACK_OBJECT_ARRAY:
        return object->via.array.size == 0;
    default:
        return false;
    }
}

static bool convert(struct decoder *decoder, const msgpack_object *object,
                    const struct schema *schema, char *value);

/* An item's size without the fields that later releases appended. A limit that counted those would
 * make an array that an earlier release has logged unreadable. */
static size_t original_size(const struct schema *schema)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].optional) return schema->fields[i].offset;
    return schema->size;
}

static bool convert_array(struct decoder *decoder, const msgpack_object *object,
                          const struct schema *schema, void *place)
{
    if (object->type != MSGPACK_OBJECT_ARRAY) return false;
    struct any_array array = {.count = object->via.array.size};
    /* One byte on the wire can decode to a whole struct, so limit the memory as well as the count.
     */
    if (array.count * original_size(schema) > FRAME_MAX_ELEMENTS * sizeof(msgpack_object))
        return false;
    if (array.count > 0) array.items = decoder_allocate(decoder, array.count * schema->size);
    memcpy(place, &array, sizeof array);
    for (size_t i = 0; i < array.count; i++)
        if (!convert(decoder, &object->via.array.ptr[i], schema, array.items + i * schema->size))
            return false;
    return true;
}

static bool convert_field(struct decoder *decoder, const msgpack_object *object,
                          const struct field *field, void *place)
{
    msgpack_object_type type = object->type;
    /* A release that lacks an optional field takes any kind of zero in its place, and logs it. */
    if (type == MSGPACK_OBJECT_NIL || (field->optional && is_unset(object))) return true;
    switch (field->type) {
    case FIELD_U64:
        if (type != MSGPACK_OBJECT_POSITIVE_INTEGER) return false;
        *(uint64_t *)place = object->via.u64;
        return true;
    case FIELD_U32:
        if (type != MSGPACK_OBJECT_POSITIVE_INTEGER || object->via.u64 > UINT32_MAX) return false;
        *(uint32_t *)place = (uint32_t)object->via.u64;
        return true;
    case FIELD_BOOL:
        if (type != MSGPACK_OBJECT_BOOLEAN) return false;
        *(bool *)place = object->via.boolean;
        return true;
    case FIELD_BYTES:
        if (type != MSGPACK_OBJECT_BIN && type != MSGPACK_OBJECT_STR) return false;
        *(struct bytes *)place = type == MSGPACK_OBJECT_BIN
                                     ? bytes_of(object->via.bin.ptr, object->via.bin.size)
                                     : bytes_of(object->via.str.ptr, object->via.str.size);
        return true;
    case FIELD_TEXT:
        if (type != MSGPACK_OBJECT_STR) return false;
        memcpy(place, &(struct text){object->via.str.ptr, object->via.str.size},
               sizeof(struct text));
        return true;
    case FIELD_STRUCT:
        return convert(decoder, object, field->schema, place);
    case FIELD_ARRAY:
        return convert_array(decoder, object, field->schema, place);
    }
    return false;
}

static bool convert(struct decoder *decoder, const msgpack_object *object,
                    const struct schema *schema, char *value)
{
    if (schema->form == SCHEMA_BARE) return convert_field(decoder, object, schema->fields, value);
    if (object->type != MSGPACK_OBJECT_ARRAY) return false;
    for (size_t i = 0; i < object->via.array.size; i++) {
        const msgpack_object *item = &object->via.array.ptr[i];
        if (i < schema->field_count) {
            const struct field *field = &schema->fields[i];
            if (!convert_field(decoder, item, field, value + field->offset)) return false;
        } else if (schema->form == SCHEMA_CLOSED && !is_unset(item)) {
            return false;
        }
    }
    return true;
}

bool decoder_convert(struct decoder *decoder, const msgpack_object *object,
                     const struct schema *schema, void *value)
{
    memset(value, 0, schema->size);
    return convert(decoder, object, schema, value);
}

bool decoder_read(struct decoder *decoder, struct bytes input, const struct schema *schema,
                  void *value)
{
    struct bytes rest = input;
    if (plain_read(decoder, &rest, schema, value)) return rest.size == 0;
    struct frame_scanner scanner = {0};
    size_t size = 0;
    msgpack_object object;
    return frame_scan(&scanner, input, input.size, &size) == FRAME_COMPLETE && size == input.size &&
           decoder_unpack(decoder, input, &object) &&
           decoder_convert(decoder, &object, schema, value);
}
