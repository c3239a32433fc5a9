#include "cell/core/machine/entries.h"
#include "tests/fuzz/support/input.h"

static void take_decision(struct bytes *input, struct buffer *batch, enum entry_type type)
{
    struct entry entry = {type};
    entry.terms.nonce = take_word(input);
    entry.terms.origin.principal = bytes_text(take_word(input));
    entry.terms.lease_ms = (uint32_t)take_number(input);
    entry.session = take_number(input);
    entry.number = entry.token = entry.terms.last_number = take_number(input);
    entry.budget = (uint32_t)take_number(input);
    entry.path = bytes_text(take_word(input));
    entry.terms.secret = take_word(input);
    entry.tenancy = take_number(input);
    entries_write(batch, &entry);
}

void take_batch(struct bytes *input, struct decoder *arena, struct buffer *batch)
{
    entries_begin(batch);
    for (size_t left = take_byte(input) % 8; left > 0; left--) {
        uint8_t choice = take_byte(input);
        if (choice >= 240) {
            take_damage(input, batch, 0);
        } else if (choice >= 160) {
            take_decision(input, batch, choice % ENTRY_CHANGE);
        } else {
            struct request request = take_request(input, arena, choice % METHOD_COUNT);
            request_write(batch, 1, &request);
        }
    }
}
