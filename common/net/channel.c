#include "common/net/channel.h"

#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "common/net/x509.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <unistd.h>

enum {
    READ_BYTES_PER_TURN = 256 * 1024,
    RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH,
    RECORD_OVERHEAD_BYTES = 32,
};

static BIO_METHOD *transport;
static pthread_once_t transport_once = PTHREAD_ONCE_INIT;

static int transport_write(BIO *bio, const char *data, size_t size, size_t *written)
{
    struct channel *channel = BIO_get_data(bio);
    buffer_append(&channel->output, data, size);
    *written = size;
    return 1;
}

/* The end of input and socket errors look like "try later" to OpenSSL; is_waiting reports them. */
static int transport_read(BIO *bio, char *data, size_t room, size_t *size)
{
    struct channel *channel = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (channel->read_allowance > 0) {
        ssize_t count = recv(channel->descriptor, data, room, 0);
        *size = count > 0 ? (size_t)count : 0;
        /* A short read emptied the socket: save the system call that would only say so. */
        bool has_more = *size == room && room < channel->read_allowance;
        channel->read_allowance = has_more ? channel->read_allowance - room : 0;
        if (count > 0) return 1;
        if (count < 0 && errno != EAGAIN && errno != EINTR && channel->error == 0)
            channel->error = errno;
        channel->is_at_end = count == 0 || channel->error != 0;
    }
    BIO_set_retry_read(bio);
    return 0;
}

static long transport_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void make_transport(void)
{
    transport = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "pawl");
    INVARIANT(transport != NULL);
    BIO_meth_set_write_ex(transport, transport_write);
    BIO_meth_set_read_ex(transport, transport_read);
    BIO_meth_set_ctrl(transport, transport_control);
}

