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
    struct bytes outcome;          /* Either, encoded. */
};

struct machine_observer {
    /* For every create entry: the session, which a retry finds already made, or NULL and why. */
    void (*created)(struct machine_observer *observer, struct session *session,
                    const struct failure *failure);
    /* An entry's consequences come before its change. */
    void (*caused)(struct machine_observer *observer, struct consequences consequences);
    void (*changed)(struct machine_observer *observer, const struct applied_change *change);
    void (*evicted)(struct machine_observer *observer, struct session *session);
    void (*ended)(struct machine_observer *observer, struct session *session, bool expired);
    /* If `finished`, the session is freed on return. */
    void (*swept)(struct machine_observer *observer, struct session *session, bool finished);
};
