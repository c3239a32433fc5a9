#include "common/wire/plain.h"

#include <endian.h>
#include <sys/param.h>

/* Below these, no limit of the general decoder can apply. */
#define MAX_INPUT_BYTES FRAME_MAX_ELEMENTS
#define MAX_ITEMS 256
#define MAX_DEPTH 8

/* MessagePack's tags. Those of one type's wider forms follow its first. */
enum {
    TAG_SHORT_ARRAY = 0x90,
    TAG_SHORT_STRING = 0xa0,
    TAG_NIL = 0xc0,
    TAG_FALSE = 0xc2,
    TAG_TRUE = 0xc3,
    TAG_BINARY_8 = 0xc4,
    TAG_UNSIGNED_8 = 0xcc,
    TAG_STRING_8 = 0xd9,
    TAG_ARRAY_16 = 0xdc,
};

struct reader {
    struct decoder *decoder;
    const uint8_t *next;
    const uint8_t *end;
};

/* Reads a number of 1, 2, 4 or 8 bytes, for a `form` of 0 to 3, if that is below `forms`. */
static inline bool read_number(struct reader *reader, unsigned form, unsigned forms,
                               uint64_t *number)
{
    if (form >= forms) return false;
    size_t size = (size_t)1 << form, left = (size_t)(reader->end - reader->next);
    if (left < size) return false;
    uint64_t big_endian = 0;
    if (left >= sizeof big_endian)
        memcpy(&big_endian, reader->next, sizeof big_endian);
    else
        memcpy(&big_endian, reader->next, size);
    *number = be64toh(big_endian) >> (64 - 8 * size);
    reader->next += size;
    return true;
}

static inline bool read_unsigned(struct reader *reader, unsigned tag, uint64_t *number)
{
    *number = tag;
    return tag < 0x80 || read_number(reader, tag - TAG_UNSIGNED_8, 4, number);
}

static inline bool read_count(struct reader *reader, unsigned tag, uint64_t *count)
{
    *count = tag - TAG_SHORT_ARRAY;
    return *count < 16 || (tag == TAG_ARRAY_16 && read_number(reader, 1, 2, count));
}

static inline bool read_bytes(struct reader *reader, unsigned tag, const struct field *field,
                              void *place)
{
    uint64_t size = tag - TAG_SHORT_STRING;
    bool has_size = field->type == FIELD_BYTES
                        ? read_number(reader, tag - TAG_BINARY_8, 3, &size)
                        : size < 32 || read_number(reader, tag - TAG_STRING_8, 3, &size);
    if (!has_size || size > (size_t)(reader->end - reader->next)) return false;
    /* Text is laid out as bytes are. */
    struct bytes bytes = bytes_of(reader->next, size);
    if (size > 0 || !field->optional) memcpy(place, &bytes, sizeof bytes);
    reader->next += size;
    return true;
}

static bool read_value(struct reader *reader, const struct schema *schema, char *value);

static bool read_items(struct reader *reader, unsigned tag, const struct schema *schema,
                       void *place)
{
    uint64_t count;
    if (!read_count(reader, tag, &count) || count > MAX_ITEMS) return false;
    ARRAY_OF(char) array = {.count = count};
    if (count > 0) array.items = decoder_allocate(reader->decoder, count * schema->size);
    memcpy(place, &array, sizeof array);
    for (size_t i = 0; i < count; i++)
        if (!read_value(reader, schema, array.items + i * schema->size)) return false;
    return true;
}

static inline bool read_field(struct reader *reader, const struct field *field, void *place)
{
    if (field->type == FIELD_STRUCT) return read_value(reader, field->schema, place);
    if (reader->next == reader->end) return false;
    unsigned tag = *reader->next++;
    if (field->type == FIELD_U64) return read_unsigned(reader, tag, place);
    if (field->type == FIELD_U32) {
        uint64_t number;
        if (!read_unsigned(reader, tag, &number) || number > UINT32_MAX) return false;
        *(uint32_t *)place = (uint32_t)number;
        return true;
    }
    if (field->type == FIELD_BOOL) {
        *(bool *)place = tag == TAG_TRUE;
        return tag == TAG_TRUE || tag == TAG_FALSE;
    }
    return field->type == FIELD_ARRAY ? read_items(reader, tag, field->schema, place)
                                      : read_bytes(reader, tag, field, place);
}

