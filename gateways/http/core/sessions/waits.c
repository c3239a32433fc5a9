#include "gateways/http/core/sessions/waits.h"

#include "common/base/invariant.h"

#include <stdlib.h>

struct waits {
    struct http_listener listener;
    RB_HEAD(wait_tree, http_wait) all;
    uint64_t last_serial;
};

static int compare_waits(const struct http_wait *left, const struct http_wait *right)
{
    if (left->session != right->session) return left->session > right->session ? 1 : -1;
    if (left->handle != right->handle) return left->handle > right->handle ? 1 : -1;
    return (left->serial > right->serial) - (left->serial < right->serial);
}

RB_GENERATE_INTERNAL(wait_tree, http_wait, entry, compare_waits, __attribute__((unused)) static)

static struct waits *waits_of(const struct http_context *context)
{
    return CONTAINER_OF(context->leases_listener, struct waits, listener);
}

static bool is_about(const struct notice *notice, const struct http_wait *wait)
{
    return notice->carried == 0 || (notice->carried == wait->session &&
                                    (notice->handle == 0 || notice->handle == wait->handle));
}

static void on_carried(struct http_listener *listener, const struct notice *notice)
{
    static const struct notice about_all;
    if (notice == NULL) notice = &about_all;
    struct waits *waits = CONTAINER_OF(listener, struct waits, listener);
    struct http_wait first = {.session = notice->carried, .handle = notice->handle};
    for (struct http_wait *wait = RB_NFIND(wait_tree, &waits->all, &first);
         wait != NULL && is_about(notice, wait); wait = RB_NEXT(wait_tree, , wait))
        wait->on_news(wait->exchange, notice->token, notice->sequencer);
}

/* The lane that takes this one's place is not yet a listener of any session. */
static void on_event(struct http_listener *listener, const struct client_event *event)
{
    if (event->type == PAWL_EVENT_EXPIRED || event->type == PAWL_EVENT_EVICTED)
        on_carried(listener, NULL);
}

void http_waits_open(struct http_context *context)
{
    struct waits *waits = memory_zeroed(sizeof *waits);
    waits->listener = (struct http_listener){on_event, on_carried};
    context->leases_listener = &waits->listener;
}

void http_waits_close(struct http_context *context)
{
    INVARIANT(RB_EMPTY(&waits_of(context)->all));
    free(waits_of(context));
}

void http_wait_begin(struct http_wait *wait)
{
    struct waits *waits = waits_of(wait->exchange->context);
    wait->serial = ++waits->last_serial;
    RB_INSERT(wait_tree, &waits->all, wait);
}

void http_wait_end(struct http_wait *wait)
{
    RB_REMOVE(wait_tree, &waits_of(wait->exchange->context)->all, wait);
}
