#include "cell/core/storage/layout.h"

#include "common/base/hash.h"

#include <endian.h>

static const struct schema founder_schema =
    SCHEMA(SCHEMA_OPEN, struct paxos_founder, FIELD(struct paxos_founder, number),
           FIELD(struct paxos_founder, address));

const struct schema folder_schema =
    SCHEMA(SCHEMA_OPEN, struct folder_record, FIELD(struct folder_record, format),
           FIELD(struct folder_record, cell), FIELD(struct folder_record, lineage),
           FIELD(struct folder_record, replica), FIELD(struct folder_record, founding_version),
           FIELD(struct folder_record, joined),
           ARRAY_FIELD(struct folder_record, members, founder_schema));

const struct schema backup_header_schema =
    SCHEMA(SCHEMA_OPEN, struct backup_header, FIELD(struct backup_header, format),
           FIELD(struct backup_header, cell_version), FIELD(struct backup_header, cell),
           FIELD(struct backup_header, lineage), FIELD(struct backup_header, revision),
           FIELD(struct backup_header, nodes), FIELD(struct backup_header, taken_ms),
           ARRAY_FIELD(struct backup_header, members, founder_schema));

bool key_is_journaled(struct bytes key)
{
    return key.size > 0 && key.data[0] >= KEY_INCARNATION && key.data[0] <= KEY_PAXOS;
}

void layout_put_number(struct record_sink *sink, struct bytes key, uint64_t number)
{
    uint64_t big_endian = htobe64(number);
    sink->put(sink, key, bytes_of(&big_endian, sizeof big_endian));
}

bool layout_read_number(struct bytes value, uint64_t *number)
{
    if (value.size != sizeof *number) return false;
    *number = buffer_read_u64(value.data);
    return *number != 0;
}

struct state_prefix state_prefix(uint64_t generation)
{
    struct state_prefix prefix = {{[0] = KEY_STATE, [GENERATION_PREFIX_SIZE] = STATE_MACHINE}};
    uint64_t big_endian = htobe64(generation);
    memcpy(prefix.data + 1, &big_endian, sizeof big_endian);
    return prefix;
}

struct bytes state_prefix_bytes(const struct state_prefix *prefix)
{
    return bytes_of(prefix->data, GENERATION_PREFIX_SIZE);
}

struct bytes state_prefix_machine(const struct state_prefix *prefix)
{
    return bytes_of(prefix->data, sizeof prefix->data);
}

bool state_key_is_shared(struct bytes state_key)
{
    return bytes_start_with(state_key, KEY_OF(STATE_MACHINE)) &&
           machine_record_is_replicated(bytes_after(state_key, 1));
}

uint64_t digest_add(uint64_t digest, struct bytes key, struct bytes value)
{
    uint64_t parts[] = {htobe64(digest), htobe64(hash_checksum(key)),
                        htobe64(hash_checksum(value))};
    return hash_checksum(bytes_of(parts, sizeof parts));
}

struct backup_writer backup_write_header(struct buffer *file, struct backup_header header,
                                         const struct paxos_members *members)
{
    struct paxos_founder listed[PAXOS_MAX_MEMBERS];
    for (size_t i = 0; i < members->count; i++)
        listed[i] =
            (struct paxos_founder){members->items[i].number, text_of(members->items[i].address)};
    header.members.items = listed;
    header.members.count = members->count;
    struct buffer value = {0};
    codec_encode(&value, &backup_header_schema, &header);
    struct backup_writer writer = {file};
    buffer_append(file, BACKUP_MAGIC.data, BACKUP_MAGIC.size);
    backup_write_record(&writer, KEY_OF(STATE_BACKUP_HEADER), buffer_bytes(&value));
    buffer_free(&value);
    return writer;
}

void backup_write_record(struct backup_writer *writer, struct bytes key, struct bytes value)
{
    record_list_put(writer->file, key, value);
    writer->digest = digest_add(writer->digest, key, value);
}

void backup_write_trailer(struct backup_writer *writer)
{
    struct record_writer list = record_writer(writer->file, (struct bytes){0});
    layout_put_number(&list.sink, KEY_OF(STATE_BACKUP_TRAILER), writer->digest);
}

struct state_loader state_loader(const struct machine_settings *settings)
{
    return (struct state_loader){.machine = machine_create(settings)};
}

bool state_loader_add(struct state_loader *loader, struct bytes state_key, struct bytes value)
{
    if (bytes_compare(state_key, buffer_bytes(&loader->last_key)) <= 0) return false;
    loader->last_key.size = 0;
    buffer_append(&loader->last_key, state_key.data, state_key.size);

    if (state_key.data[0] == STATE_MACHINE)
        return machine_load(loader->machine, bytes_after(state_key, 1), value);
    if (!bytes_equal(state_key, KEY_OF(STATE_CONSENSUS))) return false;
    buffer_append(&loader->consensus, value.data, value.size);
    return value.size > 0;
}

void state_loader_free(struct state_loader *loader)
{
    if (loader->machine != NULL) machine_destroy(loader->machine);
    loader->machine = NULL;
    buffer_free(&loader->consensus);
    buffer_free(&loader->last_key);
}
