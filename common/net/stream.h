/* common/net/stream.h: a byte stream on a libev loop, authenticated and encrypted unless a
 * gateway's listener allowed plain text. It knows nothing of messages. Streams come from dial.h and
 * listener.h, and belong to their loop's thread.
 *
 * Callbacks come only from the loop, never from inside a call, and may make any call, stream_close
 * included. Nothing in this folder prints, handles a signal or raises SIGPIPE, and every descriptor
 * closes on exec. An idle stream holds no buffers. */
#pragma once

#include "common/base/buffer.h"
#include "common/net/failure.h"
#include "common/net/tls.h"

struct stream;
struct read_budget;

struct stream_callbacks {
    /* Gets all input not yet consumed and returns how much of it is now. What is left comes again,
     * with whatever follows it, so the owner must close a stream whose message grows too large. One
     * turn of the loop reads a bounded amount from each stream. */
    size_t (*on_input)(void *owner, struct bytes input);
    /* Optional. The backlog has fallen to zero. */
    void (*on_drained)(void *owner);
    /* The last callback; the owner still has to call stream_close. A replica's refusal of our
     * certificate shows up here, as NET_REJECTED: in TLS 1.3 it comes after the handshake. */
    void (*on_closed)(void *owner, const struct net_failure *failure);
};

/* Begins delivery; call it before sending. `callbacks` must outlive the stream. */
void stream_start(struct stream *stream, const struct stream_callbacks *callbacks, void *owner);
/* From now on each read of the stream counts against the budget, which must outlive it. */
void stream_read_through(struct stream *stream, struct read_budget *budget);
/* Sends the backlog and then the end of the stream, and discards all input, which would otherwise
 * make stream_close a reset. Only on_closed follows, if the other end closes too. */
void stream_finish(struct stream *stream);
/* Frees it, dropping any backlog. No callback follows. Accepts NULL. */
void stream_close(struct stream *stream);

/* Takes all of `bytes` and offers them to the kernel in one system call, so gather a turn's
 * messages first. Returns the backlog: the bytes that the kernel has not yet taken, which the
 * caller must keep bounded. A failure is reported later, through on_closed. */
size_t stream_send(struct stream *stream, struct bytes bytes);
size_t stream_backlog(const struct stream *stream);
/* Whether sending has failed, so that on_closed is due. */
bool stream_has_failed(const struct stream *stream);

/* No on_input until stream_resume, after which unconsumed input is offered again. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* For an owner that watches the socket for input itself, and never pauses: the loop stops watching
 * it, and the owner calls stream_receive, which runs the callbacks as the loop would. */
int stream_descriptor(const struct stream *stream);
void stream_leave_reading(struct stream *stream);
void stream_receive(struct stream *stream);

/* The other end, from its verified certificate. A guest whose certificate is not a principal's, or
 * who has none, has an empty name. */
const struct identity *stream_identity(const struct stream *stream);
/* Whether that certificate may serve as exactly the host of `address`, which is HOST:PORT. */
bool stream_names_address(const struct stream *stream, const char *address);
/* The same of our own certificate, for a host as in `struct address`. */
bool stream_serves_as(const struct stream *stream, const char *host);
bool stream_is_encrypted(const struct stream *stream);
/* The other end's subject, as Java writes it by RFC 2253. Appends nothing for plain text. */
void stream_write_subject(const struct stream *stream, struct buffer *out);
/* The other end's numeric address, for logs. */
const char *stream_remote(const struct stream *stream);
/* Would `tls` accept the other end's certificate now? NULL if so, else a constant reason. It checks
 * a signature only the first time after the CA file has changed. */
const char *stream_verify_again(struct stream *stream, const struct tls *tls);
