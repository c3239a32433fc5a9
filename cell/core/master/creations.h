/* cell/core/master/creations.h: create_session, from the request to the reply. Its entry being
 * chosen shows that this replica was still master after the request came, so the lease that the
 * reply grants needs no round. */
#pragma once

#include "cell/core/master/state.h"

void creations_on_request(struct service *service, struct guest *guest, uint32_t id,
                          const struct request *request);
/* The oldest one's entry has applied. */
void creations_on_applied(struct service *service, struct session *session,
                          const struct failure *failure);
void creations_on_guest_closed(struct guest *guest);
void creations_drop(struct service *service);
