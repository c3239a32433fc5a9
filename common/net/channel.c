#include "common/net/channel.h"

#include "common/base/memory.h"
#include "common/net/crypto.h"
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
    PLAIN_BYTES_PER_TURN = 64 * 1024,
    RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH,
    RECORD_OVERHEAD_BYTES = 32,
};

#define OUT_OF_MEMORY "this process is out of memory"

static BIO_METHOD *transport;
static pthread_mutex_t transport_mutex = PTHREAD_MUTEX_INITIALIZER;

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

/* NULL if memory is short, as for the next. */
static BIO *make_transport(void)
{
    pthread_mutex_lock(&transport_mutex);
    if (transport == NULL && (transport = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "pawl")) != NULL) {
        BIO_meth_set_write_ex(transport, transport_write);
        BIO_meth_set_read_ex(transport, transport_read);
        BIO_meth_set_ctrl(transport, transport_control);
    }
    BIO *bio = transport != NULL ? BIO_new(transport) : NULL;
    pthread_mutex_unlock(&transport_mutex);
    return bio;
}

static SSL *make_ssl(struct channel *channel, const struct tls *tls, bool is_server)
{
    BIO *bio = make_transport();
    SSL *ssl = bio != NULL ? SSL_new(tls_context(tls)) : NULL;
    if (ssl == NULL) {
        BIO_free(bio);
        return NULL;
    }
    BIO_set_data(bio, channel);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    channel->handshake.tls = tls;
    SSL_set_app_data(ssl, &channel->handshake);
    if (is_server)
        SSL_set_accept_state(ssl);
    else
        SSL_set_connect_state(ssl);
    /* Only a listener has so many idle connections that their buffers are worth giving back. */
    if (!is_server) SSL_clear_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    return ssl;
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
    channel->is_plain = tls == NULL;
    channel->is_guest = tls == NULL || tls_is_for_guests(tls);
    channel->is_external = tls != NULL && tls_is_external(tls);
    char host[63] = "";
    char port[6] = "";
    getnameinfo(remote, remote_size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(channel->remote, sizeof channel->remote,
             remote->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);

    if (tls == NULL || !crypto_enter()) return channel;
    channel->trust_checksum = tls_trust_checksum(tls);
    channel->ssl = make_ssl(channel, tls, is_server);
    crypto_leave();
    return channel;
}

static void free_ssl(struct channel *channel)
{
    if (channel->ssl == NULL || !crypto_enter()) return;
    SSL_free(channel->ssl);
    channel->ssl = NULL;
    crypto_leave();
}

void channel_drop_tls(struct channel *channel)
{
    free_ssl(channel);
    channel->is_plain = true;
}

/* Stock TLS libraries take an end without close_notify for an error. */
void channel_write_end(struct channel *channel)
{
    if (channel->ssl == NULL || channel->is_spoiled || channel->is_at_end || !crypto_enter())
        return;
    if (SSL_is_init_finished(channel->ssl) &&
        (SSL_get_shutdown(channel->ssl) & SSL_SENT_SHUTDOWN) == 0) {
        SSL_shutdown(channel->ssl);
        ERR_clear_error();
    }
    crypto_leave();
}

void channel_close(struct channel *channel)
{
    if (channel == NULL) return;
    channel_write_end(channel);
    free_ssl(channel);
    channel_flush(channel);
    close(channel->descriptor);
    buffer_free(&channel->output);
    free(channel);
}

/* As crypto_enter, with the reason if OpenSSL cannot be used. */
static bool enter(const struct channel *channel, struct net_failure *failure)
{
    if (channel->ssl != NULL && crypto_enter()) return true;
    net_fail(failure, NET_UNREACHABLE, "%s",
             crypto_is_shut_down() ? CRYPTO_SHUT_DOWN_MESSAGE : OUT_OF_MEMORY);
    return false;
}

/* What an alert says of our certificate, or NULL if it is about something else. */
static const char *explain_alert(const struct channel *channel, int reason)
{
    switch (reason) {
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
        return channel_explain(channel, X509_V_ERR_CERT_HAS_EXPIRED);
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
        return channel_explain(channel, X509_V_ERR_CERT_SIGNATURE_FAILURE);
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
        return "was not issued for this role, or is not valid yet; check it and the clocks";
    default:
        return NULL;
    }
}

static bool is_disagreement(int reason)
{
    return reason == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE || reason == SSL_R_NO_SHARED_CIPHER ||
           reason == SSL_R_TLSV1_ALERT_INSUFFICIENT_SECURITY ||
           reason == SSL_R_NO_SUITABLE_KEY_SHARE || reason == SSL_R_NO_SHARED_GROUPS ||
           reason == SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS ||
           reason == SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM;
}

/* Failures that are no fault of the other end's. OpenSSL takes a failed allocation for whatever it
 * was checking at the time, a bad signature included, so errno is the only evidence of one. */
static bool explain_own_error(const struct channel *channel, struct net_failure *failure)
{
    bool is_out_of_memory = errno == ENOMEM;
    unsigned long error = ERR_peek_error();
    int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
    long verdict = SSL_get_verify_result(channel->ssl);
    int level = SSL_get_security_level(channel->ssl);
    bool is_weak = verdict == X509_V_ERR_EE_KEY_TOO_SMALL ||
                   verdict == X509_V_ERR_CA_KEY_TOO_SMALL || verdict == X509_V_ERR_CA_MD_TOO_WEAK;
    if (is_out_of_memory)
        net_fail(failure, NET_UNREACHABLE, OUT_OF_MEMORY);
    else if (is_weak && level > X509_SECURITY_LEVEL)
        net_fail(failure, NET_UNTRUSTED,
                 "this host's OpenSSL security level, %d, refuses its certificate; " POLICY_REMEDY,
                 level);
    else if (is_disagreement(reason))
        net_fail(failure, channel->is_guest ? NET_UNTRUSTED : NET_CLOSED,
                 "the two ends' OpenSSL policies allow no algorithm in common (%s); " POLICY_REMEDY,
                 ERR_reason_error_string(error));
    else if (ERR_GET_LIB(error) == ERR_LIB_RAND || ERR_GET_REASON(error) == ERR_R_UNSUPPORTED ||
             reason == SSL_R_NO_CIPHERS_AVAILABLE || reason == SSL_R_NO_SUITABLE_GROUPS ||
             reason == SSL_R_NO_PROTOCOLS_AVAILABLE)
        net_fail(failure, NET_UNREACHABLE,
                 "this host's OpenSSL lacks an algorithm that TLS 1.3 needs; " POLICY_REMEDY);
    else
        return false;
    return true;
}

const char *channel_explain(const struct channel *channel, long verdict)
{
    if (channel->is_guest) return x509_explain_guest(verdict);
    return channel->is_external ? x509_explain_external(verdict) : x509_explain(verdict);
}

static void explain_tls_error(const struct channel *channel, struct net_failure *failure)
{
    unsigned long error = ERR_peek_error();
    int reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
    long verdict = SSL_get_verify_result(channel->ssl);
    const char *detail = ERR_reason_error_string(error);
    if (detail == NULL) detail = "no detail";
    if (verdict != X509_V_OK)
        net_fail(failure, NET_UNTRUSTED, "its certificate %s", channel_explain(channel, verdict));
    else if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE)
        net_fail(failure, NET_UNTRUSTED, "it showed no certificate");
    else if (explain_alert(channel, reason) != NULL && channel->is_guest)
        net_fail(failure, NET_REJECTED,
                 "it refused our certificate (%s); it must trust our CA, and dial a name that the "
                 "certificate has",
                 detail);
    else if (explain_alert(channel, reason) != NULL)
        net_fail(failure, NET_REJECTED, "it refused our certificate, which %s",
                 explain_alert(channel, reason));
    else if (channel->is_guest)
        net_fail(failure, NET_UNTRUSTED, "its TLS 1.2 or 1.3 failed (%s)", detail);
    else
        net_fail(failure, NET_CLOSED, "it does not speak TLS 1.3 as Pawl does (%s)", detail);
}

