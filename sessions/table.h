/* sessions/table.h: the table's layout, shared by the code that changes it and the code that stores
 * it. Private to sessions/. */
#pragma once

#include "common/wire/codec.h"
#include "sessions/sessions.h"

/* A session's record holds its outcomes while they come to no more than this. */
#define INLINE_OUTCOME_BYTES 4096

struct removed_session {
    uint64_t id;
    struct number_range stored_apart;
};

struct sessions {
    RB_HEAD(session_ids, session) by_id;
    RB_HEAD(session_nonces, session) by_nonce;
    struct session_tally *tallies;
    uint64_t count;
    size_t outcome_bytes;

    TAILQ_HEAD(, session) unsaved;
    size_t unsaved_count;
    size_t unsaved_outcome_bytes;
    struct buffer removed;   /* A struct removed_session for each stored session that is gone. */
    struct session *loading; /* Some of its outcomes have yet to be loaded. */
    struct decoder decoder;
};

void table_mark_saved(struct sessions *sessions, struct session *session);
/* Gives a session that was just added its stored window. */
void table_adopt_window(struct sessions *sessions, struct session *session, struct window window);
