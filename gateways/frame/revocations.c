#include "gateways/frame/revocations.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/memory.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>

enum {
    PATIENCE_MS = 5000,
    ROUND_S = 1,
    QUESTIONS_PER_ROUND = 500
};

TAILQ_HEAD(check_list, revocation_check);

struct checked_principal {
    struct revocations *revocations;
    char name[sizeof((struct identity *)NULL)->name];
    struct check_list waiting; /* In order of arrival. */
    struct check_list cleared;
    uint64_t questions;
    bool is_asking; /* Until the answer has been acted on. */
    char *failure;  /* Of the last question, if it got no answer. */
    uint64_t answer_us;
    uint64_t revoked_before_us; /* What the cleared checks have been compared with. */
    UT_hash_handle hh;
    TAILQ_ENTRY(checked_principal) in_round;
    STAILQ_ENTRY(checked_principal) answered;
};

struct revocations {
    struct ev_loop *events;
    struct client_driver driver;
    revocation_verdict *on_verdict;
    struct checked_principal *by_name;
    TAILQ_HEAD(, checked_principal) round;
    STAILQ_HEAD(, checked_principal) answered;
    ev_timer next_round;
    ev_timer work; /* An effect of the client may not ask again, so answers wait for this. */
};

static const char revoked[] = "its certificate was revoked; ask for a new one";
static const char unknown[] = "the cell does not know its principal; give that a grant";

static void ask(struct checked_principal *principal)
{
    if (principal->is_asking) return;
    principal->is_asking = true;
    principal->questions++;
    struct client_driver *driver = &principal->revocations->driver;
    uint64_t now_ms = clock_now_ms();
    client_operate(driver->core,
                   &(struct request){METHOD_REVOCATION, .principal = text_of(principal->name)},
                   (struct client_ticket){principal, now_ms + PATIENCE_MS}, now_ms);
    client_driver_flush_after_turn(driver);
}

static void on_complete(void *context, void *call_context, const struct client_outcome *outcome)
{
    (void)context;
    struct checked_principal *principal = call_context;
    struct revocations *revocations = principal->revocations;
    if (outcome->failure.status == PAWL_OK)
        principal->answer_us = outcome->result.position;
    else
        principal->failure = memory_format("cannot learn whether its certificate was revoked: %.*s",
                                           TEXT_ARGUMENTS(outcome->failure.message));
    STAILQ_INSERT_TAIL(&revocations->answered, principal, answered);
    ev_timer_stop(revocations->events, &revocations->work);
    ev_timer_set(&revocations->work, 0, 0);
    ev_timer_start(revocations->events, &revocations->work);
}

static void refuse_check(struct revocation_check *check, const char *refusal)
{
    struct revocations *revocations = check->principal->revocations;
    revocations_forget(check);
    revocations->on_verdict(check, refusal);
}

/* Sends those that a new revocation covers back to be judged. To refuse them here would be unsafe,
 * since a verdict may end other checks of this list. */
static void reopen_revoked(struct checked_principal *principal)
{
    principal->revoked_before_us = principal->answer_us;
    struct revocation_check *check;
    struct revocation_check *next;
    TAILQ_FOREACH_SAFE (check, &principal->cleared, entry, next) {
        if (check->issued_us >= principal->revoked_before_us) continue;
        TAILQ_REMOVE(&principal->cleared, check, entry);
        TAILQ_INSERT_HEAD(&principal->waiting, check, entry);
        check->is_cleared = false;
    }
}

static void judge_waiting(struct checked_principal *principal)
{
    struct revocation_check *check;
    while ((check = TAILQ_FIRST(&principal->waiting)) != NULL &&
           check->first_question <= principal->questions) {
        if (check->issued_us < principal->revoked_before_us) {
            refuse_check(check,
                         principal->revoked_before_us == REVOKED_STRANGER ? unknown : revoked);
        } else if (principal->failure != NULL) {
            refuse_check(check, principal->failure);
        } else {
            TAILQ_REMOVE(&principal->waiting, check, entry);
            TAILQ_INSERT_TAIL(&principal->cleared, check, entry);
            check->is_cleared = true;
            principal->revocations->on_verdict(check, NULL);
        }
    }
}

