/* cell/core/master/reads.h: a session's reads. Each waits, in order, for a confirming round, for
 * the changes sent before it, for the session's watches to catch up, and for room on its
 * connection; it then sees the state as it is. */
#pragma once

#include "cell/core/master/state.h"

void reads_on_request(struct service *service, struct attachment *attachment, uint32_t id,
                      const struct request *request);
/* Whether a read that was sent before the change with this number is unanswered. */
bool reads_precede(const struct attachment *attachment, uint64_t number);
/* Feeds watches and answers reads, each asking session in turn, for a bounded time. */
void reads_answer(struct service *service);
/* Refuses an attached session's with `status`, or with PAWL_OK forgets them. */
void reads_drop(struct attachment *attachment, enum pawl_status status);
