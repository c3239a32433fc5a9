/* cell/core/master/guests.h: clients' connections: who is let in, what each may have waiting, and
 * the one way out for replies. It also implements the connection calls of service.h. */
#pragma once

#include "cell/core/master/state.h"

struct text guest_principal(const struct guest *guest);
struct party *party_find(const struct service *service, struct text principal);
/* The entry that has just joined the batches was its request. */
void guest_note_entry(const struct service *service, struct guest *guest);
/* Accounts for memory that the master keeps on a guest's behalf. */
void guest_charge(struct guest *guest, size_t size);
void guest_refund(struct guest *guest, size_t size);

void guest_answer(struct guest *guest, uint32_t id, enum method method,
                  const struct result *result);
void guest_answer_outcome(struct guest *guest, uint32_t id, struct bytes outcome);
void guest_send(struct guest *guest, struct bytes messages);
void guest_notify(struct guest *guest, const struct notice *notice);
/* Answers with a failure, and notes it. */
void guest_refuse(struct service *service, struct guest *guest, uint32_t id,
                  const struct failure *failure);
/* The same, for a status whose description says it all. */
void guest_refuse_plainly(struct guest *guest, uint32_t id, enum pawl_status status,
                          uint64_t detail);
/* Counts and logs a failure if it is for want of permission, or over a limit. */
void guests_note_refusal(struct service *service, struct text principal,
                         const struct failure *failure);
/* Closes the connection of a client that broke the protocol's rules. */
void guest_dismiss(struct service *service, struct guest *guest, const char *reason);
/* Whether more reads and changes should wait until it has taken what it was sent. */
bool guest_is_congested(const struct service *service, const struct guest *guest);
/* Counts its buffers against its principal's limit, as service_on_buffered does. */
void guest_weigh(struct service *service, struct guest *guest);
void guests_close_revoked(struct service *service);
void guests_note_latency(struct service *service, uint64_t arrived_ms);
