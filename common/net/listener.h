/* common/net/listener.h: accepts connections and hands over those that show a good certificate, or
 * that its owner allows to use plain text.
 * Strangers cost a bounded amount: unfinished handshakes are capped and timed out, and each turn of
 * the loop spends about two milliseconds on them at most. With no descriptor left, it waits. */
#pragma once

#include "common/net/sockets.h"
#include "common/net/stream.h"

struct listener;
struct ev_loop;

struct listener_options {
    const struct tls *tls; /* NULL to serve only plain text. */
    /* When this many are unfinished, newcomers wait in the kernel. If none then finishes for a
     * tenth of the timeout, those that have kept us waiting for that long give up their places. */
    size_t max_handshakes;
    uint64_t handshake_timeout_ms;
    /* The owner starts or closes the stream. Neither callback may close the listener. */
    void (*on_stream)(void *owner, struct stream *stream);
    /* A handshake failed; or, if `remote` is NULL, accepting did. */
    void (*on_failure)(void *owner, const char *remote, const struct net_failure *failure);
    void *owner;
    /* Optional: whether that address may use plain text. Where it may use TLS too, its first byte
     * decides. */
    bool (*allows_plain_text)(void *owner, const struct sockaddr *remote);
};

/* Takes over the sockets. */
struct listener *listener_start(struct ev_loop *loop, const struct sockets *sockets,
                                const struct listener_options *options);
/* Drops unfinished handshakes; streams already handed over live on. Accepts NULL. */
void listener_close(struct listener *listener);
