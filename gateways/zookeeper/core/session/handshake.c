#include "gateways/zookeeper/core/session/handshake.h"

#include "gateways/zookeeper/core/session/liveness.h"
#include "gateways/zookeeper/wire/jute.h"

#include <inttypes.h>
#include <sys/param.h>

#define WAIT_FOR_START_MS 5000

void zk_handshake_init(struct zk_handshake *handshake, struct zk_outlet *outlet,
                       const struct zk_credentials *credentials, struct bytes frame)
{
    const struct zk_context *context = outlet->context;
    *handshake = (struct zk_handshake){outlet, credentials, context->now_ms};
    handshake->deadline_ms = context->now_ms + WAIT_FOR_START_MS;
    struct jute_reader reader = {frame};
    (void)jute_read_int(&reader); /* The protocol's version, which ZooKeeper ignores too. */
    int64_t zxid = jute_read_long(&reader);
    int64_t timeout_ms = jute_read_int(&reader);
    handshake->resumed_id = (uint64_t)jute_read_long(&reader);
    struct bytes password = jute_read_bytes(&reader);
    if (reader.failed) zk_outlet_drop(outlet, "it sent a malformed connect request");

    handshake->zxid = (uint64_t)MAX(zxid, 0);
    timeout_ms = MAX(timeout_ms, context->settings.min_timeout_ms);
    handshake->timeout_ms = (uint32_t)MIN(timeout_ms, context->settings.max_timeout_ms);
    handshake->has_read_only_flag = reader.rest.size > 0;
    handshake->has_password = password.size == ZK_PASSWORD_SIZE;
    if (handshake->has_password) memcpy(handshake->password, password.data, password.size);
}

static void on_failure(struct zk_handshake *handshake, const struct failure *failure)
{
    if (handshake->outcome != ZK_HANDSHAKE_WAITING) return;
    if (handshake->resumed_id != 0 &&
        (failure->status == PAWL_SESSION_EXPIRED || failure->status == PAWL_SESSION_EVICTED))
        handshake->outcome = ZK_HANDSHAKE_EXPIRED;
    else if (handshake->resumed_id != 0 && failure->status == PAWL_DENIED)
        zk_outlet_drop(handshake->outlet,
                       "its session was made at a gateway with another principal: give all "
                       "gateways of one root certificates with one name");
    else
        zk_outlet_drop(handshake->outlet, "it could not have a session: %.*s",
                       TEXT_ARGUMENTS(failure->message));
}

static void on_opened(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_handshake *handshake = CONTAINER_OF(call, struct zk_handshake, opening);
    task_wake(&handshake->outlet->task);
    if (outcome->failure.status != PAWL_OK) on_failure(handshake, &outcome->failure);
}

static void warn_of_role(struct zk_context *context)
{
    if (context->has_warned_of_role) return;
    context->has_warned_of_role = true;
    zk_log(context,
           "ip and x509 entries in ACLs will match no client, since the cell does not take "
           "this gateway's word for them; an administrator can allow that with "
           "\"pawl role grant PRINCIPAL gateway\"");
}

static void on_identified(struct zk_call *call, const struct client_outcome *outcome)
{
    struct zk_handshake *handshake = CONTAINER_OF(call, struct zk_handshake, identifying);
    struct zk_outlet *outlet = handshake->outlet;
    struct zk_statistics *statistics = &outlet->context->statistics;
    uint64_t revision = outcome->result.revision;
    task_wake(&outlet->task);
    if (outcome->failure.status != PAWL_OK) {
        /* Only the resume itself can say that a session is gone. This call also fails when the
         * session has moved on, or when the cell cannot be reached. */
        if (handshake->outcome == ZK_HANDSHAKE_WAITING)
            zk_outlet_drop(outlet, "its session did not open: %.*s",
                           TEXT_ARGUMENTS(outcome->failure.message));
        return;
    }
    if (handshake->zxid > revision) {
        zk_outlet_drop(outlet,
                       "it has seen zxid %" PRIu64 ", and the cell is only at %" PRIu64
                       ": restart it, or import the ensemble that it came from",
                       handshake->zxid, revision);
        return;
    }
    if (!outcome->result.succeeded) warn_of_role(outlet->context);
    if (handshake->resumed_id == 0) handshake->zxid = revision;
    statistics->revision = MAX(statistics->revision, revision);
    handshake->outcome = ZK_HANDSHAKE_DONE;
}

static void open_session(struct zk_handshake *handshake)
{
    struct zk_outlet *outlet = handshake->outlet;
    const struct zk_context *context = outlet->context;
    const struct zk_effects *effects = &context->settings.effects;
    if (handshake->resumed_id == 0)
        effects->random(effects->context, handshake->password, sizeof handshake->password);
    struct session_settings settings = {
        .context = &outlet->task,
        .lease_ms = zk_lease_ms(handshake->timeout_ms),
        .label = TEXT("zookeeper"),
        .host = text_of(outlet->remote),
        .secret = bytes_of(handshake->password, sizeof handshake->password),
        .resume = handshake->resumed_id,
        .renews_on_request = true,
    };
    /* A client that is resuming has little time left, and may find a gateway that can do better. */
    handshake->deadline_ms = context->now_ms + handshake->timeout_ms / 3;
    handshake->opening.complete = on_opened;
    handshake->identifying.complete = on_identified;
    handshake->session = client_session_open(context->settings.client, &settings,
                                             zk_ticket(&handshake->opening), context->now_ms);
    zk_credentials_submit(handshake->credentials, handshake->session, &handshake->identifying);
}

static void write_reply(const struct zk_handshake *handshake)
{
    static const uint8_t no_password[ZK_PASSWORD_SIZE];
    bool is_open = handshake->outcome == ZK_HANDSHAKE_DONE;
    struct buffer *out = zk_outlet_output(handshake->outlet);
    size_t frame = jute_begin_frame(out);
    jute_write_int(out, 0);
    jute_write_int(out, is_open ? (int32_t)handshake->timeout_ms : 0);
    jute_write_long(out, is_open ? (int64_t)client_session_id(handshake->session) : 0);
    jute_write_bytes(out, bytes_of(is_open ? handshake->password : no_password, ZK_PASSWORD_SIZE));
    if (handshake->has_read_only_flag) jute_write_bool(out, false);
    jute_end_frame(out, frame);
}

bool zk_handshake_step(struct zk_handshake *handshake)
{
    struct zk_outlet *outlet = handshake->outlet;
    const struct zk_context *context = outlet->context;
    if (handshake->resumed_id != 0 && !handshake->has_password)
        handshake->outcome = ZK_HANDSHAKE_EXPIRED;
    if (handshake->outcome == ZK_HANDSHAKE_EXPIRED) {
        write_reply(handshake);
        zk_outlet_end(outlet, ZK_PARTS);
        return false;
    }
    /* Past the deadline even a session that has opened gets no reply, since its lease is by then
     * too old for a client to rely on. */
    if (context->now_ms >= handshake->deadline_ms ||
        (handshake->session == NULL && context->service == ZK_OUT_OF_TOUCH)) {
        zk_outlet_drop(outlet, "the cell does not answer, so it should try another gateway");
        return false;
    }
    if (handshake->session == NULL && context->service == ZK_SERVING) open_session(handshake);
    if (handshake->outcome != ZK_HANDSHAKE_DONE) return false;
    write_reply(handshake);
    return true;
}

void zk_handshake_give_up(struct zk_handshake *handshake)
{
    if (handshake->session != NULL)
        client_session_abandon(handshake->session, handshake->outlet->context->now_ms);
}
