#include "gateways/zookeeper/core/session/credentials.h"

#include "gateways/zookeeper/wire/jute.h"

#include <stdlib.h>

static credential_array list_of(const struct zk_credentials *credentials)
{
    return (credential_array){(struct credential *)credentials->items.data,
                              credentials->items.size / sizeof(struct credential)};
}

/* `scheme` is a constant. */
static void add(struct zk_credentials *credentials, struct text scheme, struct text id)
{
    struct credential credential = {scheme, {text_copy(id), id.size}};
    buffer_append(&credentials->items, &credential, sizeof credential);
    zk_outlet_charge(credentials->outlet, sizeof credential + id.size);
}

void zk_credentials_init(struct zk_credentials *credentials, struct zk_outlet *outlet,
                         const struct zk_peer *peer)
{
    *credentials = (struct zk_credentials){outlet};
    add(credentials, TEXT("ip"), peer->address);
    if (peer->subject.size > 0) add(credentials, TEXT("x509"), peer->subject);
}

void zk_credentials_free(struct zk_credentials *credentials)
{
    credential_array list = list_of(credentials);
    for (size_t i = 0; i < list.count; i++) {
        struct text id = list.items[i].id;
        zk_outlet_refund(credentials->outlet, sizeof *list.items + id.size);
        explicit_bzero((void *)id.data, id.size);
        free((void *)id.data);
    }
    buffer_free(&credentials->items);
}

const char *zk_credentials_log_in(struct zk_credentials *credentials, struct text scheme,
                                  struct text secret)
{
    bool is_digest = text_equal(scheme, TEXT("digest"));
    credential_array list = list_of(credentials);
    /* An address or a certificate needs no login, but a client may ask for one. */
    for (size_t i = 0; i < list.count; i++)
        if (text_equal(list.items[i].scheme, scheme) &&
            (!is_digest || text_equal(list.items[i].id, secret)))
            return NULL;
    if (text_equal(scheme, TEXT("x509"))) return "it showed no certificate";
    if (!is_digest) return "the schemes are digest, ip and x509";
    if (list.count == PAWL_MAX_IDENTITIES) return "a connection has at most 32 identities";
    if (secret.size > PAWL_MAX_ID) return "a user's name and password are at most 1024 bytes";
    add(credentials, TEXT("digest"), secret);
    return NULL;
}

void zk_credentials_submit(const struct zk_credentials *credentials, struct client_session *session,
                           struct zk_call *call)
{
    struct request request = {.method = METHOD_IDENTIFY,
                              .identify.credentials = list_of(credentials)};
    client_submit(session, NULL, &request, zk_ticket(call), credentials->outlet->context->now_ms);
}

void zk_credentials_write(const struct zk_credentials *credentials, struct buffer *out)
{
    credential_array list = list_of(credentials);
    jute_write_int(out, (int32_t)list.count);
    for (size_t i = 0; i < list.count; i++) {
        struct text name = list.items[i].id;
        if (text_equal(list.items[i].scheme, TEXT("digest"))) name.size = strcspn(name.data, ":");
        jute_write_text(out, list.items[i].scheme);
        jute_write_text(out, name);
    }
}

size_t zk_credentials_bytes(const struct zk_credentials *credentials)
{
    credential_array list = list_of(credentials);
    size_t bytes = credentials->items.size;
    for (size_t i = 0; i < list.count; i++) bytes += list.items[i].id.size;
    return bytes;
}