void channel_tune_socket(int descriptor)
{
    /* SO_REUSEADDR is for dialers too: without it, one whose ephemeral port happens to be a stopped
     * replica's would keep that replica from starting again. The low-water mark keeps a slow
     * link's queue in our hands, where a renewal can still go ahead of it. */
    static const struct {
        int level, name, value;
    } options[] = {
        {SOL_SOCKET, SO_REUSEADDR, 1},
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 30},
        {IPPROTO_TCP, TCP_KEEPINTVL, 10},
        {IPPROTO_TCP, TCP_KEEPCNT, 3},
        {IPPROTO_TCP, TCP_NOTSENT_LOWAT, 256 * 1024},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(descriptor, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

struct channel *channel_open(int descriptor, const struct sockaddr *remote, socklen_t remote_size,
                             const struct tls *tls, bool is_server)
{
    struct channel *channel = memory_zeroed(sizeof *channel);
    channel->descriptor = descriptor;
    channel->trust_checksum = tls_trust_checksum(tls);
    char host[63] = "";
    char port[6] = "";
    getnameinfo(remote, remote_size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(channel->remote, sizeof channel->remote,
             remote->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);

    pthread_once(&transport_once, make_transport);
    BIO *bio = BIO_new(transport);
    channel->ssl = SSL_new(tls_context(tls));
    INVARIANT(bio != NULL && channel->ssl != NULL);
    BIO_set_data(bio, channel);
    BIO_set_init(bio, 1);
    SSL_set_bio(channel->ssl, bio, bio);
    if (is_server)
        SSL_set_accept_state(channel->ssl);
    else
        SSL_set_connect_state(channel->ssl);
    /* Only a listener has so many idle connections that their buffers are worth giving back. */
    if (!is_server) SSL_clear_mode(channel->ssl, SSL_MODE_RELEASE_BUFFERS);
    return channel;
}

void channel_close(struct channel *channel)
{
    if (channel == NULL) return;
    /* Stock TLS libraries take an end without close_notify for an error. */
    if (!channel->is_spoiled && !channel->is_at_end && SSL_is_init_finished(channel->ssl)) {
        SSL_shutdown(channel->ssl);
        ERR_clear_error();
    }
    channel_flush(channel);
    close(channel->descriptor);
    SSL_free(channel->ssl);
    buffer_free(&channel->output);
    free(channel);
}

/* What an alert says of our certificate, or NULL if it is about something else. */
static const char *explain_alert(int reason)
{
    switch (reason) {
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
        return x509_explain(X509_V_ERR_CERT_HAS_EXPIRED);
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
        return x509_explain(X509_V_ERR_CERT_SIGNATURE_FAILURE);
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
        return "was not issued for this role, or is not valid yet; check it and the clocks";
    default:
        return NULL;
    }
}

static void explain_tls_error(const struct channel *channel, struct net_failure *failure)
{
    unsigned long error = ERR_peek_error();
    int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
    long verdict = SSL_get_verify_result(channel->ssl);
    const char *detail = ERR_reason_error_string(error);
    if (verdict != X509_V_OK)
        net_fail(failure, NET_UNTRUSTED, "its certificate %s", x509_explain(verdict));
    else if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE)
        net_fail(failure, NET_UNTRUSTED, "it showed no certificate");
    else if (explain_alert(reason) != NULL)
        net_fail(failure, NET_REJECTED, "it refused our certificate, which %s",
                 explain_alert(reason));
    else
        net_fail(failure, NET_CLOSED, "it does not speak TLS 1.3 as Pawl does (%s)",
                 detail != NULL ? detail : "no detail");
    ERR_clear_error();
}

/* After an OpenSSL call that did not succeed: is the channel only waiting for input? */
static bool is_waiting(struct channel *channel, int result, struct net_failure *failure)
{
    int outcome = SSL_get_error(channel->ssl, result);
    if (outcome == SSL_ERROR_WANT_READ && !channel->is_at_end) return true;
    if (outcome != SSL_ERROR_WANT_READ && outcome != SSL_ERROR_ZERO_RETURN) {
        channel->is_spoiled = true;
        explain_tls_error(channel, failure);
    } else if (channel->error != 0) {
        net_fail_with_errno(failure, channel->error);
    } else {
        net_fail(failure, NET_CLOSED, "the other end closed the connection");
    }
    return false;
}

enum handshake_state channel_handshake(struct channel *channel, struct net_failure *failure)
{
    channel->read_allowance = READ_BYTES_PER_TURN;
    ERR_clear_error();
    int result = SSL_do_handshake(channel->ssl);
    if (result != 1 && !is_waiting(channel, result, failure)) return HANDSHAKE_FAILED;
    channel_flush(channel);
    if (result != 1) return HANDSHAKE_WAITING;

    X509 *certificate = SSL_get0_peer_certificate(channel->ssl);
    if (certificate != NULL && x509_identity(certificate, &channel->identity))
        return HANDSHAKE_DONE;
    net_fail(failure, NET_UNTRUSTED, "it showed no usable certificate");
    return HANDSHAKE_FAILED;
}

bool channel_read(struct channel *channel, struct buffer *input, struct net_failure *failure)
{
    channel->read_allowance = READ_BYTES_PER_TURN;
    /* Clearing an empty queue costs as much as decrypting a request. */
    if (ERR_peek_error() != 0) ERR_clear_error();
    do {
        size_t size = 0;
        uint8_t *room = buffer_reserve(input, RECORD_BYTES);
        if (SSL_read_ex(channel->ssl, room, RECORD_BYTES, &size) != 1)
            return is_waiting(channel, 0, failure);
        input->size += size;
    } while (channel->read_allowance > 0 || SSL_has_pending(channel->ssl));
    return true;
}

void channel_encrypt(struct channel *channel, struct bytes bytes)
{
    if (bytes.size == 0 || channel->error != 0 || channel->is_spoiled) return;
    size_t records = bytes.size / RECORD_BYTES + 1;
    buffer_reserve(&channel->output, bytes.size + records * RECORD_OVERHEAD_BYTES);
    size_t written = 0;
    if (SSL_write_ex(channel->ssl, bytes.data, bytes.size, &written) == 1) return;
    /* The other end left OpenSSL in the middle of something, and the stream now has a gap. */
    ERR_clear_error();
    channel->is_spoiled = true;
    channel->error = EPROTO;
}

void channel_flush(struct channel *channel)
{
    if (channel->error == 0 && channel_backlog(channel) > 0) {
        ssize_t count = send(channel->descriptor, channel->output.data + channel->output_sent,
                             channel_backlog(channel), MSG_NOSIGNAL);
        if (count >= 0)
            channel->output_sent += (size_t)count;
        else if (errno != EAGAIN && errno != EINTR)
            channel->error = errno;
    }
    if (channel->error != 0 || channel_backlog(channel) == 0) {
        buffer_free(&channel->output);
        channel->output_sent = 0;
    } else if (channel->output_sent >= channel_backlog(channel)) {
        buffer_consume(&channel->output, channel->output_sent);
        channel->output_sent = 0;
    }
}
