/* gateways/http/core/gateway.h: answers HTTP requests through one client of the cell. pawl-gateway,
 * `pawl ui` and the simulator are shells around it. A shell parses HTTP, decides who the caller is,
 * and serves the console's files and /openapi.json itself.
 *
 * It does no I/O and reads no clock; its time is the client core's. After any calls here or on the
 * client, the shell calls http_gateway_flush and then flushes the client. It does both again if
 * http_gateway_needs_flush, and by http_gateway_deadline_ms. One thread only.
 *
 * Effects can come during any call here or on the client. They must call back into neither, and
 * borrow their arguments only until they return. */
#pragma once

#include "client/core/client.h"
#include "gateways/http/core/base/settings.h"

struct http_gateway;

/* What the client's effects must be, apart from those for connections. They ignore the `context`
 * that they are given. */
struct client_effects http_client_effects(void);

/* Copies the settings. */
struct http_gateway *http_gateway_create(const struct http_settings *settings, uint64_t now_ms);
/* Answers what is unanswered and finishes every stream. Callers' sessions live on in the cell.
 * Flush and destroy the client afterwards. */
void http_gateway_destroy(struct http_gateway *gateway, uint64_t now_ms);

/* Takes a whole request, which it borrows only until it returns. NULL if the exchange is gone
 * already, because the request has been answered. */
struct http_exchange *http_gateway_take(struct http_gateway *gateway, void *socket,
                                        const struct http_request *request, uint64_t now_ms);
/* The backlog that `send` reported has fallen to zero. */
void http_on_drained(struct http_exchange *exchange, uint64_t now_ms);
/* The caller has gone, and with it the exchange. No effect on that socket follows. */
void http_on_closed(struct http_exchange *exchange, uint64_t now_ms);

void http_gateway_flush(struct http_gateway *gateway, uint64_t now_ms);
bool http_gateway_needs_flush(const struct http_gateway *gateway);
/* UINT64_MAX if nothing waits for a time. */
uint64_t http_gateway_deadline_ms(const struct http_gateway *gateway);

/* PAWL_PENDING while it starts or is out of touch with the cell, and PAWL_OK while it serves. Any
 * other status is final: the cell has refused the gateway's certificate. It takes requests in any
 * state. `why` gets a sentence for a person, which lasts until the next call. */
enum pawl_status http_gateway_state(const struct http_gateway *gateway, const char **why);
const struct http_statistics *http_gateway_statistics(const struct http_gateway *gateway);

/* The body of an error, for those that the shell finds. The caller frees it. */
char *http_error_body(const char *error, const char *message);
