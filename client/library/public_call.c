/* Also pawl_call_wait and pawl_call_cancel, which need the call's client. */
#include "client/library/public_call.h"

#include "client/library/private.h"
#include "client/library/reserve.h"
#include "common/api/status.h"
#include "common/base/clock.h"

#define DEFAULT_TIMEOUT_MS 10000

/* The clock drops fractions, so one more millisecond keeps a wait from ending early. */
static uint64_t deadline_after(uint64_t now_ms, uint64_t timeout_ms)
{
    return timeout_ms < CLIENT_NEVER / 2000 ? now_ms + timeout_ms + 1 : CLIENT_NEVER;
}

enum pawl_status public_call_prepare(struct public_call *start, const struct pawl_options *options,
                                     struct pawl_call **out)
{
    enum pawl_status status = library_read_options(&start->options, sizeof start->options, options);
    struct pawl_call *call = library_call_create(&start->options, out != NULL);
    start->call = call;
    start->out = out;
    start->lets_go = false;
    start->blocks = start->options.pipelined == 0 && call->on_done == NULL;
    if (out != NULL) *out = call;
    return status;
}

enum pawl_status public_call_refuse(struct public_call *start, enum pawl_status status)
{
    if (status == PAWL_SYSTEM_ERROR && strcmp(pawl_message(), OUT_OF_MEMORY_MESSAGE) == 0) {
        pawl_call_free(start->call);
        if (start->out != NULL) *start->out = &library_out_of_memory_call;
        return status;
    }
    struct client_outcome outcome = {
        .failure = {.status = status, .message = text_of(status != PAWL_OK ? pawl_message() : "")}};
    library_result_fill(&start->call->result, &outcome, start->call->wants_result);
    atomic_store(&start->call->state, CALL_DONE);
    if (start->out == NULL) pawl_call_free(start->call);
    return status;
}

static uint64_t timeout_of(const struct pawl_client *client, const struct public_call *start,
                           enum default_timeout timeout)
{
    if (start->options.timeout_ms != 0) return start->options.timeout_ms;
    if (timeout != TIMEOUT_NONE && client->timeout_ms != 0) return client->timeout_ms;
    return timeout == TIMEOUT_BOUNDED ? DEFAULT_TIMEOUT_MS : PAWL_FOREVER;
}

enum pawl_status public_call_begin(struct public_call *start, struct library_object *owner,
                                   enum default_timeout timeout)
{
    enum pawl_status status = library_enter(owner);
    if (status != PAWL_OK) return status;
    struct pawl_client *client = owner->client;
    struct pawl_call *call = start->call;
    if (!start->lets_go && reserve_is_short(0))
        status = library_fail_with(PAWL_SYSTEM_ERROR, OUT_OF_MEMORY_MESSAGE);
    else if (call->on_done != NULL)
        status = dispatcher_start(&client->dispatcher);
    if (status != PAWL_OK) {
        library_unlock(&client->mutex);
        return status;
    }
    library_object_hold(owner);
    call->owner = owner;
    call->starting = true;
    /* One reference is the core's, and one the program's if it asked for the call. public_call_end
     * needs a third, since a callback may free the program's before it returns. */
    atomic_init(&call->references, start->out != NULL ? 3 : 2);
    start->now_ms = clock_now_ms();
    start->ticket = (struct client_ticket){
        .context = call,
        .deadline_ms = deadline_after(start->now_ms, timeout_of(client, start, timeout)),
        .call = &call->core,
    };
    return PAWL_OK;
}

enum pawl_status public_call_end(struct public_call *start)
{
    struct pawl_call *call = start->call;
    struct pawl_client *client = call->owner->client;
    call->starting = false;
    bool refused = library_call_is_done(call) && call->result.public.status != PAWL_OK;
    if (start->blocks)
        client_driver_flush(&client->driver);
    else
        dispatcher_flush_soon(&client->dispatcher);
    library_unlock(&client->mutex);
    if (start->blocks) library_call_sleep(call, CALL_DONE | CALL_OVERDUE, CLIENT_NEVER);
    enum pawl_status status = start->blocks || refused ? library_call_outcome(call) : PAWL_PENDING;
    pawl_call_free(call);
    return status;
}

bool public_call_keeps_object(const struct public_call *start, enum pawl_status status)
{
    return status == (start->blocks ? PAWL_OK : PAWL_PENDING);
}

static enum pawl_status check_usable(const struct pawl_call *call)
{
    if (call == NULL) return library_fail_with(PAWL_INVALID, "the call is NULL");
    if (library_call_is_done(call) || !library_object_is_inherited(call->owner)) return PAWL_OK;
    return library_fail_with(PAWL_FORKED, status_description(PAWL_FORKED));
}

/* A thread that is about to wait will make no more calls to share the write. */
static void flush_lingering(struct pawl_client *client)
{
    if (!atomic_load_explicit(&client->driver.lingering, memory_order_relaxed)) return;
    library_lock(&client->mutex);
    client_driver_flush(&client->driver);
    library_unlock(&client->mutex);
}

enum pawl_status library_block_on(struct pawl_call *call)
{
    flush_lingering(call->owner->client);
    library_call_sleep(call, CALL_DONE | CALL_OVERDUE, CLIENT_NEVER);
    return library_call_outcome(call);
}

void library_leave_call(struct pawl_call *call, pawl_done_callback *on_done, void *context)
{
    struct pawl_client *client = call->owner->client;
    library_lock(&client->mutex);
    bool has_ended = library_call_is_done(call);
    if (!has_ended && dispatcher_start(&client->dispatcher) == PAWL_OK) {
        call->on_done = on_done;
        call->context = context;
    }
    library_unlock(&client->mutex);
    if (has_ended) on_done(context, call);
    pawl_call_free(call);
}

enum pawl_status pawl_call_wait(struct pawl_call *call, uint64_t timeout_ms)
{
    enum pawl_status status = check_usable(call);
    if (status != PAWL_OK) return status;
    if (library_call_is_done(call) || timeout_ms == 0) return library_call_outcome(call);
    flush_lingering(call->owner->client);
    library_call_sleep(call, CALL_DONE, deadline_after(clock_now_ms(), timeout_ms));
    return library_call_outcome(call);
}

enum pawl_status pawl_call_cancel(struct pawl_call *call)
{
    enum pawl_status status = check_usable(call);
    if (status != PAWL_OK) return status;
    if (library_call_is_done(call)) return library_call_outcome(call);
    struct pawl_client *client = call->owner->client;
    library_lock(&client->mutex);
    if (call->core != NULL) client_cancel(client->driver.core, call->core, clock_now_ms());
    client_driver_flush(&client->driver);
    library_unlock(&client->mutex);
    return library_call_outcome(call);
}
