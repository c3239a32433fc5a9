/* tools/bench/swarm.h: thousands of clients on the calling thread. Each is libpawl's own core, on
 * client/loop with TLS connections of its own, so the cell cannot tell it from libpawl. But libpawl
 * gives each client a thread, and 10,000 of those that wake together can bring a small machine
 * down.
 *
 * A process has one swarm, which lasts until it exits. Any call that fails ends the program. */
#pragma once

#include "client/core/client.h"

struct swarm_client;

void swarm_start(const char *config);
struct swarm_client *swarm_add(void);
/* For calls to client/core/client.h. Each takes a swarm_ticket; swarm_finish follows the last. */
struct client *swarm_core(struct swarm_client *client);
struct client_ticket swarm_ticket(struct swarm_client *client);

/* These run every client: until this one's calls have ended, for a time, or until there is input.
 */
void swarm_finish(struct swarm_client *client);
void swarm_run(uint64_t duration_ms);
void swarm_await_input(int descriptor);
