#include "gateways/zookeeper/core/session/requests.h"

#include "gateways/zookeeper/core/mapping/operations.h"
#include "gateways/zookeeper/core/mapping/results.h"
#include "gateways/zookeeper/core/session/watch_requests.h"

#include <sys/param.h>

#define SHOWN_SCHEME_BYTES 32

static void refuse_finally(struct zk_request *request, enum zk_error error)
{
    zk_request_answer(request, error, 0);
    zk_request_make_final(request);
}

static void on_logged_in(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_request_on_outcome(call);
    if (request == NULL || outcome->failure.status == PAWL_OK) return;
    struct zk_outlet *outlet = request->queue->outlet;
    if (zk_error_of(outcome->failure.status) == ZK_SYSTEM_ERROR) {
        zk_outlet_end(outlet, ZK_DROPPED);
        return;
    }
    zk_log(outlet->context, "refused a login from %s: %.*s", outlet->remote,
           TEXT_ARGUMENTS(outcome->failure.message));
    refuse_finally(request, ZK_AUTH_FAILED);
}

static void start_login(struct zk_queue *queue, struct zk_credentials *credentials,
                        struct zk_header header, struct jute_reader *body)
{
    (void)jute_read_int(body); /* A type, which is always zero. */
    struct text scheme = jute_read_text(body);
    struct text secret = jute_read_text(body);
    if (body->failed) return;
    struct zk_request *request = zk_queue_add(queue, header, 0, TEXT(""));
    const char *problem = zk_credentials_log_in(credentials, scheme, secret);
    if (problem == NULL) {
        /* The call carries every credential, however small this request was. */
        zk_outlet_recharge(queue->outlet, &request->charged_bytes,
                           request->charged_bytes + zk_credentials_bytes(credentials));
        zk_credentials_submit(credentials, queue->session,
                              zk_request_await(request, false, on_logged_in));
        return;
    }
    scheme.size = MIN(scheme.size, SHOWN_SCHEME_BYTES);
    zk_log(queue->outlet->context, "refused a login by \"%.*s\" from %s: %s",
           TEXT_ARGUMENTS(scheme), queue->outlet->remote, problem);
    refuse_finally(request, ZK_AUTH_FAILED);
}

static void on_closed(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_request *request = zk_request_on_outcome(call);
    if (request == NULL) return;
    if (outcome->failure.status == PAWL_OK)
        zk_request_answer(request, ZK_OK, outcome->result.revision);
    else
        zk_outlet_end(request->queue->outlet, ZK_DROPPED);
}

/* It waits for its turn, because a close ends the watches that earlier replies depend on. */
static void close_session(struct zk_request *request)
{
    struct zk_queue *queue = request->queue;
    struct client_session *session = queue->session;
    queue->session = NULL;
    client_session_close(session, zk_ticket(zk_request_await(request, false, on_closed)),
                         queue->outlet->context->now_ms);
}

bool zk_requests_leave_session(struct zk_queue *queue)
{
    if (queue->session == NULL) return false;
    uint64_t now_ms = queue->outlet->context->now_ms;
    const struct zk_request *last = STAILQ_LAST(&queue->requests, zk_request, link);
    bool closes = last != NULL && last->opcode == ZK_CLOSE_SESSION;
    if (closes)
        client_session_close(queue->session, (struct client_ticket){0}, now_ms);
    else
        client_session_abandon(queue->session, now_ms);
    queue->session = NULL;
    return !closes;
}

/* Those that have no body, or whose body is ignored. */
static void start_plain(struct zk_queue *queue, const struct zk_credentials *credentials,
                        struct zk_header header)
{
    struct zk_context *context = queue->outlet->context;
    const char *remote = queue->outlet->remote;
    struct zk_request *request = zk_queue_add(queue, header, 0, TEXT(""));
    switch (header.opcode) {
    case ZK_PING:
        request->xid = ZK_PING_XID;
        break;
    case ZK_WHO_AM_I:
        zk_credentials_write(credentials, &context->reply);
        zk_request_answer(request, ZK_OK, 0);
        break;
    case ZK_CLOSE_SESSION:
        request->at_turn = close_session;
        zk_request_make_final(request);
        break;
    case ZK_RECONFIG:
        zk_log(context, "refused reconfig from %s: change members with \"pawl cell\"", remote);
        zk_request_answer(request, ZK_RECONFIG_DISABLED, 0);
        break;
    case ZK_SASL:
        zk_log(context,
               "refused SASL from %s: turn it off in the client, and use digest or x509 instead",
               remote);
        jute_write_null(&context->reply);
        refuse_finally(request, ZK_AUTH_FAILED);
        break;
    default:
        zk_log(context, "refused the unknown opcode %d from %s", header.opcode, remote);
        refuse_finally(request, ZK_UNIMPLEMENTED);
        break;
    }
}

static void start(struct zk_queue *queue, struct zk_credentials *credentials,
                  struct zk_header header, struct jute_reader *body)
{
    enum zk_opcode opcode = header.opcode;
    if (zk_opcode_reads(opcode))
        zk_start_read(queue, header, body);
    else if (zk_opcode_writes(opcode))
        zk_start_write(queue, header, body);
    else if (opcode == ZK_SYNC)
        zk_start_sync(queue, header, body);
    else if (opcode == ZK_ADD_WATCH)
        zk_start_add_watch(queue, header, body);
    else if (opcode == ZK_CHECK_WATCHES || opcode == ZK_REMOVE_WATCHES)
        zk_start_find_watch(queue, header, body);
    else if (opcode == ZK_SET_WATCHES || opcode == ZK_SET_WATCHES_2)
        zk_start_set_watches(queue, header, body);
    else if (opcode == ZK_AUTH)
        start_login(queue, credentials, header, body);
    else
        start_plain(queue, credentials, header);
}

void zk_requests_start(struct zk_queue *queue, struct zk_credentials *credentials,
                       struct bytes frame)
{
    struct zk_context *context = queue->outlet->context;
    struct jute_reader body = {frame};
    struct zk_header header = {.frame_bytes = frame.size};
    header.xid = jute_read_int(&body);
    header.opcode = jute_read_int(&body);
    context->statistics.received++;
    queue->outlet->received++;
    if (!body.failed) start(queue, credentials, header, &body);
    decoder_clear(&context->scratch);
    if (body.failed)
        zk_outlet_drop(queue->outlet, "it sent a malformed request, with opcode %d", header.opcode);
}
