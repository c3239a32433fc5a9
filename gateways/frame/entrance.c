#include "gateways/frame/entrance.h"

#include "common/service/throttle.h"

enum {
    HANDSHAKE_TIMEOUT_MS = 10000
};

static void on_stream(void *owner, struct stream *stream)
{
    const struct entrance *entrance = owner;
    guests_add(entrance->guests, stream);
}

static bool allows_plain_text(void *owner, const struct sockaddr *remote)
{
    const struct entrance *entrance = owner;
    return networks_hold(entrance->plain_text, remote);
}

static const char *remedy_for(const struct entrance *entrance, enum net_cause cause)
{
    if (cause != NET_PLAIN_TEXT) return "";
    return entrance->tls != NULL ? "; have it use TLS, or name its network with --allow-plaintext"
                                 : "; name its network with --allow-plaintext, or use --tls";
}

static void on_failure(void *owner, const char *remote, const struct net_failure *failure)
{
    struct entrance *entrance = owner;
    if (remote == NULL) {
        throttle_warn(&entrance->room_warnings, "cannot accept connections for now: %s",
                      failure->message);
        return;
    }
    /* Port checks and abandoned dials just hang up, which is no news. */
    if (failure->cause == NET_CLOSED) return;
    entrance->refused++;
    throttle_warn(&entrance->refusal_warnings, "refused %s: %s%s", remote, failure->message,
                  remedy_for(entrance, failure->cause));
}

void entrance_open(struct entrance *entrance, struct ev_loop *loop, const struct sockets *sockets,
                   size_t max_handshakes)
{
    struct listener_options options = {
        .tls = entrance->tls,
        .max_handshakes = max_handshakes,
        .handshake_timeout_ms = HANDSHAKE_TIMEOUT_MS,
        .on_stream = on_stream,
        .on_failure = on_failure,
        .owner = entrance,
        .allows_plain_text = allows_plain_text,
    };
    entrance->listener = listener_start(loop, sockets, &options);
}

void entrance_close(struct entrance *entrance)
{
    listener_close(entrance->listener);
    entrance->listener = NULL;
}
