#include "cell/core/master/reads.h"

#include "common/api/path.h"
#include "common/wire/methods.h"

#include <stdlib.h>

#define EFFORT_PER_READ 256
#define EFFORT_PER_NAME 16
#define EFFORT_PER_PAGE ((size_t)128 * 1024)

void session_reads_init(struct session_reads *own, struct mailbox *mailbox,
                        struct watch_set *watches, struct session_copies *copies)
{
    *own = (struct session_reads){mailbox, watches, copies};
    TAILQ_INIT(&own->waiting);
}

/* The texts that a read borrows fit in its frame. Only an array can decode to more. */
static struct waiting_read *keep(const struct request *request, struct bytes frame)
{
    const struct schema *schema = &method_schemas[request->method].parameters;
    bool has_array = request->method == METHOD_READ;
    size_t size = sizeof(struct waiting_read) +
                  (has_array ? codec_borrowed_size(schema, request) : frame.size);
    struct waiting_read *read = memory_allocate(size);
    read->request = *request;
    read->size = (uint32_t)size;
    codec_copy_borrowed(schema, &read->request, read + 1);
    return read;
}

void reads_add(struct reads *reads, struct session_reads *own, const struct rpc_message *message,
               const struct request *request)
{
    struct client_connection *connection = mailbox_connection(own->mailbox);
    if (own->count >= WINDOW_REQUESTS) {
        client_connection_dismiss(connection, "a session went past its window of 1024 requests");
        return;
    }
    /* A read is answered only once the session's watches have caught up, so the watch is removed
     * now. It is removed again in its turn, in case the read that sets it is still in the queue. */
    if (request->method == METHOD_UNWATCH)
        watches_remove(reads->watches, own->watches, request->unwatch.id);

    struct waiting_read *read = keep(request, message->frame);
    read->barrier = read_barrier_next(reads->barrier);
    reads->barrier->wanted = true;
    read->arrived_ms = reads->context->runtime->now_ms;
    read->id = message->id;
    TAILQ_INSERT_TAIL(&own->waiting, read, in_session);
    own->count++;
    buffers_charge(connection, read->size);
}

static void remove_read(struct session_reads *own, struct waiting_read *read)
{
    TAILQ_REMOVE(&own->waiting, read, in_session);
    own->count--;
    buffers_refund(mailbox_connection(own->mailbox), read->size);
    free(read);
}

static enum pawl_status perform(struct reads *reads, struct session_reads *own,
                                const struct request *request, struct result *result,
                                struct refusal *refusal)
{
    const struct master_context *context = reads->context;
    const struct session *session = own->mailbox->session;
    RETURN_IF_FAILED(request_validate(request, refusal));
    if (!version_gate_admits(context->version, request))
        return version_gate_refuse(context->version, refusal);
    result->revision = handles_revision(context->handles);
    if (request->method == METHOD_UNWATCH) {
        watches_remove(reads->watches, own->watches, request->unwatch.id);
        return PAWL_OK;
    }
    if (session->state == SESSION_EVICTED)
        return refuse(refusal, PAWL_SESSION_EVICTED,
                      "this session was evicted: close it and make another");
    if (request->method == METHOD_SESSIONS)
        return reports_list_sessions(reads->reports, session, request, result, refusal);

    if (request->method == METHOD_RENEW || request->method == METHOD_CLAIM)
        return carriers_read(reads->carriers, session, request, result, refusal);

    struct caller caller = {session->id, session->origin.principal};
    RETURN_IF_FAILED(handles_read(context->handles, &caller, request, result, refusal));
    if (request->method == METHOD_WATCH)
        return watches_add(reads->watches, own->watches, request, refusal);
    if (request->method == METHOD_LOCKS) reports_complete_claims(reads->reports, result);
    if (request->method == METHOD_QUOTAS || request->method == METHOD_WHOAMI)
        reports_complete_quotas(reads->reports, result);
    if (request->method == METHOD_WHOAMI)
        result->quotas.items[0].certificate_expires_s =
            mailbox_connection(own->mailbox)->connection.identity.expires_s;
    return PAWL_OK;
}

/* Through a caching handle, a client may keep the handle's node, and the fact that a child of that
 * node does not exist. Making the child would invalidate the handle's path. */
static bool may_cache(struct reads *reads, struct session_reads *own, const struct request *request,
                      enum pawl_status status)
{
    bool of_child = request->path.size > 0;
    if ((request->flags & PAWL_CACHE) == 0 || status != (of_child ? PAWL_NOT_FOUND : PAWL_OK))
        return false;
    struct text path =
        handles_caching_path(reads->context->handles, request->session, request->handle);
    if (path.size == 0 || (of_child && !text_equal(path_parent(request->path), path))) return false;
    return cache_allow(reads->cache, own->copies, request->handle, path, reads->batches->settled);
}

/* Even a refused METHOD_READ has `position`, the number of names that it looked at. One that is
 * over the limit has built a whole result in vain. */
static size_t effort_of_operations(operation_array operations, const struct result *result,
                                   enum pawl_status status)
{
    size_t effort = EFFORT_PER_READ * operations.count + EFFORT_PER_NAME * result->position;
    if (status == PAWL_OVER_LIMIT) return effort + PAWL_MAX_TRANSACTION_BYTES;
    for (size_t i = 0; status == PAWL_OK && i < result->nodes.count; i++) {
        const struct node_entry *entry = &result->nodes.items[i];
        effort += entry->contents.size + EFFORT_PER_READ * entry->acl_list.count;
    }
    return effort;
}

size_t reads_answer_first(struct reads *reads, struct session_reads *own)
{
    const struct master_context *context = reads->context;
    struct waiting_read *read = TAILQ_FIRST(&own->waiting);
    const struct request *request = &read->request;
    struct result result = {0};
    struct refusal refusal;
    enum pawl_status status = perform(reads, own, request, &result, &refusal);
    result.cacheable = refusal.failure.cacheable = may_cache(reads, own, request, status);
    if (status == PAWL_OK)
        reply_result(mailbox_connection(own->mailbox), read->id, request->method, &result);
    else
        reply_refusal(mailbox_connection(own->mailbox), read->id, &refusal.failure);
    context->statistics->reads++;
    statistics_note_latency(context->statistics, context->runtime->now_ms - read->arrived_ms);

    size_t effort =
        methods[request->method].paged ? EFFORT_PER_PAGE : EFFORT_PER_READ + result.contents.size;
    if (request->method == METHOD_READ)
        effort += effort_of_operations(request->read.operations, &result, status);
    remove_read(own, read);
    return effort;
}

void reads_drop(struct session_reads *own, enum pawl_status status)
{
    struct waiting_read *read = NULL;
    struct waiting_read *next = NULL;
    TAILQ_FOREACH_SAFE (read, &own->waiting, in_session, next) {
        if (status != PAWL_OK) reply_status(mailbox_connection(own->mailbox), read->id, status, 0);
        remove_read(own, read);
    }
}
