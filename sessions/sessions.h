/* sessions/sessions.h: the replicated table of sessions. It is deterministic, does no I/O and reads
 * no clock. Callers may read a session's fields, and change them only through these functions, so
 * that every change is saved. One thread only. */
#pragma once

#include "common/api/status.h"
#include "common/base/records.h"
#include "sessions/result_cache.h"

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

enum session_state {
    SESSION_LIVE,
    SESSION_EVICTED, /* Its lease is never renewed again, but it keeps its locks until it ends. */
    SESSION_ENDED,   /* Kept until its handles and nodes have been swept. */
};

/* What a session is made with. A resume replaces the origin and the lease. */
struct session_terms {
    struct bytes nonce; /* The client's, so that a repeated request finds the same session. */
    struct origin origin;
    uint32_t lease_ms;
    uint64_t last_number; /* Its first change has the number after this. */
    struct bytes secret;  /* By secret_hash. Empty unless it can be resumed or is carried. */
    bool carried;
};

/* One client's use of a session, from a resume until the next. All zero for its creator's. */
struct tenancy {
    uint64_t id;     /* The client's choice. */
    uint64_t number; /* Its first change has the number after this. */
    /* If the session had handles at the resume, their users may believe for this long that they
     * hold locks through those numbered up to `former_handle`. Otherwise both are zero. */
    uint32_t former_lease_ms;
    uint64_t former_handle;
};

struct number_range {
    uint64_t after;
    uint64_t through;
};

struct session {
    uint64_t id;
    enum session_state state;
    bool carried; /* It is never attached or resumed, and `results` holds its receipts. */
    struct result_cache results;
    struct bytes nonce;
    struct bytes secret;
    struct tenancy tenancy;
    struct origin origin;
    uint32_t lease_ms;
    uint64_t since_ms;   /* When it was made, by the time in the log. */
    struct lease *lease; /* The master's timing of it; NULL on a follower. Not replicated. */

    /* The rest is private to sessions/. */
    struct session_tally *tally; /* Its principal's totals. */
    char *origin_texts;          /* Holds the host, the label and the gateway. */
    RB_ENTRY(session) by_id;
    RB_ENTRY(session) by_nonce;
    TAILQ_ENTRY(session) in_unsaved;
    bool unsaved; /* It has changed since the last save. */
    bool stored;  /* It has been saved at least once, so its removal must erase a record. */
    struct number_range stored_apart; /* The results that have records of their own. */
};

/* One principal's sessions together. */
struct session_use {
    uint64_t sessions;
    size_t result_bytes;
};

bool session_terms_are_valid(const struct session_terms *terms);
/* The same for the terms of a resume, which have a secret and no nonce. */
bool session_terms_can_resume(const struct session_terms *terms);

struct sessions *sessions_create(void);
void sessions_destroy(struct sessions *sessions);

/* Copies the terms, which must be valid. The id and the principal's nonce must be new. */
struct session *sessions_add(struct sessions *sessions, uint64_t id,
                             const struct session_terms *terms, uint64_t since_ms);
/* Hands it to a new tenant, with the origin and the lease of `terms`. Its results are
 * forgotten, and a whole window of numbers is skipped, so that no change that the former tenant has
 * sent can ever be the next. `last_handle` is zero if it has no handles. */
void sessions_resume(struct sessions *sessions, struct session *session, uint64_t tenancy,
                     const struct session_terms *terms, uint64_t last_handle);
/* Ending a session forgets its results. */
void sessions_set_state(struct sessions *sessions, struct session *session,
                        enum session_state state);
/* As result_cache_add and result_cache_confirm. */
void sessions_record(struct sessions *sessions, struct session *session, struct bytes result);
void sessions_confirm(struct sessions *sessions, struct session *session, uint64_t number);
void sessions_remove(struct sessions *sessions, struct session *session);

/* Each gives NULL if there is none. */
struct session *sessions_find(struct sessions *sessions, uint64_t id);
struct session *sessions_find_nonce(struct sessions *sessions, struct text principal,
                                    struct bytes nonce);
/* The session that `carrier` carries the request for; `hash` is that of the request's secret. One
 * that has ended is PAWL_SESSION_GONE, as is one that was evicted unless the request lets go. */
enum pawl_status sessions_find_carried(struct sessions *sessions, const struct session *carrier,
                                       const struct request *request, struct bytes hash,
                                       struct session **found, struct refusal *refusal);
/* The session with the lowest id above `id`. */
struct session *sessions_after(struct sessions *sessions, uint64_t id);
uint64_t sessions_count(const struct sessions *sessions);
size_t sessions_result_bytes(const struct sessions *sessions);
struct session_use sessions_use(const struct sessions *sessions, struct text principal);

/* Writes the records that have changed since the last save. */
void sessions_save(struct sessions *sessions, struct record_sink *sink);
size_t sessions_unsaved_records(const struct sessions *sessions);
size_t sessions_unsaved_bytes(const struct sessions *sessions);
/* Takes the records in key order. False if one is damaged. */
bool sessions_load(struct sessions *sessions, struct bytes key, struct bytes value);
/* False if a record was missing. */
bool sessions_finish_load(const struct sessions *sessions);
