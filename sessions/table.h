/* sessions/table.h: the table's layout, shared by the code that changes it and the code that stores
 * it. Private to sessions/. */
#pragma once

#include "common/wire/codec.h"
#include "sessions/sessions.h"

/* A session's record holds its results while they come to no more than this. */
#define INLINE_RESULT_BYTES 4096

struct removed_session {
    uint64_t id;
    struct number_range stored_apart;
};

struct sessions {
    RB_HEAD(session_ids, session) by_id;
    RB_HEAD(session_nonces, session) by_nonce;
    struct session_tally *tallies;
    uint64_t count;
    size_t result_bytes; /* In all sessions' result caches. */

    TAILQ_HEAD(, session) unsaved;
    size_t unsaved_count;
    size_t unsaved_result_bytes; /* Of results that the next save will store apart. */
    struct buffer removed;   /* A struct removed_session for each stored session that is gone. */
    struct session *loading; /* The session whose results are the next records; or NULL. */
    struct decoder decoder;
};

void table_mark_saved(struct sessions *sessions, struct session *session);
/* Gives a session that was just added its stored results. */
void table_adopt_results(struct sessions *sessions, struct session *session,
                         struct result_cache results);
