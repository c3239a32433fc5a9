#include "cell/core/frontend/waiting_call.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_WAITING_CALLS 64 /* On one connection. */

void *waiting_call_begin(struct waiting_call_list *list, struct client_connection *client,
                         uint32_t id, enum method method, size_t size)
{
    if (client->call_count == MAX_WAITING_CALLS) {
        struct refusal refusal;
        refuse(&refusal, PAWL_OVER_LIMIT,
               "a connection may have %d calls waiting; collect their answers first",
               MAX_WAITING_CALLS);
        reply_failure(client, id, &refusal.failure);
        return NULL;
    }
    struct waiting_call *call = memory_zeroed(size);
    *call = (struct waiting_call){client, id, method, list};
    TAILQ_INSERT_TAIL(list, call, list_entry);
    LIST_INSERT_HEAD(&client->calls, call, client_entry);
    client->call_count++;
    return call;
}

void waiting_call_free(struct waiting_call *call)
{
    TAILQ_REMOVE(call->list, call, list_entry);
    LIST_REMOVE(call, client_entry);
    call->client->call_count--;
    free(call);
}

void waiting_call_succeed(struct waiting_call *call, const struct result *result)
{
    reply_result(call->client, call->id, call->method, result);
    waiting_call_free(call);
}

void waiting_call_refuse(struct waiting_call *call, enum pawl_status status, const char *format,
                         ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    reply_failure(call->client, call->id, &(struct failure){status, text_of(message)});
    waiting_call_free(call);
}
