/* gateways/zookeeper/core/gateway.h: serves ZooKeeper's clients through one client of the cell.
 * pawl-gateway and the simulator are two shells around it.
 *
 * It does no I/O and reads no clock; its time is the client core's. After any calls here or on the
 * client, the shell calls zk_gateway_flush and then flushes the client. It does both again if
 * zk_gateway_needs_flush, and by zk_gateway_deadline_ms. One thread only.
 *
 * Effects must not call back into the core, and borrow their arguments only until they return.
 * docs/internals/gateways.md describes the parts behind this header. */
#pragma once

#include "client/core/client.h"
#include "gateways/zookeeper/core/base/settings.h"

struct zk_gateway;

/* What the client's effects must be: complete, overdue, event, changes and watched. They ignore
 * the `context` that they are given. */
struct client_effects zk_client_effects(void);

/* Copies the settings. It starts by making the root, and waits for the cell as long as it takes. */
struct zk_gateway *zk_gateway_create(const struct zk_settings *settings, uint64_t now_ms);
/* Closes every connection, and leaves their sessions to be resumed elsewhere. Flush and destroy the
 * client afterwards. */
void zk_gateway_destroy(struct zk_gateway *gateway, uint64_t now_ms);

/* `socket` is the shell's name for the connection. NULL, with a log line, if it is over a limit;
 * the shell then closes it. */
struct zk_connection *zk_gateway_accept(struct zk_gateway *gateway, void *socket,
                                        const struct zk_peer *peer, uint64_t now_ms);
/* Gets all input not yet consumed, and returns how much of it is now. The rest must come again,
 * with whatever follows it, or after a pause has ended. */
size_t zk_on_input(struct zk_connection *connection, struct bytes input, uint64_t now_ms);
/* The backlog that `send` reported has fallen to zero. */
void zk_on_drained(struct zk_connection *connection, uint64_t now_ms);
/* The client has gone. No effect on that socket follows. */
void zk_on_closed(struct zk_connection *connection, uint64_t now_ms);

/* Acts on the time and on the cell's answers, and sends to each connection once. */
void zk_gateway_flush(struct zk_gateway *gateway, uint64_t now_ms);
bool zk_gateway_needs_flush(const struct zk_gateway *gateway);
/* UINT64_MAX if nothing waits for a time. */
uint64_t zk_gateway_deadline_ms(const struct zk_gateway *gateway);

/* PAWL_PENDING while it starts or is out of touch with the cell, and PAWL_OK while it serves. Any
 * other status is final: the cell has refused it its root. `why` gets a sentence for a person,
 * which lasts until the next call. */
enum pawl_status zk_gateway_state(const struct zk_gateway *gateway, const char **why);
const struct zk_statistics *zk_gateway_statistics(const struct zk_gateway *gateway);
