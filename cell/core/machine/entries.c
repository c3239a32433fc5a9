#include "cell/core/machine/entries.h"

#include "common/base/invariant.h"

#define UINT64_TAG 0xcf
#define TIME_SIZE 9

#define OF(member) FIELD(struct entry, member)
/* Decoding zeroes only what lies before the request. */
#define DECISION(name, least_version, ...)                                                         \
    {                                                                                              \
        {name, sizeof(name) - 1}, least_version,                                                   \
            SCHEMA(SCHEMA_CLOSED, char[offsetof(struct entry, request)], __VA_ARGS__)              \
    }

static const struct {
    struct text name;
    uint32_t least_version;
    struct schema schema;
} decisions[ENTRY_CHANGE] = {
    [ENTRY_CREATE] =
        DECISION("create", CELL_VERSION_1, OF(terms.nonce),
                 STRUCT_FIELD(struct entry, terms.origin, origin_schema), OF(terms.lease_ms),
                 OF(terms.last_number), OPTIONAL_FIELD(struct entry, terms.secret)),
    [ENTRY_CONFIRM] = DECISION("confirm", CELL_VERSION_1, OF(session), OF(number)),
    [ENTRY_EXPIRE] = DECISION("expire", CELL_VERSION_1, OF(session)),
    [ENTRY_SWEEP] = DECISION("sweep", CELL_VERSION_1, OF(session), OF(budget)),
    [ENTRY_END_DELAY] = DECISION("end_delay", CELL_VERSION_1, OF(path), OF(token)),
    [ENTRY_BUDGET] =
        DECISION("budget", CELL_VERSION_2, ARRAY_FIELD(struct entry, voters, voter_budget_schema)),
    [ENTRY_RESUME] =
        DECISION("resume", CELL_VERSION_2, OF(session), OF(tenancy), OF(terms.secret),
                 STRUCT_FIELD(struct entry, terms.origin, origin_schema), OF(terms.lease_ms)),
    [ENTRY_LAPSE] = DECISION("lapse", CELL_VERSION_2, OF(path), OF(token)),
    [ENTRY_GO_ON] = DECISION("go_on", CELL_VERSION_2, OF(path)),
    [ENTRY_BACKUP] = DECISION("backup", CELL_VERSION_2, OF(stored_ms)),
};

void entries_begin(struct buffer *batch)
{
    INVARIANT(batch->size == 0);
    const uint8_t time[TIME_SIZE] = {UINT64_TAG};
    buffer_append(batch, time, sizeof time);
}

void entries_set_time(struct buffer *batch, uint64_t time_ms)
{
    size_t size = batch->size;
    batch->size = 1;
    buffer_append_u64(batch, time_ms);
    batch->size = size;
}

void entries_write(struct buffer *batch, const struct entry *entry)
{
    INVARIANT(entry->type < ENTRY_CHANGE);
    rpc_write_notification(batch, decisions[entry->type].name, &decisions[entry->type].schema,
                           entry);
}

uint32_t entries_least_version(const struct entry *entry)
{
    if (entry->type == ENTRY_CREATE &&
        (entry->terms.secret.size > 0 || entry->terms.origin.gateway.size > 0))
        return CELL_VERSION_2;
    return entry->type == ENTRY_CHANGE ? methods[entry->request.method].least_version
                                       : decisions[entry->type].least_version;
}

bool entries_read_time(struct bytes *rest, uint64_t *time_ms)
{
    if (rest->size < TIME_SIZE || rest->data[0] != UINT64_TAG) return false;
    *time_ms = buffer_read_u64(rest->data + 1);
    *rest = bytes_after(*rest, TIME_SIZE);
    return true;
}

static bool read_decision(struct decoder *decoder, const struct rpc_message *message,
                          struct entry *entry)
{
    for (enum entry_type type = 0; type < ENTRY_CHANGE; type++) {
        if (!text_equal(decisions[type].name, message->method)) continue;
        bool fits = decoder_convert(decoder, &message->body, &decisions[type].schema, entry);
        entry->type = type;
        return fits;
    }
    return false;
}

bool entries_read(struct decoder *decoder, struct bytes *rest, struct entry *entry)
{
    struct frame_scanner scanner = {0};
    struct rpc_message message;
    if (rpc_read(decoder, &scanner, *rest, rest->size, &message) != FRAME_COMPLETE) return false;
    *rest = bytes_after(*rest, message.frame.size);
    if (message.type == RPC_NOTIFICATION) return read_decision(decoder, &message, entry);
    entry->type = ENTRY_CHANGE;
    return message.type == RPC_REQUEST &&
           request_read(decoder, &message, &entry->request) == PAWL_OK &&
           methods[entry->request.method].class == CLASS_CHANGE;
}
