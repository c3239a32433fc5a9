/* cell/core/master/guests.h: clients' connections: who is let in, what each may have waiting, and
 * the one way out for replies. It also implements the connection calls of service.h. */
#pragma once

#include "cell/core/master/state.h"

struct text guest_principal(const struct guest *guest);
struct party *party_find(const struct service *service, struct text principal);
/* The entry that has just joined the batches was its request. */
void guest_note_entry(const struct service *service, struct guest *guest);
struct guest *guest_of(struct service *service, struct client_connection *client);
void guests_note_latency(struct service *service, uint64_t arrived_ms);
