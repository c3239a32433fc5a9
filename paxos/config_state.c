#include "paxos/config_state.h"

#include "common/base/invariant.h"

struct member_record {
    uint32_t number;
    uint64_t incarnation;
    struct text address;
    bool voter;
    bool founder;
    bool leaving;
    uint32_t replaces;
};

struct members_record {
    ARRAY_OF(struct member_record) list;
    uint32_t next_number;
};

struct state_record {
    uint64_t slot;
    uint64_t epoch;
    bool unbroken;
    uint32_t version;
    uint64_t members_slot;
    struct members_record members;
};

static const struct schema member_schema =
    SCHEMA(SCHEMA_OPEN, struct member_record, FIELD(struct member_record, number),
           FIELD(struct member_record, incarnation), FIELD(struct member_record, address),
           FIELD(struct member_record, voter), FIELD(struct member_record, founder),
           FIELD(struct member_record, leaving), FIELD(struct member_record, replaces));

static const struct schema members_schema = SCHEMA(
    SCHEMA_OPEN, struct members_record, ARRAY_FIELD(struct members_record, list, member_schema),
    FIELD(struct members_record, next_number));

static const struct schema state_schema =
    SCHEMA(SCHEMA_OPEN, struct state_record, FIELD(struct state_record, slot),
           FIELD(struct state_record, epoch), FIELD(struct state_record, unbroken),
           FIELD(struct state_record, version), FIELD(struct state_record, members_slot),
           STRUCT_FIELD(struct state_record, members, members_schema));

bool members_address_valid(struct text address)
{
    return address.size > 0 && address.size <= PAXOS_MAX_ADDRESS_BYTES &&
           text_is_printable(address);
}

const struct paxos_member *members_find(const struct paxos_members *members, uint32_t number)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].number == number) return &members->items[i];
    return NULL;
}

struct paxos_member *members_insert(struct paxos_members *members, uint32_t number,
                                    struct text address)
{
    INVARIANT(members->count < PAXOS_MAX_MEMBERS && members_address_valid(address));
    size_t place = members->count++;
    for (; place > 0 && members->items[place - 1].number > number; place--)
        members->items[place] = members->items[place - 1];
    struct paxos_member *member = &members->items[place];
    *member = (struct paxos_member){.number = number};
    memcpy(member->address, address.data, address.size);
    if (number >= members->next_number) members->next_number = number + 1;
    return member;
}

void members_remove(struct paxos_members *members, uint32_t number)
{
    size_t kept = 0;
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].number != number) members->items[kept++] = members->items[i];
    members->count = kept;
}

bool members_have_removed(const struct paxos_members *members, uint32_t number)
{
    return number != 0 && number < members->next_number && members_find(members, number) == NULL;
}

bool members_are_changing(const struct paxos_members *members)
{
    for (size_t i = 0; i < members->count; i++)
        if (!members->items[i].voter || members->items[i].leaving) return true;
    return false;
}

size_t members_voters(const struct paxos_members *members)
{
    size_t voters = 0;
    for (size_t i = 0; i < members->count; i++) voters += members->items[i].voter;
    return voters;
}

static struct members_record members_to_record(const struct paxos_members *members,
                                               struct member_record list[PAXOS_MAX_MEMBERS])
{
    for (size_t i = 0; i < members->count; i++) {
        const struct paxos_member *member = &members->items[i];
        list[i] = (struct member_record){
            .number = member->number,
            .incarnation = member->incarnation,
            .address = text_of(member->address),
            .voter = member->voter,
            .founder = member->founder,
            .leaving = member->leaving,
            .replaces = member->replaces,
        };
    }
    return (struct members_record){{list, members->count}, members->next_number};
}

