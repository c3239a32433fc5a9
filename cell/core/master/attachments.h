/* cell/core/master/attachments.h: the master's state for each session, and which connection it is
 * attached to. While an epoch lasts, every session in the table has an attachment. */
#pragma once

#include "cell/core/master/guests.h"

/* Gives a session that has not ended a full lease. */
struct attachment *attachment_create(struct service *service, struct session *session);
void attachment_destroy(struct service *service, struct attachment *attachment);
void attachment_attach(struct service *service, struct attachment *attachment, struct guest *guest);
/* Drops all that waited to be answered on its connection; the client will send it again. */
void attachment_detach(struct service *service, struct attachment *attachment);
/* Its session has ended: refuses all that waited. It stays attached until it is swept. */
void attachment_end(struct service *service, struct attachment *attachment);
/* Does nothing if it is not attached: the next attach repeats what matters. */
void attachment_notify(struct attachment *attachment, struct notice notice);
/* Repeats as many of those as the connection has room for: a session may hold millions of locks. */
void attachment_continue_report(struct service *service, struct attachment *attachment);

/* Keeps a reply back, after any others that are, until attachment_send_postponed. */
void attachment_postpone_reply(struct service *service, struct attachment *attachment, uint32_t id,
                               struct bytes outcome);
void attachment_send_postponed(struct attachment *attachment);

/* Puts it in the service's queue of that name, or takes it out. */
void attachment_set_stalled(struct service *service, struct attachment *attachment, bool stalled);
void attachment_set_asking(struct service *service, struct attachment *attachment, bool asking);
