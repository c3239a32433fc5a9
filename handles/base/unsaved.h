/* handles/base/unsaved.h: what the next save must write and erase. Each stored object embeds a
 * record_state. The part that alters the object marks it here, and records/save.c encodes it later,
 * so an object that is altered many times between two saves is written once. */
#pragma once

#include "handles/base/contents.h"

/* Larger contents are stored apart from their node or handle, so that a grant or a new child does
 * not rewrite them. */
#define INLINE_CONTENTS 512

/* The first byte of a key. Records load in key order, and each refers only to earlier kinds. */
enum record_kind {
    RECORD_ACCOUNT = 'a',
    RECORD_CELL = 'c',
    RECORD_DELAY = 'd',
    RECORD_NODE = 'n',
    RECORD_SESSION = 's',
    RECORD_HANDLE = 't',
    RECORD_TRAIL_BLOCK = 'x',
    RECORD_HISTORY_START = 'y',
    RECORD_HISTORY_CHUNK = 'z',
};

/* How an object stands with the store. Every node has one, so it is packed. */
struct __attribute__((packed, aligned(2))) record_state {
    uint32_t slot; /* Its place among the unsaved records, from 1; zero if it is not one of them. */
    uint8_t kind;  /* An enum record_kind: the type of the object that embeds this. */
    bool stored : 1;
    bool stored_apart : 1; /* Its contents have a record of their own. */
    bool contents_unsaved : 1;
};

struct unsaved_record {
    struct record_state *record;
    uint32_t bytes;
    bool is_node;
};

/* Room for a kind, a path and the byte that marks contents stored apart. */
struct record_key {
    size_t size;
    uint8_t data[PAWL_MAX_PATH + 2];
};

struct erasure {
    uint16_t key_size;
    bool stored_apart;
};

struct unsaved {
    struct buffer records;  /* Of struct unsaved_record, in no order. */
    struct buffer erasures; /* Of struct erasure, each followed by its key. */
    size_t count;           /* Of records and erasures. */
    size_t bytes;           /* An estimate of their size. */
};

static inline bool record_is_unsaved(const struct record_state *record)
{
    return record->slot != 0;
}

void unsaved_free(struct unsaved *unsaved);
/* `bytes` is about how much the record would take beyond its fixed fields. */
void unsaved_mark(struct unsaved *unsaved, struct record_state *record, size_t bytes);
/* The same for a record with contents, which are `written` if they are new. */
void unsaved_mark_with_contents(struct unsaved *unsaved, struct record_state *record, size_t bytes,
                                const struct contents *contents, bool written);
/* Call one of these before freeing the object. The last argument is its key, after the kind. */
void unsaved_erase_named(struct unsaved *unsaved, struct record_state *record, struct text name);
void unsaved_erase_numbered(struct unsaved *unsaved, struct record_state *record, uint64_t number);
/* Takes the record off the list. */
void unsaved_clear(struct unsaved *unsaved, struct record_state *record);

void record_key_named(enum record_kind kind, struct text name, struct record_key *key);
void record_key_numbered(enum record_kind kind, uint64_t number, struct record_key *key);
