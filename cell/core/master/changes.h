/* cell/core/master/changes.h: a session's changes, from the request to the reply. Each number is
 * entered once in an epoch, in order. A change is held back, with those behind it, while a cached
 * copy of what it could touch is left or an earlier read of its session is unanswered. */
#pragma once

#include "cell/core/master/state.h"

/* The number of the last change that has been taken in. */
uint64_t changes_last_number(const struct attachment *attachment);
void changes_on_request(struct service *service, struct attachment *attachment,
                        const struct rpc_message *message, const struct request *request);
/* Enters those held changes that may now go. */
void changes_retry(struct service *service, struct attachment *attachment);
void changes_on_applied(struct service *service, const struct applied_change *change);
/* Refuses an attached session's unanswered ones with `status`, or with PAWL_OK forgets them. */
void changes_drop(struct service *service, struct attachment *attachment, enum pawl_status status);
