/* client/core/client.h: everything that a client decides: finding the master, sessions and leases,
 * numbering and re-sending, locks, watches, the cache and deadlines. libpawl and the simulator are
 * two shells around it.
 *
 * It does no I/O and reads no clock. Time comes with each call and never goes back; it must be read
 * after the input that it comes with. After any calls, the shell calls client_flush, and calls it
 * again by client_deadline_ms. One thread at a time.
 *
 * Effects are calls to the shell. They may come during any function here, must not call back into
 * the core, and borrow their arguments only until they return. Requests are copied.
 *
 * docs/internals/client.md describes the parts behind this header. */
#pragma once

#include "client/core/api/effects.h"
#include "client/core/api/sessions.h"

struct client;

struct client_settings {
    struct client_effects effects;
    uint64_t lineage; /* Zero accepts any cell. */
    const char *const *addresses;
    size_t address_count;
    struct text host;
    uint32_t pid;
    uint64_t seed[2]; /* Random, and never used twice: nonces and jitter come from it. */
};

struct client *client_create(const struct client_settings *settings);
/* Ends every call, closes every link and frees everything, telling the cell nothing. */
void client_destroy(struct client *client);

/* The handshake is done, and the certificate is that of replica `replica` (zero if unknown). */
void client_on_connected(struct client *client, struct client_link *link, uint32_t replica,
                         uint64_t now_ms);
/* Bytes in any pieces; all are taken. The core may close the link meanwhile. */
void client_on_input(struct client *client, struct client_link *link, struct bytes input,
                     uint64_t now_ms);
void client_on_drained(struct client *client, struct client_link *link);
/* The dial failed or the connection broke, and the link is gone; no `close` follows. `status` is
 * PAWL_BAD_CERTIFICATE if either end refused the other's, and otherwise PAWL_NOT_SENT. */
void client_on_closed(struct client *client, struct client_link *link, enum pawl_status status,
                      const char *reason, uint64_t now_ms);
/* Acts on the time, dials, and sends what can be sent, in one piece for each link. */
void client_flush(struct client *client, uint64_t now_ms);
/* When client_flush is next needed, as of the last one. */
uint64_t client_deadline_ms(const struct client *client);
/* Whether calls since then have made it needed sooner. */
bool client_needs_flush(const struct client *client);
/* Whether it has a master, and awaits no answer from it. */
bool client_is_idle(const struct client *client);

/* Acts as if the call's deadline had passed. */
void client_cancel(struct client *client, struct client_call *call, uint64_t now_ms);
/* A request of CLASS_CALL other than hello, locate and checksum. METHOD_STATUS goes to every
 * replica, METHOD_VERIFY collects every replica's checksum, and the rest go to the master. */
void client_operate(struct client *client, const struct request *request,
                    struct client_ticket ticket, uint64_t now_ms);

/* Sessions, handles and watches can be used as soon as they are returned, and must be closed even
 * if the call that opens them fails. Closing a session closes its handles and watches. */
struct client_session *client_session_open(struct client *client,
                                           const struct session_settings *settings,
                                           struct client_ticket ticket, uint64_t now_ms);
/* For a client that has done nothing yet. The session starts in jeopardy, with no handles, and
 * waits for the cell however long it takes. */
struct client_session *client_session_take_over(struct client *client,
                                                struct session_identity identity, void *context,
                                                uint64_t now_ms);
