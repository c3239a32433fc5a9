/* Call objects: starting one, waiting for it, and handing over its end. */
#include "client/library/reserve.h"
#include "client/library/shell.h"
#include "common/api/status.h"
#include "common/base/clock.h"
#include "common/wire/methods.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_MS 10000
#define LONGEST_SLEEP_MS 60000

enum call_state {
    CALL_DONE = 1 << 0,
    CALL_OVERDUE = 1 << 1,
    CALL_AWAITED = 1 << 2,
};

/* Every call that is refused for lack of memory is this one, so refusals take none. */
static struct pawl_call out_of_memory = {
    .state = CALL_DONE,
    .result = {.status = PAWL_SYSTEM_ERROR,
               .message = OUT_OF_MEMORY_MESSAGE,
               .path = "",
               .contents = "",
               .stat = &(struct pawl_stat){0},
               .sequencer = "",
               .next = ""},
};

static void hold(struct pawl_call *call)
{
    atomic_fetch_add_explicit(&call->references, 1, memory_order_relaxed);
}

void pawl_call_free(struct pawl_call *call)
{
    if (call == NULL || call == &out_of_memory) return;
    if (atomic_fetch_sub_explicit(&call->references, 1, memory_order_acq_rel) != 1) return;
    shell_object_release(call->owner);
    shell_result_free(call);
    free(call);
}

static bool is_done(const struct pawl_call *call)
{
    return (atomic_load_explicit(&call->state, memory_order_acquire) & CALL_DONE) != 0;
}