static void explain_end(const struct channel *channel, struct net_failure *failure)
{
    if (channel->error != 0)
        net_fail_with_errno(failure, channel->error);
    else
        net_fail(failure, NET_CLOSED, "the other end closed the connection");
}

/* After an OpenSSL call that did not succeed: is the channel only waiting for input? */
static bool is_waiting(struct channel *channel, int result, struct net_failure *failure)
{
    int outcome = SSL_get_error(channel->ssl, result);
    if (outcome == SSL_ERROR_WANT_READ && !channel->is_at_end) return true;
    if (outcome != SSL_ERROR_WANT_READ && outcome != SSL_ERROR_ZERO_RETURN) {
        channel->is_spoiled = true;
        if (!explain_own_error(channel, failure)) explain_tls_error(channel, failure);
        ERR_clear_error();
    } else {
        explain_end(channel, failure);
    }
    return false;
}

static enum handshake_state shake_hands(struct channel *channel, struct net_failure *failure)
{
    channel->read_allowance = READ_BYTES_PER_TURN;
    ERR_clear_error();
    errno = 0;
    int result = SSL_do_handshake(channel->ssl);
    if (result != 1 && !is_waiting(channel, result, failure)) return HANDSHAKE_FAILED;
    channel_flush(channel);
    if (result != 1) return HANDSHAKE_WAITING;

