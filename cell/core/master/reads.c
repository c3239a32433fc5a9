#include "cell/core/master/reads.h"

#include "cell/core/master/attachments.h"
#include "cell/core/master/changes.h"
#include "cell/core/master/reports.h"
#include "cell/core/master/watches.h"
#include "common/api/path.h"

#include <stdlib.h>

/* Work in one turn, in bytes of output or the equal: a few milliseconds. */
#define EFFORT_PER_TURN ((size_t)2 * 1024 * 1024)
#define EFFORT_PER_READ 256
#define EFFORT_PER_PAGE ((size_t)128 * 1024)

struct waiting_read {
    TAILQ_ENTRY(waiting_read) link;
    struct request request; /* Its texts follow this struct. */
    uint64_t ticket;
    uint64_t arrived_ms;
    uint32_t id;
    uint32_t size;
};

static void keep_text(char **room, struct text *text)
{
    if (text->size == 0) return;
    text->data = memcpy(*room, text->data, text->size);
    *room += text->size;
}

static struct waiting_read *keep(const struct request *request)
{
    size_t size = sizeof(struct waiting_read) + request->path.size + request->sequencer.size +
                  request->after.size + request->principal.size;
    struct waiting_read *read = memory_allocate(size);
    read->request = *request;
    read->size = (uint32_t)size;
    char *room = (char *)(read + 1);
    keep_text(&room, &read->request.path);
    keep_text(&room, &read->request.sequencer);
    keep_text(&room, &read->request.after);
    keep_text(&room, &read->request.principal);
    return read;
}

void reads_on_request(struct service *service, struct attachment *attachment, uint32_t id,
                      const struct request *request)
{
    if (request->number > changes_last_number(attachment)) {
        reply_status(attachment->guest->client, id, PAWL_OUT_OF_ORDER, 0);
        return;
    }
    if (attachment->read_count >= WINDOW_REQUESTS) {
        client_connection_dismiss(attachment->guest->client,
                                  "a session went past its window of 1024 requests");
        return;
    }
    /* At once as well as in its turn, which comes only when the watch has caught up. */
    if (request->method == METHOD_UNWATCH) watches_remove(service, attachment, request->unwatch.id);

    struct waiting_read *read = keep(request);
    read->ticket = rounds_take_ticket(&service->rounds);
    read->arrived_ms = service->now_ms;
    read->id = id;
    TAILQ_INSERT_TAIL(&attachment->reads, read, link);
    attachment->read_count++;
    buffers_charge(attachment->guest->client, read->size);
    attachment_set_asking(service, attachment, true);
}

bool reads_precede(const struct attachment *attachment, uint64_t number)
{
    const struct waiting_read *first = TAILQ_FIRST(&attachment->reads);
    return first != NULL && first->request.number < number;
}

static void remove_read(struct attachment *attachment, struct waiting_read *read)
{
    TAILQ_REMOVE(&attachment->reads, read, link);
    attachment->read_count--;
    buffers_refund(attachment->guest->client, read->size);
    free(read);
}

static enum pawl_status perform(struct service *service, struct attachment *attachment,
                                const struct request *request, struct result *result,
                                struct refusal *refusal)
{
    const struct session *session = attachment->session;
    enum pawl_status status = request_validate(request, refusal);
    if (status != PAWL_OK) return status;
    if (!version_gate_admits(&service->version, request))
        return version_gate_refuse(&service->version, refusal);
    result->revision = handles_revision(service->handles);
    if (request->method == METHOD_UNWATCH) {
        watches_remove(service, attachment, request->unwatch.id);
        return PAWL_OK;
    }
    if (session->state == SESSION_EVICTED)
        return refuse(refusal, PAWL_SESSION_EVICTED,
                      "an administrator evicted this session: close it and make another");
    if (request->method == METHOD_SESSIONS)
        return reports_list_sessions(service, session, request, result, refusal);

    struct caller caller = {session->id, session->origin.principal};
    status = handles_read(service->handles, &caller, request, result, refusal);
    if (status != PAWL_OK) return status;
    if (request->method == METHOD_WATCH) return watches_add(service, attachment, request, refusal);
    if (request->method == METHOD_LOCKS) reports_complete_claims(service, result);
    if (request->method == METHOD_QUOTAS) reports_complete_quotas(service, result);
    return PAWL_OK;
}

