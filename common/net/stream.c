#include "common/net/stream.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/net/address.h"
#include "common/net/channel.h"
#include "common/net/external.h"
#include "common/net/read_budget.h"
#include "common/net/subject.h"
#include "common/net/x509.h"

#include <ev.h>
#include <openssl/ssl.h>

/* A peer that keeps asking for new TLS keys and never reads would grow the backlog for ever. */
enum {
    MAX_UNASKED_OUTPUT_BYTES = 64 * 1024
};

enum stream_state {
    STREAM_OPEN,
    STREAM_FINISHING,
    STREAM_ENDED,
};

struct stream {
    struct ev_loop *loop;
    struct channel *channel;
    const struct stream_callbacks *callbacks;
    void *owner;
    struct buffer input;
    size_t unasked_output_bytes; /* Written by OpenSSL itself since the backlog was last empty. */
    ev_io readable;
    ev_io writable;
    ev_timer later;             /* For work that a call finds but must leave to the loop. */
    struct read_budget *budget; /* Or NULL. */
    struct read_budget_place place;
    enum stream_state state;
    bool is_paused;
    bool was_resumed; /* The input that it holds has yet to be offered again. */
    bool *was_closed; /* Set while on_input runs, so that its caller learns of a stream_close. */
};

static void run_later(struct stream *stream, uint64_t delay_ms)
{
    ev_timer_stop(stream->loop, &stream->later);
    ev_timer_set(&stream->later, (double)delay_ms / 1000, 0);
    ev_timer_start(stream->loop, &stream->later);
}

static void stop_reading(struct stream *stream)
{
    ev_io_stop(stream->loop, &stream->readable);
    read_budget_leave(stream->budget, &stream->place);
}

static void stop_watching(struct stream *stream)
{
    stop_reading(stream);
    ev_io_stop(stream->loop, &stream->writable);
    ev_timer_stop(stream->loop, &stream->later);
}

static void end(struct stream *stream, const struct net_failure *failure)
{
    stop_watching(stream);
    stream->state = STREAM_ENDED;
    stream->callbacks->on_closed(stream->owner, failure);
}

static void flush(struct stream *stream)
{
    channel_flush(stream->channel);
    if (channel_backlog(stream->channel) > 0) {
        ev_io_start(stream->loop, &stream->writable);
        return;
    }
    ev_io_stop(stream->loop, &stream->writable);
    stream->unasked_output_bytes = 0;
    if (stream->state == STREAM_FINISHING) shutdown(stream->channel->descriptor, SHUT_WR);
    if (stream->channel->error != 0) run_later(stream, 0);
}

/* A gateway's budget counts the bytes that a guest has left unconsumed, not the room around them.
 */
static void trim(struct buffer *input)
{
    if (input->size == 0 || input->capacity <= 2 * input->size) return;
    input->capacity = input->size;
    input->data = memory_resize(input->data, input->capacity);
}

/* False if the owner closed the stream. */
static bool deliver(struct stream *stream)
{
    stream->was_resumed = false;
    if (stream->input.size > 0 && !stream->is_paused && stream->state == STREAM_OPEN) {
        bool was_closed = false;
        stream->was_closed = &was_closed;
        struct buffer input = stream->input;
        stream->input = (struct buffer){0};
        size_t consumed = stream->callbacks->on_input(stream->owner, buffer_bytes(&input));
        if (was_closed) {
            buffer_free(&input);
            return false;
        }
        stream->was_closed = NULL;
        if (consumed > 0) buffer_consume(&input, consumed);
        if (stream->channel->is_guest) trim(&input);
        stream->input = input;
    }
    if (stream->input.size == 0 || stream->state == STREAM_FINISHING) buffer_free(&stream->input);
    return true;
}

static void receive(struct stream *stream)
{
    struct channel *channel = stream->channel;
    struct net_failure failure;
    /* Reading at every resume would outrun an owner that takes a little and pauses again. */
    if (stream->was_resumed) {
        if (!deliver(stream)) return;
        if (stream->is_paused && channel->error == 0) return;
    }
    size_t backlog = channel_backlog(channel);
    bool is_alive = channel_read(channel, &stream->input, &failure);
    if (is_alive && channel_backlog(channel) > backlog) {
        stream->unasked_output_bytes += channel_backlog(channel) - backlog;
        ev_io_start(stream->loop, &stream->writable);
        is_alive = stream->unasked_output_bytes <= MAX_UNASKED_OUTPUT_BYTES;
        if (!is_alive) net_fail(&failure, NET_CLOSED, "it floods us with TLS requests");
    }
    if (!deliver(stream)) return;
    if (!is_alive) end(stream, &failure);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct stream *stream = CONTAINER_OF(watcher, struct stream, readable);
    if (stream->budget == NULL || read_budget_take(stream->budget, &stream->place))
        receive(stream);
    else
        ev_io_stop(loop, watcher);
}

static void on_turn(struct read_budget_place *place)
{
    struct stream *stream = CONTAINER_OF(place, struct stream, place);
    ev_io_start(stream->loop, &stream->readable);
    receive(stream);
}

