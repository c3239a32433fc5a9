#include "cell/core/admin/locates.h"

#include <sys/param.h>

#define MAX_WAIT_MS 5000
/* Thousands may wait in a fail-over, so their time-outs are handled in groups this far apart. */
#define TIME_OUT_STEP_MS 20

struct locate {
    struct waiting_call waiting;
    uint64_t epoch; /* That of the master which the client already knows. */
    uint64_t deadline_ms;
};

static uint64_t known_epoch(const struct locates *locates)
{
    struct paxos_master master = view_master(locates->view);
    return master.number != 0 ? master.epoch : 0;
}

void locates_on_request(struct locates *locates, struct client_connection *client, uint32_t id,
                        const struct request *request)
{
    if (request->locate.wait_ms == 0 || known_epoch(locates) > request->epoch) {
        view_reply(locates->view, client, id, METHOD_LOCATE, 0);
        return;
    }
    struct locate *locate =
        waiting_call_begin(&locates->calls, client, id, METHOD_LOCATE, sizeof *locate);
    if (locate == NULL) return;
    locate->epoch = request->epoch;
    locate->deadline_ms =
        locates->view->runtime->now_ms + MIN(request->locate.wait_ms, MAX_WAIT_MS);
    locates->due_ms = MIN(locates->due_ms, locate->deadline_ms);
    /* The same master may be lost and heard again between two turns. */
    locates->compared_epoch = MIN(locates->compared_epoch, locate->epoch);
}

void locates_on_turn(struct locates *locates)
{
    if (TAILQ_EMPTY(&locates->calls)) return;
    struct runtime *runtime = locates->view->runtime;
    uint64_t epoch = known_epoch(locates);
    if (epoch > locates->compared_epoch || runtime->now_ms >= locates->due_ms) {
        uint64_t due_ms = UINT64_MAX;
        struct waiting_call *call = NULL;
        struct waiting_call *next = NULL;
        TAILQ_FOREACH_SAFE (call, &locates->calls, list_entry, next) {
            const struct locate *locate = CONTAINER_OF(call, struct locate, waiting);
            if (epoch > locate->epoch || runtime->now_ms >= locate->deadline_ms)
                view_answer(locates->view, call, 0);
            else
                due_ms = MIN(due_ms, locate->deadline_ms);
        }
        locates->due_ms = MAX(due_ms, runtime->now_ms + TIME_OUT_STEP_MS);
        locates->compared_epoch = epoch;
    }
    runtime_wake_by(runtime, locates->due_ms);
}