static bool read_value(struct reader *reader, const struct schema *schema, char *value)
{
    uint64_t count = 1;
    if (schema->form != SCHEMA_BARE &&
        (reader->next == reader->end || !read_count(reader, *reader->next++, &count) ||
         count > schema->field_count))
        return false;
    for (const struct field *field = schema->fields; count > 0; count--, field++)
        if (!read_field(reader, field, value + field->offset)) return false;
    return true;
}

bool plain_read(struct decoder *decoder, struct bytes *rest, const struct schema *schema,
                void *value)
{
    if (rest->size == 0) return false;
    size_t size = rest->size < MAX_INPUT_BYTES ? rest->size : MAX_INPUT_BYTES;
    struct reader reader = {decoder, rest->data, rest->data + size};
    memset(value, 0, schema->size);
    if (!read_value(&reader, schema, value)) return false;
    *rest = bytes_after(*rest, (size_t)(reader.next - rest->data));
    return true;
}

struct unpacker {
    struct reader reader;
    msgpack_object *room;
    size_t room_count;
};

static bool unpack_items(struct unpacker *unpacker, msgpack_object *items, size_t count, int depth);

static inline bool unpack_bytes(struct reader *reader, unsigned tag, msgpack_object *object)
{
    uint64_t size = tag - TAG_SHORT_STRING;
    bool is_text = size < 32 || read_number(reader, tag - TAG_STRING_8, 3, &size);
    if (!is_text && !read_number(reader, tag - TAG_BINARY_8, 3, &size)) return false;
    if (size > (size_t)(reader->end - reader->next)) return false;
    object->type = is_text ? MSGPACK_OBJECT_STR : MSGPACK_OBJECT_BIN;
    if (is_text)
        object->via.str = (msgpack_object_str){(uint32_t)size, (const char *)reader->next};
    else
        object->via.bin = (msgpack_object_bin){(uint32_t)size, (const char *)reader->next};
    reader->next += size;
    return true;
}

static inline bool unpack(struct unpacker *unpacker, msgpack_object *object, int depth)
{
    struct reader *reader = &unpacker->reader;
    if (reader->next == reader->end) return false;
    unsigned tag = *reader->next++;
    uint64_t count;
    if (read_unsigned(reader, tag, &object->via.u64)) {
        object->type = MSGPACK_OBJECT_POSITIVE_INTEGER;
    } else if (read_count(reader, tag, &count)) {
        if (count > unpacker->room_count || depth == MAX_DEPTH) return false;
        object->type = MSGPACK_OBJECT_ARRAY;
        object->via.array = (msgpack_object_array){(uint32_t)count, unpacker->room};
        unpacker->room += count;
        unpacker->room_count -= count;
        return unpack_items(unpacker, object->via.array.ptr, count, depth + 1);
    } else if (tag == TAG_TRUE || tag == TAG_FALSE) {
        *object = (msgpack_object){MSGPACK_OBJECT_BOOLEAN, {.boolean = tag == TAG_TRUE}};
    } else if (tag == TAG_NIL) {
        *object = (msgpack_object){MSGPACK_OBJECT_NIL};
    } else {
        return unpack_bytes(reader, tag, object);
    }
    return true;
}

static bool unpack_items(struct unpacker *unpacker, msgpack_object *items, size_t count, int depth)
{
    for (size_t i = 0; i < count; i++)
        if (!unpack(unpacker, &items[i], depth)) return false;
    return true;
}

/* The objects are built in the zone's free room, which is claimed only for a whole value. */
size_t plain_unpack(struct decoder *decoder, struct bytes input, msgpack_object *object)
{
    const msgpack_zone_chunk_list *chunk = &decoder->zone.chunk_list;
    size_t padding = -(uintptr_t)chunk->ptr % _Alignof(msgpack_object);
    if (input.size == 0 || chunk->free < padding) return 0;
    size_t room_count = MIN((chunk->free - padding) / sizeof *object, MAX_ITEMS);
    struct unpacker unpacker = {{decoder, input.data, input.data + input.size},
                                (msgpack_object *)(void *)(chunk->ptr + padding),
                                room_count};
    if (!unpack_items(&unpacker, object, 1, 0)) return 0;
    msgpack_zone_malloc_no_align(&decoder->zone, (size_t)((char *)unpacker.room - chunk->ptr));
    return (size_t)(unpacker.reader.next - input.data);
}