static bool members_from_record(const struct members_record *record, struct paxos_members *members)
{
    *members = (struct paxos_members){.next_number = record->next_number};
    if (record->list.count > PAXOS_MAX_MEMBERS) return false;
    uint32_t previous = 0;
    for (size_t i = 0; i < record->list.count; i++) {
        const struct member_record *item = &record->list.items[i];
        if (item->number <= previous || item->number >= record->next_number ||
            !members_address_valid(item->address))
            return false;
        previous = item->number;
        struct paxos_member *member = members_insert(members, item->number, item->address);
        member->incarnation = item->incarnation;
        member->voter = item->voter;
        member->founder = item->founder;
        member->leaving = item->leaving;
        member->replaces = item->replaces;
    }
    return members_voters(members) > 0;
}

void members_encode(struct buffer *out, const struct paxos_members *members)
{
    struct member_record list[PAXOS_MAX_MEMBERS];
    struct members_record record = members_to_record(members, list);
    codec_encode(out, &members_schema, &record);
}

void config_state_encode(struct buffer *out, const struct config_state *state)
{
    struct member_record list[PAXOS_MAX_MEMBERS];
    struct state_record record = {
        .slot = state->slot,
        .epoch = state->epoch,
        .unbroken = state->unbroken,
        .version = state->version,
        .members_slot = state->members_slot,
        .members = members_to_record(&state->members, list),
    };
    codec_encode(out, &state_schema, &record);
}

bool config_state_decode(struct bytes input, struct config_state *state)
{
    struct decoder decoder;
    decoder_init(&decoder);
    struct state_record record = {0};
    bool valid = decoder_read(&decoder, input, &state_schema, &record) &&
                 record.slot < SLOT_LIMIT && record.epoch <= record.slot &&
                 record.members_slot <= record.slot && record.version > 0 &&
                 members_from_record(&record.members, &state->members);
    decoder_free(&decoder);
    state->slot = record.slot;
    state->epoch = record.epoch;
    state->unbroken = record.unbroken;
    state->version = record.version;
    state->members_slot = record.members_slot;
    return valid;
}

static enum paxos_kind apply_members(struct config_state *state, struct bytes value)
{
    struct decoder decoder;
    decoder_init(&decoder);
    struct members_record record;
    struct paxos_members members;
    bool valid = decoder_read(&decoder, value, &members_schema, &record) &&
                 members_from_record(&record, &members);
    decoder_free(&decoder);
    if (!valid) return PAXOS_NOTHING;
    state->members = members;
    state->members_slot = state->slot;
    return PAXOS_MEMBERS;
}

static enum paxos_kind apply_version(struct config_state *state, struct bytes value)
{
    uint64_t version = value.size == sizeof version ? buffer_read_u64(value.data) : 0;
    if (version <= state->version || version > UINT32_MAX) return PAXOS_NOTHING;
    state->version = (uint32_t)version;
    return PAXOS_VERSION;
}

static enum paxos_kind apply_entry(struct config_state *state, const struct paxos_entry *entry)
{
    state->slot++;
    if (entry->kind == ENTRY_EPOCH) {
        state->epoch++;
        state->unbroken = true;
        return PAXOS_EPOCH;
    }
    /* An entry from another epoch is void. It has taken the slot of one of this epoch's entries,
     * and the later ones may depend on the one that was lost, so the rest of the epoch is void too.
     */
    if (entry->epoch != state->epoch) state->unbroken = false;
    if (!state->unbroken) return PAXOS_NOTHING;
    switch (entry->kind) {
    case ENTRY_VALUE:
        return PAXOS_VALUE;
    case ENTRY_MEMBERS:
        return apply_members(state, entry->value);
    case ENTRY_VERSION:
        return apply_version(state, entry->value);
    default:
        return PAXOS_NOTHING;
    }
}

struct paxos_chosen config_state_apply(struct config_state *state, const struct paxos_entry *entry)
{
    enum paxos_kind kind = apply_entry(state, entry);
    struct bytes value = kind == PAXOS_VALUE ? entry->value : (struct bytes){0};
    return (struct paxos_chosen){state->slot, kind, state->epoch, value};
}
