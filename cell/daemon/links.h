/* cell/daemon/links.h: the replica's open connections, to clients and peers alike. It carries bytes
 * between each stream and the core, and closes those whose certificate stops verifying. */
#pragma once

#include "cell/core/replica.h"
#include "common/net/stream.h"

#include <ev.h>

struct links;

struct link_statistics {
    uint64_t clients;
    uint64_t received_bytes;
    uint64_t sent_bytes;
    uint64_t closed_unverified;
};

struct links *links_create(struct ev_loop *loop, struct replica *replica, const struct tls *tls);
/* Closes every stream without telling the replica, which must take no more turns. Accepts NULL. */
void links_destroy(struct links *links);

/* Takes over a stream whose handshake is done. */
void links_add(struct links *links, struct stream *stream, bool dialed);
/* Checks every certificate again, a few each turn. It also happens by itself every second. */
void links_verify(struct links *links);
/* How long some client's input has been waiting to be read. */
uint64_t links_input_delay_ms(const struct links *links);
struct link_statistics links_statistics(const struct links *links);
/* The connections of one client principal, whether or not they have said hello. */
uint64_t links_count_of(const struct links *links, const char *principal);

/* The replica's effects of the same names. They need no context. */
size_t link_send(void *context, void *name, struct bytes bytes);
void link_close(void *context, void *name);
void link_pause(void *context, void *name, bool paused);
