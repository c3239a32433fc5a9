/* gateways/frame/guests.h: a gateway's connections. It hands each stream to the core once its
 * certificate is known not to be revoked, and closes it when that certificate stops being good. */
#pragma once

#include "common/net/stream.h"
#include "gateways/frame/protocol.h"
#include "gateways/frame/revocations.h"

struct guests;

struct guests_settings {
    struct ev_loop *loop;
    const struct protocol *protocol;
    const struct tls *tls;           /* NULL without TLS, as is the next. */
    struct revocations *revocations; /* Its verdicts must go to guests_on_verdict. */
    /* The most that wait for such a verdict, and the most that are being closed gently. */
    size_t max_waiting;
};

struct guests *guests_create(const struct guests_settings *settings);
/* Closes those that are left, and tells the core nothing. Accepts NULL. */
void guests_destroy(struct guests *guests);
/* Takes over the stream. */
void guests_add(struct guests *guests, struct stream *stream);
revocation_verdict guests_on_verdict;
/* How many it has closed for their certificates. */
uint64_t guests_unverified_count(const struct guests *guests);

/* Whether the host, a name or a bare address, is the address that the guest connected to or is in
 * the certificate that the guest was shown. */
bool guest_has_reached(const struct guest *guest, const char *host);

/* A core's effects. Each takes a struct guest, and ignores `context`. */
size_t guest_send(void *context, void *socket, struct bytes bytes);
void guest_pause(void *context, void *socket, bool paused);
/* If `gently`, the client has two seconds to read what it was sent. */
void guest_close(void *context, void *socket, bool gently);
