#include "common/api/methods.h"
#include "common/api/secret.h"
#include "common/base/hash.h"
#include "common/base/invariant.h"
#include "sessions/table.h"

#include <stdlib.h>
#include <sys/param.h>

struct session_tally {
    UT_hash_handle hh;
    struct session_use use;
    char principal[];
};

static int compare_ids(const struct session *left, const struct session *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

static int compare_nonces(const struct session *left, const struct session *right)
{
    int order = bytes_compare(left->nonce, right->nonce);
    if (order != 0) return order;
    return bytes_compare(text_bytes(left->origin.principal), text_bytes(right->origin.principal));
}

RB_GENERATE_INTERNAL(session_ids, session, by_id, compare_ids, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(session_nonces, session, by_nonce, compare_nonces,
                     __attribute__((unused)) static)

static bool has_principal_and_lease(const struct session_terms *terms)
{
    return (terms->origin.gateway.size == 0 || name_is_valid(terms->origin.gateway)) &&
           name_is_valid(terms->origin.principal) && terms->lease_ms >= PAWL_MIN_LEASE_MS &&
           terms->lease_ms <= PAWL_MAX_LEASE_MS;
}

bool session_terms_are_valid(const struct session_terms *terms)
{
    return terms->nonce.size == NONCE_SIZE && has_principal_and_lease(terms) &&
           (terms->secret.size == 0 || terms->secret.size == PAWL_SECRET_SIZE);
}

bool session_terms_can_resume(const struct session_terms *terms)
{
    return terms->secret.size == PAWL_SECRET_SIZE && has_principal_and_lease(terms);
}

struct sessions *sessions_create(void)
{
    struct sessions *sessions = memory_zeroed(sizeof *sessions);
    TAILQ_INIT(&sessions->unsaved);
    decoder_init(&sessions->decoder);
    return sessions;
}

void sessions_destroy(struct sessions *sessions)
{
    while (sessions->count > 0) sessions_remove(sessions, RB_ROOT(&sessions->by_id));
    buffer_free(&sessions->removed);
    decoder_free(&sessions->decoder);
    free(sessions);
}

static struct session_tally *find_tally(const struct sessions *sessions, struct text principal)
{
    struct session_tally *tally = NULL;
    HASH_FIND(hh, sessions->tallies, principal.data, principal.size, tally);
    return tally;
}

static struct session_tally *join_tally(struct sessions *sessions, struct text principal)
{
    struct session_tally *tally = find_tally(sessions, principal);
    if (tally == NULL) {
        tally = memory_zeroed(sizeof *tally + principal.size);
        memcpy(tally->principal, principal.data, principal.size);
        HASH_ADD_KEYPTR(hh, sessions->tallies, tally->principal, principal.size, tally);
    }
    tally->use.sessions++;
    return tally;
}

static void count_results(struct sessions *sessions, struct session *session, size_t before,
                          size_t after)
{
    session->tally->use.result_bytes += after - before;
    sessions->result_bytes += after - before;
}

static void leave_tally(struct sessions *sessions, struct session *session)
{
    struct session_tally *tally = session->tally;
    count_results(sessions, session, result_cache_kept(&session->results).size, 0);
    if (--tally->use.sessions > 0) return;
    HASH_DEL(sessions->tallies, tally);
    free(tally);
}

static void mark_unsaved(struct sessions *sessions, struct session *session)
{
    if (session->unsaved) return;
    session->unsaved = true;
    sessions->unsaved_count++;
    TAILQ_INSERT_TAIL(&sessions->unsaved, session, in_unsaved);
}

void table_mark_saved(struct sessions *sessions, struct session *session)
{
    if (!session->unsaved) return;
    session->unsaved = false;
    sessions->unsaved_count--;
    TAILQ_REMOVE(&sessions->unsaved, session, in_unsaved);
}

void table_adopt_results(struct sessions *sessions, struct session *session,
                         struct result_cache results)
{
    session->results = results;
    count_results(sessions, session, 0, result_cache_kept(&results).size);
}

static struct text place(char **room, struct text text)
{
    struct text copy = {*room, text.size};
    if (text.size > 0) memcpy(*room, text.data, text.size);
    *room += text.size;
    return copy;
}

static void set_origin(struct session *session, const struct origin *origin)
{
    free(session->origin_texts);
    char *room = session->origin_texts =
        memory_allocate(origin->host.size + origin->label.size + origin->gateway.size + 1);
    session->origin.host = place(&room, origin->host);
    session->origin.label = place(&room, origin->label);
    session->origin.gateway = place(&room, origin->gateway);
    session->origin.pid = origin->pid;
    session->origin.issued_us = origin->issued_us;
}

struct session *sessions_add(struct sessions *sessions, uint64_t id,
                             const struct session_terms *terms, uint64_t since_ms)
{
    const struct origin *origin = &terms->origin;
    struct session *session = memory_zeroed(sizeof *session + terms->nonce.size +
                                            origin->principal.size + terms->secret.size);
    char *room = (char *)(session + 1);
    session->id = id;
    session->carried = terms->carried;
    session->results.applied = session->results.confirmed = terms->last_number;
    session->nonce = text_bytes(place(&room, bytes_text(terms->nonce)));
    session->origin.principal = place(&room, origin->principal);
    session->secret = text_bytes(place(&room, bytes_text(terms->secret)));
    set_origin(session, origin);
    session->lease_ms = terms->lease_ms;
    session->since_ms = since_ms;
    session->tally = join_tally(sessions, origin->principal);

    INVARIANT(RB_INSERT(session_ids, &sessions->by_id, session) == NULL);
    INVARIANT(RB_INSERT(session_nonces, &sessions->by_nonce, session) == NULL);
    sessions->count++;
    mark_unsaved(sessions, session);
    return session;
}

void sessions_resume(struct sessions *sessions, struct session *session, uint64_t tenancy,
                     const struct session_terms *terms, uint64_t last_handle)
{
    struct result_cache *results = &session->results;
    sessions_confirm(sessions, session, results->applied);
    results->confirmed = results->applied += WINDOW_REQUESTS;
    uint32_t former_lease_ms = MAX(session->lease_ms, session->tenancy.former_lease_ms);
    session->tenancy = (struct tenancy){tenancy, results->applied,
                                        last_handle != 0 ? former_lease_ms : 0, last_handle};
    session->lease_ms = terms->lease_ms;
    set_origin(session, &terms->origin);
    mark_unsaved(sessions, session);
}

void sessions_set_state(struct sessions *sessions, struct session *session,
                        enum session_state state)
{
    INVARIANT(state >= session->state);
    session->state = state;
    if (state == SESSION_ENDED) sessions_confirm(sessions, session, session->results.applied);
    mark_unsaved(sessions, session);
}

void sessions_record(struct sessions *sessions, struct session *session, struct bytes result)
{
    size_t before = result_cache_kept(&session->results).size;
    result_cache_add(&session->results, result);
    count_results(sessions, session, before, result_cache_kept(&session->results).size);
    if (before + result.size > INLINE_RESULT_BYTES) sessions->unsaved_result_bytes += result.size;
    mark_unsaved(sessions, session);
}

void sessions_confirm(struct sessions *sessions, struct session *session, uint64_t number)
{
    if (number <= session->results.confirmed) return;
    size_t before = result_cache_kept(&session->results).size;
    result_cache_confirm(&session->results, number);
    count_results(sessions, session, before, result_cache_kept(&session->results).size);
    mark_unsaved(sessions, session);
}

void sessions_remove(struct sessions *sessions, struct session *session)
{
    struct removed_session removed = {session->id, session->stored_apart};
    if (session->stored) buffer_append(&sessions->removed, &removed, sizeof removed);
    table_mark_saved(sessions, session);
    RB_REMOVE(session_ids, &sessions->by_id, session);
    RB_REMOVE(session_nonces, &sessions->by_nonce, session);
    sessions->count--;
    leave_tally(sessions, session);
    result_cache_free(&session->results);
    free(session->origin_texts);
    free(session);
}

struct session *sessions_find(struct sessions *sessions, uint64_t id)
{
    /* RB_FIND would need a whole zeroed session as its key, which is too slow for every request. */
    struct session *session = RB_ROOT(&sessions->by_id);
    while (session != NULL && session->id != id)
        session = id < session->id ? RB_LEFT(session, by_id) : RB_RIGHT(session, by_id);
    return session;
}

struct session *sessions_find_nonce(struct sessions *sessions, struct text principal,
                                    struct bytes nonce)
{
    struct session key = {.nonce = nonce, .origin.principal = principal};
    return RB_FIND(session_nonces, &sessions->by_nonce, &key);
}

enum pawl_status sessions_find_carried(struct sessions *sessions, const struct session *carrier,
                                       const struct request *request, struct bytes hash,
                                       struct session **found, struct refusal *refusal)
{
    struct session *session = *found = sessions_find(sessions, request->carried.session);
    if (session == NULL || !session->carried || !secrets_are_equal(session->secret, hash))
        return refuse(refusal, PAWL_SESSION_GONE,
                      "the session has ended, or never was: make a new one");
    if (!text_equal(session->origin.principal, carrier->origin.principal))
        return refuse(refusal, PAWL_DENIED, "that session belongs to another principal");
    if (session->state == SESSION_LIVE ||
        (session->state == SESSION_EVICTED && methods[request->method].lets_go))
        return PAWL_OK;
    refuse(refusal, PAWL_SESSION_GONE, "the session %s: make a new one",
           session->state == SESSION_EVICTED ? "was evicted" : "has ended");
    refusal->failure.detail = 1;
    return PAWL_SESSION_GONE;
}

struct session *sessions_after(struct sessions *sessions, uint64_t id)
{
    struct session key = {.id = id + 1};
    return id < UINT64_MAX ? RB_NFIND(session_ids, &sessions->by_id, &key) : NULL;
}

uint64_t sessions_count(const struct sessions *sessions)
{
    return sessions->count;
}

size_t sessions_result_bytes(const struct sessions *sessions)
{
    return sessions->result_bytes;
}

struct session_use sessions_use(const struct sessions *sessions, struct text principal)
{
    const struct session_tally *tally = find_tally(sessions, principal);
    return tally != NULL ? tally->use : (struct session_use){0};
}
