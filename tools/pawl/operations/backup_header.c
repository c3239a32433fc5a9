#include "tools/pawl/operations/backup_header.h"

#include "common/base/hash.h"
#include "common/wire/codec.h"

#include <unistd.h>

enum {
    MAX_HEADER_BYTES = 4096,
    SIZES_BYTES = 8,
    KEY_BYTES = 1,
    CHECKSUM_BYTES = 8
};

static const struct schema header_schema =
    SCHEMA(SCHEMA_OPEN, struct backup_summary, FIELD(struct backup_summary, format),
           FIELD(struct backup_summary, cell_version), FIELD(struct backup_summary, cell),
           FIELD(struct backup_summary, lineage));

/* Empty unless `record` starts with a sound record whose key is "b". */
static struct bytes header_value(struct bytes record)
{
    if (record.size < SIZES_BYTES + KEY_BYTES + CHECKSUM_BYTES) return (struct bytes){0};
    uint64_t sizes = buffer_read_u64(record.data);
    uint64_t value_size = sizes & UINT32_MAX;
    uint64_t end = SIZES_BYTES + KEY_BYTES + value_size;
    bool is_sound = sizes >> 32 == KEY_BYTES && record.data[SIZES_BYTES] == 'b' &&
                    end + CHECKSUM_BYTES <= record.size &&
                    buffer_read_u64(record.data + end) == hash_checksum(bytes_of(record.data, end));
    return bytes_of(record.data + SIZES_BYTES + KEY_BYTES, is_sound ? value_size : 0);
}

bool backup_header_read(int descriptor, struct backup_summary *header)
{
    const struct bytes magic = text_bytes(TEXT("pawl backup\n"));
    uint8_t first[MAX_HEADER_BYTES];
    ssize_t size = pread(descriptor, first, sizeof first, 0);
    struct bytes start = bytes_of(first, size > 0 ? (size_t)size : 0);
    if (!bytes_start_with(start, magic)) return false;
    struct bytes value = header_value(bytes_after(start, magic.size));
    struct decoder decoder;
    decoder_init(&decoder);
    bool is_sound = value.size > 0 && decoder_read(&decoder, value, &header_schema, header);
    decoder_free(&decoder);
    return is_sound;
}