/* What is cached under a handle's path is its node, and the absence of any child. */
static bool may_cache(struct service *service, struct attachment *attachment,
                      const struct request *request, enum pawl_status status)
{
    bool of_child = request->path.size > 0;
    if ((request->flags & PAWL_CACHE) == 0 || status != (of_child ? PAWL_NOT_FOUND : PAWL_OK))
        return false;
    struct text path = handles_caching_path(service->handles, request->session, request->handle);
    if (path.size == 0 || (of_child && !text_equal(path_parent(request->path), path))) return false;
    return cache_allow(service, attachment, request->handle, path);
}

/* Returns the effort that it took. */
static size_t answer(struct service *service, struct attachment *attachment,
                     const struct waiting_read *read)
{
    const struct request *request = &read->request;
    struct result result = {0};
    struct refusal refusal;
    enum pawl_status status = perform(service, attachment, request, &result, &refusal);
    result.cacheable = refusal.failure.cacheable = may_cache(service, attachment, request, status);
    if (status == PAWL_OK)
        reply_result(attachment->guest->client, read->id, request->method, &result);
    else
        reply_refusal(attachment->guest->client, read->id, &refusal.failure);
    service->statistics.reads++;
    guests_note_latency(service, read->arrived_ms);

    enum method method = request->method;
    bool paged = method == METHOD_LIST || method == METHOD_LOCKS || method == METHOD_SESSIONS ||
                 method == METHOD_QUOTAS;
    return paged ? EFFORT_PER_PAGE : EFFORT_PER_READ + result.contents.size;
}

static bool is_ready(const struct service *service, const struct attachment *attachment,
                     const struct waiting_read *read)
{
    return rounds_honour(&service->rounds, read->ticket) &&
           read->request.number <= attachment->session->results.applied;
}

/* A session that had room at the start gets one read even if its watches then took that room, or a
 * busy watch would starve its reads. */
static void serve(struct service *service, struct attachment *attachment, size_t *effort)
{
    if (buffers_are_congested(&service->frontend->buffers, attachment->guest->client)) return;
    bool caught_up = watches_feed(service, attachment, effort);
    if (attachment->postponed.size > 0 &&
        watches_have_reached(attachment, attachment->postponed_revision))
        attachment_send_postponed(attachment);
    attachment_continue_report(service, attachment);
    struct waiting_read *read = NULL;
    while (caught_up && (read = TAILQ_FIRST(&attachment->reads)) != NULL &&
           is_ready(service, attachment, read)) {
        size_t spent = answer(service, attachment, read);
        *effort -= spent < *effort ? spent : *effort;
        remove_read(attachment, read);
        if (attachment->stalled) service->stalled_may_move = true;
        if (*effort == 0 ||
            buffers_are_congested(&service->frontend->buffers, attachment->guest->client))
            break;
        caught_up = watches_feed(service, attachment, effort);
    }
}

void reads_answer(struct service *service)
{
    if (!service->asking_may_move) return;
    service->asking_may_move = false;
    size_t effort = EFFORT_PER_TURN;
    for (size_t left = service->asking_count; left > 0 && effort > 0; left--) {
        struct attachment *attachment = TAILQ_FIRST(&service->asking);
        serve(service, attachment, &effort);
        buffers_weigh(&service->frontend->buffers, attachment->guest->client);
        /* The kernel may take this turn's output at once, and then no event says there is room. */
        if (buffers_are_congested(&service->frontend->buffers, attachment->guest->client) &&
            attachment->guest->client->connection.output.size > 0)
            service->asking_may_move = true;
        attachment_set_asking(service, attachment, false);
        attachment_set_asking(service, attachment,
                              attachment->read_count > 0 || attachment->postponed.size > 0 ||
                                  attachment->unreported != 0 || !TAILQ_EMPTY(&attachment->awake));
    }
    if (effort == 0) service->asking_may_move = true;
}

void reads_drop(struct attachment *attachment, enum pawl_status status)
{
    struct waiting_read *read = NULL;
    struct waiting_read *next = NULL;
    TAILQ_FOREACH_SAFE (read, &attachment->reads, link, next) {
        if (status != PAWL_OK) reply_status(attachment->guest->client, read->id, status, 0);
        remove_read(attachment, read);
    }
}
