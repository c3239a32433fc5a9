#include "client/library/call.h"

#include "client/library/message.h"
#include "client/library/reserve.h"
#include "common/base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_SLEEP_MS 60000

struct pawl_call library_out_of_memory_call = {
    .state = CALL_DONE,
    .result.public = {.status = PAWL_SYSTEM_ERROR,
                      .message = OUT_OF_MEMORY_MESSAGE,
                      .path = "",
                      .contents = "",
                      .stat = &(struct pawl_stat){.writer = ""},
                      .sequencer = "",
                      .next = ""},
};

struct pawl_call *library_call_create(const struct pawl_options *options, bool is_handed_out)
{
    struct pawl_call *call = memory_allocate(sizeof *call);
    memset(call, 0, offsetof(struct pawl_call, result.storage));
    atomic_init(&call->references, 1);
    call->on_done = options->on_done;
    call->context = options->context;
    call->wants_result = is_handed_out || call->on_done != NULL;
    call->callback.is_call = true;
    return call;
}

void pawl_call_free(struct pawl_call *call)
{
    if (call == NULL || call == &library_out_of_memory_call) return;
    if (atomic_fetch_sub_explicit(&call->references, 1, memory_order_acq_rel) != 1) return;
    library_object_release(call->owner);
    library_result_free(&call->result);
    free(call);
}

static void wake(struct pawl_call *call)
{
    syscall(SYS_futex, &call->state, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void library_call_end(struct pawl_call *call, const struct client_outcome *outcome,
                      struct pawl_call **to_wake)
{
    library_result_fill(&call->result, outcome, call->wants_result);
    if ((atomic_fetch_or(&call->state, CALL_DONE) & CALL_AWAITED) == 0) return;
    atomic_fetch_add_explicit(&call->references, 1, memory_order_relaxed);
    call->next_to_wake = *to_wake;
    *to_wake = call;
}

void library_call_wake_all(struct pawl_call *to_wake)
{
    while (to_wake != NULL) {
        struct pawl_call *call = to_wake;
        to_wake = call->next_to_wake;
        wake(call);
        pawl_call_free(call);
    }
}

void library_call_set_overdue(struct pawl_call *call)
{
    if ((atomic_fetch_or(&call->state, CALL_OVERDUE) & CALL_AWAITED) != 0) wake(call);
}

void library_call_sleep(struct pawl_call *call, unsigned states, uint64_t deadline_ms)
{
    unsigned state;
    while (((state = atomic_fetch_or(&call->state, CALL_AWAITED)) & states) == 0) {
        struct timespec timeout;
        if (deadline_ms != CLIENT_NEVER) {
            uint64_t now_ms = clock_now_ms();
            if (now_ms >= deadline_ms) return;
            uint64_t left_ms = MIN(deadline_ms - now_ms, LONGEST_SLEEP_MS);
            timeout = (struct timespec){(time_t)(left_ms / 1000), (long)(left_ms % 1000) * 1000000};
        }
        syscall(SYS_futex, &call->state, FUTEX_WAIT_PRIVATE, state | CALL_AWAITED,
                deadline_ms != CLIENT_NEVER ? &timeout : NULL);
    }
}

enum pawl_status library_call_outcome(const struct pawl_call *call)
{
    const struct pawl_result *result = pawl_call_result(call);
    return result->status == PAWL_OK ? PAWL_OK : library_fail_with(result->status, result->message);
}

const struct pawl_result *pawl_call_result(const struct pawl_call *call)
{
    return call != NULL && library_call_is_done(call) ? &call->result.public
                                                      : &library_pending_result;
}
