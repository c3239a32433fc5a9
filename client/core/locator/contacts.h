/* client/core/locator/contacts.h: the locator's links, at most one to each address. One contact may
 * be the master's; the others are spares. A replica gives its view of the cell in answer to hello,
 * and to each locate. It holds a locate until it knows of a newer master or the wait is over. */
#pragma once

#include "client/core/locator/address_book.h"
#include "client/core/locator/timeouts.h"
#include "client/core/transport/link.h"

enum contact_state {
    CONTACT_DIALING,  /* Until hello is answered. */
    CONTACT_READY,    /* It owes us no view. */
    CONTACT_LOCATING, /* It has a locate to answer. */
};

struct contact {
    TAILQ_ENTRY(contact) entry;
    struct contacts *contacts;
    struct client_link *link; /* Whose `owner` is this contact. */
    struct replica_address *address;
    enum contact_state state;
    uint64_t deadline_ms; /* When a spare that owes a view is given up. */
    uint64_t located_ms;  /* When it was last asked for a view, or gave one. */
    uint64_t told_epoch;  /* Of the latest master that it has named. */
    bool dialled_idle;    /* As contacts_dial was told. */
    bool follows;         /* By its last view, it is a follower that hears that master. */
};

struct contacts {
    struct client_transport *transport;
    const struct locator_timeouts *timeouts;
    const struct link_listener *listener;
    TAILQ_HEAD(, contact) all;
    struct contact *master; /* NULL while there is none. */
};

/* `idle` gives the dial longer. */
void contacts_dial(struct contacts *contacts, struct replica_address *address, bool idle);
/* Fails the spares whose deadlines have passed. */
void contacts_expire(struct contacts *contacts);
uint64_t contacts_next_deadline_ms(const struct contacts *contacts);
/* Forgets the address's back-off and slowness. For a replica that has just become master. */
void contacts_hurry(struct contacts *contacts, struct replica_address *address);

bool contact_is_spare(const struct contact *contact);
/* Frees the contact, and closes its link if that is still open. */
void contact_close(struct contact *contact);
/* Asks for a view at once. */
void contact_ask(struct contact *contact);
/* Asks to hear of a new master. News comes at once, so `wait_ms` only tests the link. */
void contact_listen(struct contact *contact, uint64_t wait_ms);
void contact_on_view(struct contact *contact, const struct cell_view *view);
/* Records why a link to the address failed, and backs off from it. Any status but PAWL_NOT_SENT is
 * a refusal. */
void contacts_on_failure(struct contacts *contacts, struct replica_address *address,
                         enum pawl_status status, struct text reason);
