/* handles/base/unsaved.h: what the next save must write and erase. */
#pragma once

#include "handles/state.h"

/* Larger contents are stored apart from their node or handle, so that a grant or a new child does
 * not rewrite them. */
#define INLINE_CONTENTS 512

/* Room for a kind, a path and the byte that marks contents stored apart. */
struct record_key {
    size_t size;
    uint8_t data[PAWL_MAX_PATH + 2];
};

struct erasure {
    uint16_t key_size;
    bool stored_apart;
};

/* `bytes` is about how much it would take beyond a record's fixed fields. */
void unsaved_mark(struct handles *handles, struct record *record, size_t bytes);
void unsaved_mark_node(struct handles *handles, struct node *node, bool contents_too);
void unsaved_mark_handle(struct handles *handles, struct handle *handle, bool value_too);
/* Its object is going. */
void unsaved_erase(struct handles *handles, struct record *record);
/* Takes it off the list. */
void unsaved_clear(struct handles *handles, struct record *record);

void record_key_of(const struct record *record, struct record_key *key);
void record_key_numbered(enum record_kind kind, uint64_t number, struct record_key *key);
