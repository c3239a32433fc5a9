/* common/base/buffer.h: bytes that grow at the end. Zeroed, a buffer is empty and ready. Growing
 * may move it, so a view of it lasts only until the next append. */
#pragma once

#include "common/base/bytes.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` more bytes; the caller adds to `size` what it fills. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->data == NULL || buffer->capacity - buffer->size < extra) buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0) return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_of(buffer->data, buffer->size);
}

/* Big-endian, so that keys sort as their numbers do. */
void buffer_append_u64(struct buffer *buffer, uint64_t value);
uint64_t buffer_read_u64(const uint8_t *data);
/* Appends text, and keeps a terminator just past `size`. */
__attribute__((format(printf, 2, 3))) void buffer_format(struct buffer *buffer, const char *format,
                                                         ...);
/* Drops `count` bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t count);
/* Empties it, and gives the memory back if there is more than `keep` bytes of it. */
void buffer_clear(struct buffer *buffer, size_t keep);
void buffer_free(struct buffer *buffer);
