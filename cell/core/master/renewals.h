/* cell/core/master/renewals.h: attach and keepalive. Either extends the lease when it arrives, and
 * is answered once a round has confirmed that no later master could have begun before then. They
 * wait in a queue of their own, behind no change and no read. */
#pragma once

#include "cell/core/master/state.h"

/* The length granted, or zero if the session is evicted or its expiry has been proposed. */
uint32_t renewals_extend(struct service *service, struct attachment *attachment);
void renewals_on_attach(struct service *service, struct attachment *attachment, struct guest *guest,
                        uint32_t id, const struct request *request);
void renewals_on_keepalive(struct service *service, struct attachment *attachment, uint32_t id,
                           const struct request *request);
/* Asks for a round if keepalives have found none to share; and when it next may. */
void renewals_on_time(struct service *service);
uint64_t renewals_deadline_ms(const struct service *service);
/* Answers those whose round is confirmed. */
void renewals_answer(struct service *service);
/* Refuses an attached session's with `status`, or with PAWL_OK forgets them. */
void renewals_drop(struct service *service, struct attachment *attachment, enum pawl_status status);