    X509 *certificate = SSL_get0_peer_certificate(channel->ssl);
    if (certificate != NULL && tls_identify(&channel->handshake, certificate, &channel->identity))
        return HANDSHAKE_DONE;
    if (certificate != NULL && channel->is_guest) {
        channel->identity = (struct identity){.expires_s = x509_expires_s(certificate)};
        return HANDSHAKE_DONE;
    }
    if (!explain_own_error(channel, failure))
        net_fail(failure, NET_UNTRUSTED, "it showed no usable certificate");
    return HANDSHAKE_FAILED;
}

enum handshake_state channel_handshake(struct channel *channel, struct net_failure *failure)
{
    if (!enter(channel, failure)) return HANDSHAKE_FAILED;
    enum handshake_state state = shake_hands(channel, failure);
    crypto_leave();
    return state;
}

static bool decrypt(struct channel *channel, struct buffer *input, struct net_failure *failure)
{
    channel->read_allowance = READ_BYTES_PER_TURN;
    /* Clearing an empty queue costs as much as decrypting a request. */
    if (ERR_peek_error() != 0) ERR_clear_error();
    do {
        size_t size = 0;
        uint8_t *room = buffer_reserve(input, RECORD_BYTES);
        errno = 0;
        if (SSL_read_ex(channel->ssl, room, RECORD_BYTES, &size) != 1)
            return is_waiting(channel, 0, failure);
        input->size += size;
    } while (channel->read_allowance > 0 || SSL_has_pending(channel->ssl));
    return true;
}

/* It reads to the stack, so that a small request takes a small allocation. */
static bool read_plain(struct channel *channel, struct buffer *input, struct net_failure *failure)
{
    uint8_t chunk[PLAIN_BYTES_PER_TURN];
    ssize_t count = recv(channel->descriptor, chunk, sizeof chunk, 0);
    if (count > 0) {
        buffer_append(input, chunk, (size_t)count);
        return true;
    }
    if (count < 0 && errno != EAGAIN && errno != EINTR && channel->error == 0)
        channel->error = errno;
    channel->is_at_end = count == 0 || channel->error != 0;
    if (channel->is_at_end) explain_end(channel, failure);
    return !channel->is_at_end;
}

bool channel_read(struct channel *channel, struct buffer *input, struct net_failure *failure)
{
    if (channel->is_plain) return read_plain(channel, input, failure);
    if (!enter(channel, failure)) return false;
    bool is_alive = decrypt(channel, input, failure);
    crypto_leave();
    return is_alive;
}

bool channel_has_pending(const struct channel *channel)
{
    if (channel->is_plain || !crypto_enter()) return false;
    bool has_pending = SSL_has_pending(channel->ssl);
    crypto_leave();
    return has_pending;
}

/* Returns 0 or an errno value. */
static int encrypt_records(struct channel *channel, struct bytes bytes)
{
    if (!crypto_enter()) return ESHUTDOWN;
    size_t written = 0;
    int error = 0;
    errno = 0;
    if (SSL_write_ex(channel->ssl, bytes.data, bytes.size, &written) != 1) {
        /* Unless memory ran out, the other end left OpenSSL in the middle of something. */
        error = errno == ENOMEM ? ENOMEM : EPROTO;
        ERR_clear_error();
    }
    crypto_leave();
    return error;
}

/* How many bytes the kernel took. */
static size_t offer(struct channel *channel, struct bytes bytes)
{
    ssize_t count = send(channel->descriptor, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) channel->error = errno;
    return count > 0 ? (size_t)count : 0;
}

void channel_write(struct channel *channel, struct bytes bytes)
{
    if (bytes.size == 0 || channel->error != 0 || channel->is_spoiled) return;
    if (channel->is_plain) {
        if (channel_backlog(channel) == 0) bytes = bytes_after(bytes, offer(channel, bytes));
        buffer_append(&channel->output, bytes.data, bytes.size);
        return;
    }
    size_t records = bytes.size / RECORD_BYTES + 1;
    buffer_reserve(&channel->output, bytes.size + records * RECORD_OVERHEAD_BYTES);
    channel->error = encrypt_records(channel, bytes);
    /* After a failure the stream has a gap. */
    channel->is_spoiled = channel->error != 0;
}

void channel_flush(struct channel *channel)
{
    if (channel->error == 0 && channel_backlog(channel) > 0)
        channel->output_sent +=
            offer(channel, bytes_after(buffer_bytes(&channel->output), channel->output_sent));
    if (channel->error != 0 || channel_backlog(channel) == 0) {
        buffer_free(&channel->output);
        channel->output_sent = 0;
    } else if (channel->output_sent >= channel_backlog(channel)) {
        buffer_consume(&channel->output, channel->output_sent);
        channel->output_sent = 0;
    }
}
