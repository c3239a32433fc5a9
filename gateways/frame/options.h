/* gateways/frame/options.h: the options that every gateway has. */
#pragma once

#include "client/loop/config.h"
#include "common/command/command.h"
#include "common/net/address.h"
#include "common/net/tls.h"
#include "gateways/frame/networks.h"

#define GATEWAY_LEAST_MEMORY_BYTES ((uint64_t)16 * 1024 * 1024)
#define GATEWAY_MOST_CONNECTIONS 1000000

/* clang-format off */
#define GATEWAY_OPTIONS                                                                            \
    {"listen", ARGUMENT_TEXT, "HOST:PORT", "where clients connect", .required = true},             \
    {"config", ARGUMENT_FILE, "FILE", "the client.conf to use, rather than $PAWL_CONFIG"},         \
    {"metrics", ARGUMENT_TEXT, "HOST:PORT", "where to serve /metrics, /livez and /readyz"},        \
    {"allow-plaintext", ARGUMENT_TEXT, "CIDR",                                                     \
     "the networks that may connect without TLS; may be repeated (loopback; with --tls, none)",    \
     .repeats = true},                                                                             \
    {"tls", ARGUMENT_FLAG, NULL, "serve TLS, to clients that show a certificate"},                 \
    {"tls-cert", ARGUMENT_FILE, "FILE", "the gateway's certificate and chain (client.conf's)"},    \
    {"tls-key", ARGUMENT_FILE, "FILE", "its key (client.conf's)"},                                 \
    {"tls-ca", ARGUMENT_FILE, "FILE", "the CAs whose clients are let in (client.conf's)"}
/* clang-format on */

struct gateway_options {
    struct client_config config;
    struct address listen;
    struct address metrics; /* Its port is zero if there is none. */
    struct networks plain_text;
    bool must_be_loopback; /* Nobody elsewhere could be served. */
    bool has_tls;
    struct tls_options tls;
};

/* Reads client.conf too. Returns an exit status, and has reported any failure. Either way the
 * caller ends with gateway_options_release. The options borrow from `call`. */
int gateway_options_read(const struct invocation *call, struct gateway_options *options);
void gateway_options_release(struct gateway_options *options);

/* The default for --memory: `wanted`, or a third of what the host allows if that is less. */
uint64_t gateway_memory_bytes(uint64_t wanted);
