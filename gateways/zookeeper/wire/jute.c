#include "gateways/zookeeper/wire/jute.h"

#include <endian.h>

#define NULL_LENGTH (-1)

static struct bytes take(struct jute_reader *reader, size_t size)
{
    if (size > reader->rest.size) reader->failed = true;
    if (reader->failed) return (struct bytes){0};
    struct bytes taken = bytes_of(size > 0 ? (const void *)reader->rest.data : "", size);
    reader->rest = bytes_after(reader->rest, size);
    return taken;
}

static void take_into(struct jute_reader *reader, void *value, size_t size)
{
    struct bytes taken = take(reader, size);
    if (taken.size > 0) memcpy(value, taken.data, size);
}

bool jute_read_bool(struct jute_reader *reader)
{
    uint8_t value = 0;
    take_into(reader, &value, sizeof value);
    return value != 0;
}

int32_t jute_read_int(struct jute_reader *reader)
{
    uint32_t value = 0;
    take_into(reader, &value, sizeof value);
    return (int32_t)be32toh(value);
}

int64_t jute_read_long(struct jute_reader *reader)
{
    uint64_t value = 0;
    take_into(reader, &value, sizeof value);
    return (int64_t)be64toh(value);
}

struct bytes jute_read_bytes(struct jute_reader *reader)
{
    int32_t length = jute_read_int(reader);
    return length == NULL_LENGTH ? (struct bytes){0} : take(reader, (uint32_t)length);
}

struct text jute_read_text(struct jute_reader *reader)
{
    return bytes_text(jute_read_bytes(reader));
}

size_t jute_read_count(struct jute_reader *reader, size_t least_item_bytes)
{
    int32_t count = jute_read_int(reader);
    if (count == NULL_LENGTH) return 0;
    if ((uint32_t)count > reader->rest.size / least_item_bytes) reader->failed = true;
    return reader->failed ? 0 : (size_t)count;
}

void jute_write_bool(struct buffer *out, bool value)
{
    uint8_t byte = value;
    buffer_append(out, &byte, sizeof byte);
}

void jute_write_int(struct buffer *out, int32_t value)
{
    uint32_t encoded = htobe32((uint32_t)value);
    buffer_append(out, &encoded, sizeof encoded);
}

void jute_write_long(struct buffer *out, int64_t value)
{
    uint64_t encoded = htobe64((uint64_t)value);
    buffer_append(out, &encoded, sizeof encoded);
}

void jute_write_bytes(struct buffer *out, struct bytes bytes)
{
    jute_write_int(out, (int32_t)bytes.size);
    buffer_append(out, bytes.data, bytes.size);
}

void jute_write_text(struct buffer *out, struct text text)
{
    jute_write_bytes(out, text_bytes(text));
}

void jute_write_null(struct buffer *out)
{
    jute_write_int(out, NULL_LENGTH);
}

void jute_rewrite_int(struct buffer *out, size_t offset, int32_t value)
{
    uint32_t encoded = htobe32((uint32_t)value);
    memcpy(out->data + offset, &encoded, sizeof encoded);
}

size_t jute_begin_frame(struct buffer *out)
{
    size_t start = out->size;
    jute_write_int(out, 0);
    return start;
}

void jute_end_frame(struct buffer *out, size_t start)
{
    jute_rewrite_int(out, start, (int32_t)(out->size - start - sizeof(int32_t)));
}
