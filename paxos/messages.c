#include "paxos/messages.h"

#include "paxos/config_state.h"

static const struct schema header_schema =
    SCHEMA(SCHEMA_OPEN, struct header, FIELD(struct header, incarnation),
           FIELD(struct header, ballot), FIELD(struct header, chosen));

#define HEADER_FIELD STRUCT_FIELD(struct message, header, header_schema)
#define PART(member) FIELD(struct message, member)
#define PAGE_FIELDS PART(page.first), ARRAY_FIELD(struct message, page.entries, paxos_entry_schema)
#define FORM(name, ...)                                                                            \
    {                                                                                              \
        {PAXOS_METHOD_PREFIX name, sizeof(PAXOS_METHOD_PREFIX name) - 1},                          \
            SCHEMA(SCHEMA_OPEN, struct message, __VA_ARGS__)                                       \
    }

static const struct {
    struct text method;
    struct schema schema;
} forms[MESSAGE_UNKNOWN] = {
    [MESSAGE_ACCEPT] = FORM("accept", HEADER_FIELD, PAGE_FIELDS, PART(read_barrier), PART(stream),
                            PART(epoch), PART(urgent), PART(behind), PART(keep_from)),
    [MESSAGE_ACCEPTED] =
        FORM("accepted", HEADER_FIELD, PART(received), PART(durable), PART(read_barrier),
             PART(stream), PART(blank), PART(stalled), PART(reluctant)),
    [MESSAGE_HELLO] =
        FORM("hello", HEADER_FIELD, PART(version), PART(founders_hash), PART(your_incarnation)),
    [MESSAGE_REFUSE] = FORM("refuse", HEADER_FIELD, PART(your_incarnation), PART(removed)),
    [MESSAGE_PRE_VOTE] = FORM("canvass", HEADER_FIELD, PART(nonce)),
    [MESSAGE_PRE_VOTE_GRANTED] = FORM("support", HEADER_FIELD, PART(nonce)),
    [MESSAGE_PREPARE] = FORM("prepare", HEADER_FIELD, PART(page.first)),
    [MESSAGE_PROMISE] = FORM("promise", HEADER_FIELD, PAGE_FIELDS, PART(more)),
    [MESSAGE_FETCH] = FORM("fetch", HEADER_FIELD, PART(page.first), PART(urgent)),
    [MESSAGE_CATCH_UP] = FORM("teach", HEADER_FIELD, PAGE_FIELDS),
    [MESSAGE_RESIGN] = FORM("resign", HEADER_FIELD),
    [MESSAGE_TAKE_OVER] = FORM("take_over", HEADER_FIELD),
};

void paxos_message_write(struct buffer *out, const struct message *message)
{
    rpc_write_notification(out, forms[message->type].method, &forms[message->type].schema, message);
}

static bool page_valid(const struct message *message)
{
    for (size_t i = 0; i < message->page.entries.count; i++) {
        const struct paxos_entry *entry = &message->page.entries.items[i];
        if (entry->value.size > PAXOS_MAX_VALUE_BYTES || entry->ballot > message->header.ballot)
            return false;
    }
    return message->page.first < SLOT_LIMIT;
}

static bool meaningful(const struct message *message, uint32_t sender)
{
    const struct header *header = &message->header;
    const struct paxos_page *page = &message->page;
    if (header->incarnation == 0 || header->chosen >= SLOT_LIMIT || !page_valid(message))
        return false;
    bool own_ballot = ballot_owner(header->ballot) == sender;
    switch (message->type) {
    case MESSAGE_ACCEPT:
        return own_ballot && (page->first > 0 || page->entries.count == 0);
    case MESSAGE_ACCEPTED:
        return message->received < SLOT_LIMIT && message->durable <= message->received;
    case MESSAGE_PREPARE:
        return own_ballot && page->first > 0;
    case MESSAGE_PROMISE:
        return page->first > 0 && (page->entries.count > 0 || !message->more);
    case MESSAGE_FETCH:
        return page->first > 0;
    case MESSAGE_CATCH_UP:
        return page->first > 0 && page->first + page->entries.count - 1 <= header->chosen;
    case MESSAGE_RESIGN:
    case MESSAGE_TAKE_OVER:
        return own_ballot;
    default:
        return true;
    }
}

bool paxos_message_read(struct decoder *decoder, const struct rpc_message *input, uint32_t sender,
                        struct message *message)
{
    if (input->type != RPC_NOTIFICATION) return false;
    for (enum message_type type = 0; type < MESSAGE_UNKNOWN; type++) {
        if (!text_equal(input->method, forms[type].method)) continue;
        if (!decoder_convert(decoder, &input->body, &forms[type].schema, message)) return false;
        message->type = type;
        return meaningful(message, sender);
    }
    *message = (struct message){.type = MESSAGE_UNKNOWN};
    return true;
}
