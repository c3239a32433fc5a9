/* cell/core/machine/observer.h: what the state machine tells whoever watches it apply a batch, as
 * each thing happens. An observer may read the state, and must not change it. */
#pragma once

#include "handles/handles.h"
#include "sessions/sessions.h"

/* A change that used up its number. */
struct applied_change {
    struct session *session;
    const struct request *request;
    const struct result *result;   /* NULL if it was refused; read it before reading the state. */
    const struct failure *failure; /* NULL unless it was. */
    struct bytes outcome;          /* The result or the failure, encoded. */
};

/* Any of the functions may be NULL. */
struct machine_observer {
    void *context;
    /* For every create entry: the session, which a retry finds already made, or NULL and why. */
    void (*created)(void *context, struct session *session, const struct failure *failure);
    /* For every resume entry, likewise. `moved` is false for a repeat, which changes nothing. */
    void (*resumed)(void *context, struct session *session, bool moved,
                    const struct failure *failure);
    /* A change has made this carried session. The change itself is told next. */
    void (*began)(void *context, struct session *session);
    /* Notices, lock-delays and backlogs. Those of a change are told before the change itself. */
    void (*caused)(void *context, struct consequences consequences);
    void (*changed)(void *context, const struct applied_change *change);
    /* The change that was just told has revoked certificates. */
    void (*revoked)(void *context);
    void (*evicted)(void *context, struct session *session);
    void (*ended)(void *context, struct session *session, bool expired);
    /* If `finished`, the session is freed on return. It has not even ended if the sweep followed a
     * close that a resume made void. */
    void (*swept)(void *context, struct session *session, bool finished);
};
