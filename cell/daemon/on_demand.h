/* cell/daemon/on_demand.h: shared libraries that are loaded only when their feature is used. Linked
 * in the usual way, libmicrohttpd, libsystemd and what they bring (GnuTLS, gcrypt and a dozen more)
 * would be a quarter of an idle replica's memory. */
#pragma once

/* The function `name`, with the type that its header declares. If it cannot be loaded: NULL, and a
 * message to free in `*error`. Does nothing if `*error` is already set. */
#define ON_DEMAND(library, name, error) ((__typeof__(&(name)))on_demand_find(library, #name, error))

void *on_demand_find(const char *library, const char *name, char **error);
