/* cell/core/frontend/admission.h: who may be connected. A client passes two tests. As it connects,
 * the replica must have room for it. At its hello, its certificate must be good, and its principal
 * within its quota. Under an external CA a third comes first: it must be no stranger, as
 * docs/internals/trust.md explains. */
#pragma once

#include "cell/core/frontend/client_connection.h"
#include "handles/handles.h"

/* Connections that `admin` may have beyond the limit, so that an operator can always get in. */
#define ADMISSION_ADMIN_PLACES 16

struct admission_statistics {
    uint64_t max_clients;
    uint64_t open;        /* Connections that have a place. */
    uint64_t admitted;    /* Those of them whose hello was accepted. */
    uint64_t turned_away; /* Since the start, for want of room. */
};

struct admission {
    const struct handles *handles; /* For revocations and quotas. */
    struct principal_usage *principals;
    struct client_connection_list admitted;
    uint64_t last_serial;
    uint64_t max_per_principal;
    struct refusal full;       /* For a client past `max_clients`. */
    struct refusal past_share; /* For one past `max_per_principal`. */
    struct admission_statistics statistics;

    /* For an external CA. */
    const char *rescue_admin; /* The principal that is taken for `admin`, or NULL. */
    bool is_blank;            /* `handles` only stands in for the cell's state. */
    bool has_external;        /* Such a client has been admitted. */
    uint64_t checked_losses;  /* handles_mention_losses, at the last look for strangers. */
    uint64_t stranger_checks; /* How many such looks there have been. */
};

void admission_init(struct admission *admission);
/* `setting` tells an operator what to raise, as in "its limit on open files". */
void admission_limit(struct admission *admission, uint64_t max_clients, const char *setting);
/* NULL if that principal has no connection, and is not held. */
struct principal_usage *admission_usage(const struct admission *admission, struct text principal);
/* Keeps a principal's usage until admission_let_go, even while it has no connection. */
struct principal_usage *admission_hold(struct admission *admission, struct text principal);
void admission_let_go(struct admission *admission, struct principal_usage *usage);

/* Whom the holder of a certificate counts as. */
struct identity admission_identify(const struct admission *admission, struct identity identity);
/* Of an identity that admission_identify gave. */
bool admission_is_stranger(const struct admission *admission, const struct identity *identity);
void admission_refuse_stranger(const struct admission *admission, struct text principal,
                               struct refusal *refusal);

/* The first test. NULL if there is room for one more connection of that principal. */
const struct refusal *admission_check_room(const struct admission *admission,
                                           struct text principal);
/* Gives the client a place, and its `usage`. */
void admission_open(struct admission *admission, struct client_connection *client);
/* The second test. On success the client is counted as admitted. */
enum pawl_status admission_admit(struct admission *admission, struct client_connection *client,
                                 struct refusal *refusal);
/* Undoes both. */
void admission_close(struct admission *admission, struct client_connection *client);

/* Closes the connections of certificates that the state now says are revoked. */
void admission_close_revoked(struct admission *admission);
/* Whether some admitted client may have become a stranger, and the closing of those that have. */
bool admission_may_have_strangers(const struct admission *admission);
void admission_close_strangers(struct admission *admission);