static void wake(struct pawl_call *call)
{
    syscall(SYS_futex, &call->state, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void shell_wake_waiters(struct pawl_call *calls)
{
    while (calls != NULL) {
        struct pawl_call *call = calls;
        calls = call->next_to_wake;
        wake(call);
        pawl_call_free(call);
    }
}

/* A futex needs no mutex, so waiters never contend with the I/O thread. */
static void sleep_until(struct pawl_call *call, unsigned states, uint64_t deadline_ms)
{
    unsigned state;
    while (((state = atomic_fetch_or(&call->state, CALL_AWAITED)) & states) == 0) {
        struct timespec timeout;
        if (deadline_ms != CLIENT_NEVER) {
            uint64_t now_ms = clock_now_ms();
            if (now_ms >= deadline_ms) return;
            uint64_t left_ms = deadline_ms - now_ms;
            if (left_ms > LONGEST_SLEEP_MS) left_ms = LONGEST_SLEEP_MS;
            timeout = (struct timespec){(time_t)(left_ms / 1000), (long)(left_ms % 1000) * 1000000};
        }
        syscall(SYS_futex, &call->state, FUTEX_WAIT_PRIVATE, state | CALL_AWAITED,
                deadline_ms != CLIENT_NEVER ? &timeout : NULL);
    }
}

static enum pawl_status outcome_of(const struct pawl_call *call)
{
    const struct pawl_result *result = pawl_call_result(call);
    return result->status == PAWL_OK ? PAWL_OK : shell_fail_with(result->status, result->message);
}

/* The clock drops fractions, so one more millisecond keeps a wait from ending early. */
static uint64_t deadline_after(uint64_t now_ms, uint64_t timeout_ms)
{
    return timeout_ms < CLIENT_NEVER / 2000 ? now_ms + timeout_ms + 1 : CLIENT_NEVER;
}

const struct pawl_result *pawl_call_result(const struct pawl_call *call)
{
    return call != NULL && is_done(call) ? &call->result : &shell_pending_result;
}

static enum pawl_status check_usable(const struct pawl_call *call)
{
    if (call == NULL) return shell_fail_with(PAWL_INVALID, "the call is NULL");
    if (is_done(call) || !shell_is_forked(call->owner->client)) return PAWL_OK;
    return shell_fail_with(PAWL_FORKED, status_description(PAWL_FORKED));
}

static void flush_lingering(struct pawl_client *client)
{
    if (!atomic_load_explicit(&client->io.lingering, memory_order_relaxed)) return;
    shell_lock(client);
    shell_flush(client);
    shell_unlock(client);
}

enum pawl_status shell_block_on(struct pawl_call *call)
{
    flush_lingering(call->owner->client);
    sleep_until(call, CALL_DONE | CALL_OVERDUE, CLIENT_NEVER);
    return outcome_of(call);
}

enum pawl_status pawl_call_wait(struct pawl_call *call, uint64_t timeout_ms)
{
    enum pawl_status status = check_usable(call);
    if (status != PAWL_OK) return status;
    if (is_done(call) || timeout_ms == 0) return outcome_of(call);
    flush_lingering(call->owner->client);
    sleep_until(call, CALL_DONE, deadline_after(clock_now_ms(), timeout_ms));
    return outcome_of(call);
}

enum pawl_status pawl_call_cancel(struct pawl_call *call)
{
    enum pawl_status status = check_usable(call);
    if (status != PAWL_OK) return status;
    if (is_done(call)) return outcome_of(call);
    struct pawl_client *client = call->owner->client;
    shell_lock(client);
    if (call->core != NULL) client_cancel(client->core, call->core, clock_now_ms());
    shell_flush(client);
    shell_unlock(client);
    return outcome_of(call);
}

/* A program may have any number of reads out, whose results would drain the reserve. A watch's
 * changes are kept, since they cannot be asked for again. */
static bool must_drop_result(const struct pawl_call *call, const struct client_outcome *outcome)
{
    return call->wants_result && outcome->failure.status == PAWL_OK &&
           methods[outcome->method].class == CLASS_READ && outcome->method != METHOD_WATCH &&
           reserve_is_short(0);
}

void shell_on_complete(void *context, void *call_context, const struct client_outcome *outcome)
{
    struct pawl_client *client = context;
    struct pawl_call *call = call_context;
    static const struct client_outcome dropped = {
        .failure = {.status = PAWL_SYSTEM_ERROR,
                    .message = {OUT_OF_MEMORY_MESSAGE, sizeof OUT_OF_MEMORY_MESSAGE - 1}}};
    if (must_drop_result(call, outcome)) outcome = &dropped;
    shell_result_fill(call, outcome);
    if (call->closes_session && --client->closing_sessions == 0)
        pthread_cond_broadcast(&client->changed);
    bool refused = call->starting && outcome->failure.status != PAWL_OK;
    bool awaited = (atomic_fetch_or(&call->state, CALL_DONE) & CALL_AWAITED) != 0;
    if (awaited) {
        hold(call);
        call->next_to_wake = client->to_wake;
        client->to_wake = call;
    }
    /* The core's hold on it passes to the callback. */
    if (call->on_done != NULL && !refused)
        shell_dispatch_post(client, &call->delivery);
    else
        pawl_call_free(call);
}

void shell_on_overdue(void *context, void *call_context)
{
    (void)context;
    struct pawl_call *call = call_context;
    if ((atomic_fetch_or(&call->state, CALL_OVERDUE) & CALL_AWAITED) != 0) wake(call);
}

enum pawl_status shell_prepare(struct shell_call *start, const struct pawl_options *options,
                               struct pawl_call **out)
{
    enum pawl_status status = shell_read_options(&start->options, sizeof start->options, options);
    struct pawl_call *call = memory_allocate(sizeof *call);
    memset(call, 0, offsetof(struct pawl_call, storage));
    atomic_init(&call->references, 1);
    call->on_done = start->options.on_done;
    call->context = start->options.context;
    call->wants_result = out != NULL || call->on_done != NULL;
    call->delivery.is_call = true;
    start->call = call;
    start->out = out;
    start->lets_go = false;
    start->blocks = start->options.pipelined == 0 && call->on_done == NULL;
    if (out != NULL) *out = call;
    return status;
}

enum pawl_status shell_refuse(struct shell_call *start, enum pawl_status status)
{
    if (status == PAWL_SYSTEM_ERROR && strcmp(pawl_message(), OUT_OF_MEMORY_MESSAGE) == 0) {
        pawl_call_free(start->call);
        if (start->out != NULL) *start->out = &out_of_memory;
        return status;
    }
    struct client_outcome outcome = {
        .failure = {.status = status, .message = text_of(status != PAWL_OK ? pawl_message() : "")}};
    shell_result_fill(start->call, &outcome);
    atomic_store(&start->call->state, CALL_DONE);
    if (start->out == NULL) pawl_call_free(start->call);
    return status;
}

static uint64_t timeout_of(const struct pawl_client *client, const struct shell_call *start,
                           enum patience patience)
{
    if (start->options.timeout_ms != 0) return start->options.timeout_ms;
    if (patience != PATIENCE_WAIT && client->timeout_ms != 0) return client->timeout_ms;
    return patience == PATIENCE_BOUNDED ? DEFAULT_TIMEOUT_MS : PAWL_FOREVER;
}

enum pawl_status shell_begin(struct shell_call *start, struct shell_object *owner,
                             enum patience patience)
{
    enum pawl_status status = shell_enter(owner);
    if (status != PAWL_OK) return status;
    struct pawl_client *client = owner->client;
    struct pawl_call *call = start->call;
    if (!start->lets_go && reserve_is_short(0))
        status = shell_fail_with(PAWL_SYSTEM_ERROR, OUT_OF_MEMORY_MESSAGE);
    else if (call->on_done != NULL)
        status = shell_dispatch_start(client);
    if (status != PAWL_OK) {
        shell_unlock(client);
        return status;
    }
    shell_object_hold(owner);
    call->owner = owner;
    call->starting = true;
    /* The core's, and one for shell_end: a callback may free the caller's before that returns. */
    atomic_init(&call->references, start->out != NULL ? 3 : 2);
    start->now_ms = clock_now_ms();
    start->ticket = (struct client_ticket){
        .context = call,
        .deadline_ms = deadline_after(start->now_ms, timeout_of(client, start, patience)),
        .call = &call->core,
    };
    return PAWL_OK;
}

enum pawl_status shell_end(struct shell_call *start)
{
    struct pawl_call *call = start->call;
    struct pawl_client *client = call->owner->client;
    call->starting = false;
    bool refused = is_done(call) && call->result.status != PAWL_OK;
    if (start->blocks)
        shell_flush(client);
    else
        shell_flush_soon(client);
    shell_unlock(client);
    if (start->blocks) sleep_until(call, CALL_DONE | CALL_OVERDUE, CLIENT_NEVER);
    enum pawl_status status = start->blocks || refused ? outcome_of(call) : PAWL_PENDING;
    pawl_call_free(call);
    return status;
}

bool shell_keeps_object(const struct shell_call *start, enum pawl_status status)
{
    return status == (start->blocks ? PAWL_OK : PAWL_PENDING);
}
