#include "common/base/buffer.h"

#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->size + extra;
    size_t doubled = buffer->capacity > 0 ? 2 * buffer->capacity : 64;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = memory_resize(buffer->data, buffer->capacity);
}

void buffer_append_u64(struct buffer *buffer, uint64_t value)
{
    uint64_t big_endian = htobe64(value);
    buffer_append(buffer, &big_endian, sizeof big_endian);
}

uint64_t buffer_read_u64(const uint8_t *data)
{
    uint64_t big_endian = 0;
    memcpy(&big_endian, data, sizeof big_endian);
    return be64toh(big_endian);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list first;
    va_list second;
    va_start(first, format);
    va_copy(second, first);
    char *place = (char *)buffer_reserve(buffer, 1);
    size_t room = buffer->capacity - buffer->size;
    int size = vsnprintf(place, room, format, first);
    INVARIANT(size >= 0);
    size_t needed = (size_t)size + 1;
    if (needed > room)
        (void)vsnprintf((char *)buffer_reserve(buffer, needed), needed, format, second);
    buffer->size += (size_t)size;
    va_end(second);
    va_end(first);
}

void buffer_consume(struct buffer *buffer, size_t count)
{
    INVARIANT(count <= buffer->size);
    buffer->size -= count;
    if (count > 0 && buffer->size > 0) memmove(buffer->data, buffer->data + count, buffer->size);
}

void buffer_clear(struct buffer *buffer, size_t keep)
{
    buffer->size = 0;
    if (buffer->capacity > keep) buffer_free(buffer);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
