#include "cell/core/storage/record_list.h"

#include "common/base/hash.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#define SIZES_SIZE 8
#define ERASED UINT32_MAX

static void append(struct buffer *list, struct bytes prefix, struct bytes key, struct bytes value,
                   bool erased)
{
    uint64_t key_size = prefix.size + key.size;
    INVARIANT(key_size < ERASED && value.size < ERASED);
    size_t start = list->size;
    buffer_append_u64(list, key_size << 32 | (erased ? ERASED : value.size));
    buffer_append(list, prefix.data, prefix.size);
    buffer_append(list, key.data, key.size);
    buffer_append(list, value.data, value.size);
    buffer_append_u64(list, hash_checksum(bytes_after(buffer_bytes(list), start)));
}

void record_list_put(struct buffer *list, struct bytes key, struct bytes value)
{
    append(list, (struct bytes){0}, key, value, false);
}

bool record_list_next(struct bytes *list, struct record *record)
{
    if (list->size < SIZES_SIZE) return false;
    uint64_t sizes = buffer_read_u64(list->data);
    bool erased = (uint32_t)sizes == ERASED;
    uint64_t key_size = sizes >> 32;
    uint64_t value_size = erased ? 0 : (uint32_t)sizes;
    uint64_t summed = SIZES_SIZE + key_size + value_size;
    if (list->size < summed + RECORD_CHECKSUM_SIZE) return false;

    const uint8_t *key = list->data + SIZES_SIZE;
    *record =
        (struct record){bytes_of(key, key_size), bytes_of(key + key_size, value_size), erased};
    if (record_checksum(record) != hash_checksum(bytes_of(list->data, summed))) return false;
    *list = bytes_after(*list, summed + RECORD_CHECKSUM_SIZE);
    return true;
}

uint64_t record_list_first_size(struct bytes list)
{
    uint64_t sizes = list.size >= SIZES_SIZE ? buffer_read_u64(list.data) : 0;
    uint64_t value_size = (uint32_t)sizes == ERASED ? 0 : (uint32_t)sizes;
    return SIZES_SIZE + (sizes >> 32) + value_size + RECORD_CHECKSUM_SIZE;
}

uint64_t record_checksum(const struct record *record)
{
    return buffer_read_u64(record->value.data + record->value.size);
}

static void writer_put(struct record_sink *sink, struct bytes key, struct bytes value)
{
    struct record_writer *writer = CONTAINER_OF(sink, struct record_writer, sink);
    append(writer->list, writer->prefix, key, value, false);
}

static void writer_erase(struct record_sink *sink, struct bytes key)
{
    struct record_writer *writer = CONTAINER_OF(sink, struct record_writer, sink);
    append(writer->list, writer->prefix, key, (struct bytes){0}, true);
}

struct record_writer record_writer(struct buffer *list, struct bytes prefix)
{
    return (struct record_writer){{writer_put, writer_erase}, list, prefix};
}
