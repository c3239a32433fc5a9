/* cell/core/master/mailbox.h: a session's way to its client: the connection that it is attached to,
 * and the messages that are not to be sent yet. Nothing is kept for a session that is detached. At
 * the next attach the client repeats its requests, and the master repeats the notices that matter.
 */
#pragma once

#include "cell/core/master/clients.h"

struct mailbox {
    const struct master_context *context;
    struct session *session;
    struct master_client *client;       /* NULL while the session is detached. */
    struct master_principal *principal; /* Likewise. It is not the client's if that is a gateway. */
    LIST_ENTRY(mailbox) in_client;
    struct buffer postponed; /* Whole messages, in order. */
    uint64_t repeat_from;    /* The first handle whose notices are yet to be repeated; or zero. */
};

void mailbox_attach(struct mailbox *mailbox, struct master_client *client);
void mailbox_detach(struct mailbox *mailbox);
/* Does nothing while the session is detached. */
void mailbox_notify(struct mailbox *mailbox, struct notice notice);

/* The rest is only for an attached session. */

static inline struct client_connection *mailbox_connection(const struct mailbox *mailbox)
{
    return mailbox->client->connection;
}

/* Whether more should wait until the client has read what it was sent. */
bool mailbox_is_congested(const struct mailbox *mailbox);
/* Keeps a reply back until mailbox_send_postponed. Notices about handles then wait behind it. */
void mailbox_postpone_reply(struct mailbox *mailbox, uint32_t id, struct bytes outcome);
void mailbox_send_postponed(struct mailbox *mailbox);
/* Starts to repeat the session's grants, conflicts and invalid handles. A session may hold millions
 * of locks, so each call of these two sends only as much as the connection has room for. */
void mailbox_start_repeating(struct mailbox *mailbox);
void mailbox_go_on_repeating(struct mailbox *mailbox);
/* Forgets all that is yet to be sent. */
void mailbox_clear(struct mailbox *mailbox);
