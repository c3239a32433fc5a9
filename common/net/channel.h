/* common/net/channel.h: TLS, or plain text, over a non-blocking socket, with no event loop; private
 * to this folder.
 *
 * OpenSSL writes its records to a buffer of ours, so a write never has to be retried and many
 * records leave in one system call. It reads from the socket up to an allowance, so a read that
 * stops for fairness leaves the rest in the kernel, where the loop sees it, and not inside OpenSSL,
 * where it would not. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/failure.h"
#include "common/net/tls.h"

#include <sys/socket.h>

struct ev_loop;

struct channel {
    int descriptor;
    struct ssl_st *ssl;             /* NULL if it could not be made, which the handshake reports. */
    struct identity identity;       /* Set when the handshake is done. */
    uint64_t trust_checksum;        /* Of the CA file that last vouched for the other end. */
    struct tls_handshake handshake; /* The end that dials sets its `host`. */
    char remote[72];
    struct buffer output;
    size_t output_sent;
    size_t read_allowance;
    int error;        /* The errno of the first socket call that failed. */
    bool is_at_end;   /* The other end has closed. */
    bool is_spoiled;  /* OpenSSL has reported a fatal error. */
    bool is_guest;    /* The other end is another system's client. */
    bool is_external; /* Its certificates are from an external CA. */
    bool is_plain;    /* There is no TLS. Only for a guest. */
};

enum handshake_state {
    HANDSHAKE_WAITING,
    HANDSHAKE_DONE,
    HANDSHAKE_FAILED,
};

/* Sets the options that every connection has. Accepted sockets inherit their listener's. */
void channel_tune_socket(int descriptor);
/* Takes over a socket, which may still be connecting. With no `tls` it carries plain text. */
struct channel *channel_open(int descriptor, const struct sockaddr *remote, socklen_t remote_size,
                             const struct tls *tls, bool is_server);
/* Before the handshake has begun: carries plain text after all. */
void channel_drop_tls(struct channel *channel);
/* Accepts NULL. */
void channel_close(struct channel *channel);

/* Goes as far as it can. While it is waiting, wait for input, and for room if there is a backlog.
 */
enum handshake_state channel_handshake(struct channel *channel, struct net_failure *failure);
/* What a failing X509_V_ code means for the other end, to follow "its certificate". */
const char *channel_explain(const struct channel *channel, long verdict);
/* Appends what has arrived. False once the channel has ended, which may be after some input. */
bool channel_read(struct channel *channel, struct buffer *input, struct net_failure *failure);
/* Whether OpenSSL holds input that the socket no longer shows. */
bool channel_has_pending(const struct channel *channel);
/* Adds to the backlog. If there was none, plain text goes straight to the kernel first. */
void channel_write(struct channel *channel, struct bytes bytes);
/* Adds TLS's notice that nothing more will be sent. */
void channel_write_end(struct channel *channel);
/* On failure this drops the backlog and sets `error`. Read before giving up: the other end may have
 * said why it left. */
void channel_flush(struct channel *channel);

static inline size_t channel_backlog(const struct channel *channel)
{
    return channel->output.size - channel->output_sent;
}

/* In stream.c: takes over a channel whose handshake is done. */
struct stream *stream_adopt(struct ev_loop *loop, struct channel *channel);
