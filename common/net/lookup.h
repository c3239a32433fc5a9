/* common/net/lookup.h: turns a host into socket addresses without blocking the loop; private to
 * this folder. getaddrinfo cannot be interrupted, so a name gets a detached thread, which cleans up
 * after itself if the look-up was abandoned. A numeric address needs no thread. */
#pragma once

#include "common/net/address.h"

#include <netdb.h>

struct lookup;
struct ev_loop;

/* Gets a list for freeaddrinfo, or else NULL and an EAI_ code. The look-up is already freed. */
typedef void lookup_callback(void *owner, struct addrinfo *found, int error);

/* Calls back from the loop, never from inside this call. */
struct lookup *lookup_start(struct ev_loop *loop, const struct address *address,
                            lookup_callback *on_done, void *owner);
/* Returns at once; the loop may then be destroyed. Accepts NULL. */
void lookup_cancel(struct lookup *lookup);
/* Blocks, unless `flags` has AI_NUMERICHOST. Returns 0 or an EAI_ code. */
int lookup_now(const struct address *address, int flags, struct addrinfo **found);
