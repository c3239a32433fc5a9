/* sessions/table.h: the table's layout, shared by the code that changes it and the code that stores
 * it. Private to sessions/. */
#pragma once

#include "common/wire/codec.h"
#include "sessions/sessions.h"

struct sessions {
    RB_HEAD(session_ids, session) by_id;
    RB_HEAD(session_nonces, session) by_nonce;
    struct session_tally *tallies;
    uint64_t count;

    TAILQ_HEAD(, session) unsaved;
    size_t unsaved_count;
    struct buffer removed; /* The keys of stored sessions that are gone. */
    struct decoder decoder;
};

void table_mark_saved(struct sessions *sessions, struct session *session);
/* Gives a session that was just added its stored window. */
void table_adopt_window(struct session *session, struct window window);