static void on_work(struct ev_loop *events, ev_timer *watcher, int revents)
{
    (void)events;
    (void)revents;
    struct revocations *revocations = CONTAINER_OF(watcher, struct revocations, work);
    struct checked_principal *principal;
    while ((principal = STAILQ_FIRST(&revocations->answered)) != NULL) {
        STAILQ_REMOVE_HEAD(&revocations->answered, answered);
        if (principal->answer_us > principal->revoked_before_us) reopen_revoked(principal);
        /* A stranger may have become known. */
        if (principal->revoked_before_us == REVOKED_STRANGER)
            principal->revoked_before_us = principal->answer_us;
        judge_waiting(principal);
        free(principal->failure);
        principal->failure = NULL;
        principal->is_asking = false;
        if (!TAILQ_EMPTY(&principal->waiting)) ask(principal);
    }
}

static void remove_principal(struct revocations *revocations, struct checked_principal *principal)
{
    TAILQ_REMOVE(&revocations->round, principal, in_round);
    HASH_DEL(revocations->by_name, principal);
    free(principal->failure);
    free(principal);
}

static void on_round(struct ev_loop *events, ev_timer *watcher, int revents)
{
    (void)events;
    (void)revents;
    struct revocations *revocations = CONTAINER_OF(watcher, struct revocations, next_round);
    size_t count = HASH_COUNT(revocations->by_name);
    for (size_t asked = 0; count > 0 && asked < QUESTIONS_PER_ROUND; count--) {
        struct checked_principal *principal = TAILQ_FIRST(&revocations->round);
        if (!principal->is_asking && TAILQ_EMPTY(&principal->cleared)) {
            remove_principal(revocations, principal);
            continue;
        }
        TAILQ_REMOVE(&revocations->round, principal, in_round);
        TAILQ_INSERT_TAIL(&revocations->round, principal, in_round);
        ask(principal);
        asked++;
    }
}

void revocations_check(struct revocations *revocations, struct revocation_check *check,
                       const struct identity *identity)
{
    struct checked_principal *principal = NULL;
    HASH_FIND_STR(revocations->by_name, identity->name, principal);
    if (principal == NULL) {
        principal = memory_zeroed(sizeof *principal);
        principal->revocations = revocations;
        memcpy(principal->name, identity->name, sizeof principal->name);
        TAILQ_INIT(&principal->waiting);
        TAILQ_INIT(&principal->cleared);
        HASH_ADD_STR(revocations->by_name, name, principal);
        TAILQ_INSERT_TAIL(&revocations->round, principal, in_round);
    }
    *check = (struct revocation_check){principal, identity->issued_us, principal->questions + 1};
    TAILQ_INSERT_TAIL(&principal->waiting, check, entry);
    ask(principal);
}

void revocations_forget(struct revocation_check *check)
{
    if (check->principal == NULL) return;
    struct check_list *list =
        check->is_cleared ? &check->principal->cleared : &check->principal->waiting;
    TAILQ_REMOVE(list, check, entry);
    check->principal = NULL;
}

struct revocations *revocations_start(struct ev_loop *events, struct client_loop *loop,
                                      const struct client_config *config,
                                      revocation_verdict *on_verdict)
{
    struct revocations *revocations = memory_allocate(sizeof *revocations);
    *revocations = (struct revocations){events, .on_verdict = on_verdict};
    struct client_effects effects = {.complete = on_complete};
    int error = client_driver_start(&revocations->driver, loop, config, effects);
    if (error != 0) {
        free(revocations);
        errno = error;
        return NULL;
    }
    TAILQ_INIT(&revocations->round);
    STAILQ_INIT(&revocations->answered);
    ev_init(&revocations->work, on_work);
    ev_timer_init(&revocations->next_round, on_round, ROUND_S, ROUND_S);
    ev_timer_start(events, &revocations->next_round);
    return revocations;
}

void revocations_stop(struct revocations *revocations)
{
    if (revocations == NULL) return;
    client_driver_stop(&revocations->driver);
    ev_timer_stop(revocations->events, &revocations->work);
    ev_timer_stop(revocations->events, &revocations->next_round);
    while (revocations->by_name != NULL) remove_principal(revocations, revocations->by_name);
    free(revocations);
}
