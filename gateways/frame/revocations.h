/* gateways/frame/revocations.h: asks the cell whether guests' certificates have been revoked. A
 * newcomer waits for a question that left after it came. Each principal that is connected is then
 * asked about every second, or in turn if there are over 500. It has a client of its own. */
#pragma once

#include "client/loop/loop.h"
#include "common/api/identity.h"

struct revocations;

/* The owner embeds one for each certificate. */
struct revocation_check {
    struct checked_principal *principal; /* NULL while it is not being checked. */
    uint64_t issued_us;
    uint64_t first_question; /* The first whose answer can clear it. */
    bool is_cleared;
    TAILQ_ENTRY(revocation_check) entry;
};

/* With no `refusal` the certificate is good for now, and may still be refused later. After a
 * refusal, which is a clause for the log, the check is over. Comes only from the loop. */
typedef void revocation_verdict(struct revocation_check *check, const char *refusal);

/* NULL with errno set on failure. */
struct revocations *revocations_start(struct ev_loop *events, struct client_loop *loop,
                                      const struct client_config *config,
                                      revocation_verdict *on_verdict);
/* After every check is over. Accepts NULL. */
void revocations_stop(struct revocations *revocations);

void revocations_check(struct revocations *revocations, struct revocation_check *check,
                       const struct identity *identity);
/* Accepts a check that is zeroed, or over. */
void revocations_forget(struct revocation_check *check);
