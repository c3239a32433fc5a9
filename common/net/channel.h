/* common/net/channel.h: TLS over a non-blocking socket, with no event loop; private to this folder.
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
    struct ssl_st *ssl;       /* NULL if it could not be made, which the handshake reports. */
    struct identity identity; /* Set when the handshake is done. */
    uint64_t trust_checksum;  /* Of the CA file that last vouched for the other end. */
    char remote[72];
    struct buffer output;
    size_t output_sent;
    size_t read_allowance;
    int error;       /* The errno of the first socket call that failed. */
    bool is_at_end;  /* The other end has closed. */
    bool is_spoiled; /* OpenSSL has reported a fatal error. */
};

enum handshake_state {
    HANDSHAKE_WAITING,
    HANDSHAKE_DONE,
    HANDSHAKE_FAILED,
};

/* Sets the options that every connection has. Accepted sockets inherit their listener's. */
void channel_tune_socket(int descriptor);
/* Takes over a socket, which may still be connecting. */
struct channel *channel_open(int descriptor, const struct sockaddr *remote, socklen_t remote_size,
                             const struct tls *tls, bool is_server);
/* Accepts NULL. */
void channel_close(struct channel *channel);

/* Goes as far as it can. While it is waiting, wait for input, and for room if there is a backlog.
 */
enum handshake_state channel_handshake(struct channel *channel, struct net_failure *failure);
/* Appends what has arrived. False once the channel has ended, which may be after some input. */
bool channel_read(struct channel *channel, struct buffer *input, struct net_failure *failure);
/* Whether OpenSSL holds input that the socket no longer shows. */
bool channel_has_pending(const struct channel *channel);
void channel_encrypt(struct channel *channel, struct bytes bytes);
/* On failure this drops the backlog and sets `error`. Read before giving up: the other end may have
 * said why it left. */
void channel_flush(struct channel *channel);

static inline size_t channel_backlog(const struct channel *channel)
{
    return channel->output.size - channel->output_sent;
}

/* In stream.c: takes over a channel whose handshake is done. */
struct stream *stream_adopt(struct ev_loop *loop, struct channel *channel);
