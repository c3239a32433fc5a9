/* common/net/dial.h: connects to a replica. A name is looked up anew at each dial, as lookup.h
 * describes. Its addresses are tried in order, each with a short head start on the next, and the
 * first to finish its handshake wins. The other end is checked to be a replica, and under an
 * external CA to have the host's name; the caller checks which replica. */
#pragma once

#include "common/net/address.h"
#include "common/net/stream.h"

struct dial;
struct ev_loop;

/* Gets a stream, to start or close, or else NULL and a failure. The dial is already freed. */
typedef void dial_callback(void *owner, struct stream *stream, const struct net_failure *failure);

/* Calls `on_done` once, from the loop and never from inside this call. `timeout_ms` bounds the
 * connection and handshake with each address; a look-up may take 30 s besides. A patient dial that
 * has connected to an address waits for the handshake until it is cancelled. */
struct dial *dial_start(struct ev_loop *loop, const struct tls *tls, const struct address *address,
                        uint64_t timeout_ms, bool is_patient, dial_callback *on_done, void *owner);
/* Frees a dial that has not called back, at once. Accepts NULL. */
void dial_cancel(struct dial *dial);
