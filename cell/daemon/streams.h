/* cell/daemon/streams.h: the replica's open connections, to clients and peers alike. It carries
 * bytes between each stream and the core, and closes those whose certificate stops verifying. */
#pragma once

#include "cell/core/replica.h"
#include "common/net/stream.h"

#include <ev.h>

struct streams;

struct streams_statistics {
    uint64_t received_bytes;
    uint64_t sent_bytes;
    uint64_t closed_unverified;
};

struct streams *streams_create(struct ev_loop *loop, struct replica *replica,
                               const struct tls *tls);
/* Closes every stream without telling the replica, which must take no more turns. Accepts NULL. */
void streams_destroy(struct streams *streams);

/* Takes over a stream whose handshake is done. */
void streams_add(struct streams *streams, struct stream *stream, bool dialed);
/* Checks every certificate again, a few each turn. It also happens by itself every second. */
void streams_verify(struct streams *streams);
/* How long some client's input has been waiting to be read. */
uint64_t streams_input_delay_ms(const struct streams *streams);
struct streams_statistics streams_statistics(const struct streams *streams);

/* The replica's effects of the same names. They need no context. */
size_t streams_send(void *context, void *name, struct bytes bytes);
bool streams_names_address(void *context, void *name, const char *address);
void streams_close(void *context, void *name);
void streams_pause(void *context, void *name, bool paused);
