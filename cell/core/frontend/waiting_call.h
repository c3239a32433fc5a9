/* cell/core/frontend/waiting_call.h: a request without a session that is answered in a later turn.
 * It is freed when it is answered, or when its connection is. */
#pragma once

#include "cell/core/frontend/client_connection.h"

TAILQ_HEAD(waiting_call_list, waiting_call);

/* It is the first member of a struct of its user's. */
struct waiting_call {
    struct client_connection *client;
    uint32_t id;
    enum method method;
    struct waiting_call_list *list;
    TAILQ_ENTRY(waiting_call) list_entry;
    LIST_ENTRY(waiting_call) client_entry;
};

/* Makes `size` zeroed bytes that start with a call, and puts that in `list`. If the connection has
 * too many calls waiting, it refuses the request and returns NULL. */
void *waiting_call_begin(struct waiting_call_list *list, struct client_connection *client,
                         uint32_t id, enum method method, size_t size);
/* Each of these three frees the call. The last sends no answer. */
void waiting_call_succeed(struct waiting_call *call, const struct result *result);
__attribute__((format(printf, 3, 4))) void
waiting_call_refuse(struct waiting_call *call, enum pawl_status status, const char *format, ...);
void waiting_call_free(struct waiting_call *call);