void stream_read_through(struct stream *stream, struct read_budget *budget)
{
    stream->budget = budget;
    stream->place.on_turn = on_turn;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    (void)events;
    struct stream *stream = CONTAINER_OF(watcher, struct stream, writable);
    flush(stream);
    if (stream_backlog(stream) == 0 && stream->channel->error == 0 &&
        stream->state == STREAM_OPEN && stream->callbacks->on_drained != NULL)
        stream->callbacks->on_drained(stream->owner);
}

static void on_later(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    struct stream *stream = CONTAINER_OF(watcher, struct stream, later);
    struct channel *channel = stream->channel;
    struct net_failure failure;
    if (channel->error != 0 && (stream->is_paused || channel->is_spoiled)) {
        net_fail_with_errno(&failure, channel->error);
        end(stream, &failure);
    } else if (!stream->is_paused) {
        /* After a failed send this reads the other end's last words, and then meets the error. */
        receive(stream);
    }
}

struct stream *stream_adopt(struct ev_loop *loop, struct channel *channel)
{
    struct stream *stream = memory_zeroed(sizeof *stream);
    stream->loop = loop;
    stream->channel = channel;
    ev_io_init(&stream->readable, on_readable, channel->descriptor, EV_READ);
    ev_io_init(&stream->writable, on_writable, channel->descriptor, EV_WRITE);
    ev_init(&stream->later, on_later);
    return stream;
}

void stream_start(struct stream *stream, const struct stream_callbacks *callbacks, void *owner)
{
    stream->callbacks = callbacks;
    stream->owner = owner;
    ev_io_start(stream->loop, &stream->readable);
    flush(stream);
    /* The first message may have been read along with the end of the handshake. */
    if (channel_has_pending(stream->channel)) run_later(stream, 0);
}

void stream_close(struct stream *stream)
{
    if (stream == NULL) return;
    if (stream->was_closed != NULL) *stream->was_closed = true;
    stop_watching(stream);
    channel_close(stream->channel);
    buffer_free(&stream->input);
    free(stream);
}

void stream_finish(struct stream *stream)
{
    if (stream->state != STREAM_OPEN) return;
    stream_resume(stream);
    stream->state = STREAM_FINISHING;
    channel_write_end(stream->channel);
    flush(stream);
}

size_t stream_send(struct stream *stream, struct bytes bytes)
{
    if (stream->state != STREAM_OPEN) return stream_backlog(stream);
    channel_write(stream->channel, bytes);
    /* With a backlog the kernel is known to be full, and the loop says when it no longer is. */
    if (!ev_is_active(&stream->writable) || stream->channel->error != 0) flush(stream);
    return stream_backlog(stream);
}

size_t stream_backlog(const struct stream *stream)
{
    return channel_backlog(stream->channel);
}

bool stream_has_failed(const struct stream *stream)
{
    return stream->channel->error != 0;
}

void stream_pause(struct stream *stream)
{
    stream->is_paused = true;
    stop_reading(stream);
}

void stream_resume(struct stream *stream)
{
    if (!stream->is_paused || stream->state != STREAM_OPEN) return;
    stream->is_paused = false;
    stream->was_resumed = true;
    ev_io_start(stream->loop, &stream->readable);
    run_later(stream, 0);
}

int stream_descriptor(const struct stream *stream)
{
    return stream->channel->descriptor;
}

void stream_leave_reading(struct stream *stream)
{
    stop_reading(stream);
}

void stream_receive(struct stream *stream)
{
    if (stream->state != STREAM_ENDED) receive(stream);
}

const struct identity *stream_identity(const struct stream *stream)
{
    return &stream->channel->identity;
}

bool stream_names_address(const struct stream *stream, const char *address)
{
    struct address parsed;
    return !stream->channel->is_plain && address_parse(address, &parsed) == NULL &&
           external_names_host(SSL_get0_peer_certificate(stream->channel->ssl), parsed.host);
}

bool stream_serves_as(const struct stream *stream, const char *host)
{
    return !stream->channel->is_plain &&
           external_names_host(SSL_get_certificate(stream->channel->ssl), host);
}

bool stream_is_encrypted(const struct stream *stream)
{
    return !stream->channel->is_plain;
}

void stream_write_subject(const struct stream *stream, struct buffer *out)
{
    if (stream->channel->is_plain) return;
    subject_write(out, SSL_get0_peer_certificate(stream->channel->ssl));
}

const char *stream_remote(const struct stream *stream)
{
    return stream->channel->remote;
}

const char *stream_verify_again(struct stream *stream, const struct tls *tls)
{
    struct channel *channel = stream->channel;
    if (channel->is_plain) return NULL;
    if (channel->trust_checksum == tls_trust_checksum(tls) &&
        clock_wall_ms() / 1000 <= channel->identity.expires_s)
        return NULL;
    struct x509_claim claim = {SSL_get0_peer_certificate(channel->ssl),
                               SSL_get_peer_cert_chain(channel->ssl), !SSL_is_server(channel->ssl)};
    int code = x509_verify(SSL_CTX_get_cert_store(tls_context(tls)), &claim, NULL);
    if (code != X509_V_OK) return channel_explain(channel, code);
    channel->trust_checksum = tls_trust_checksum(tls);
    return NULL;
}
