/* Sessions, and closing a client, which closes its sessions first. */
#include "client/library/private.h"
#include "client/library/request.h"
#include "common/api/methods.h"
#include "common/base/clock.h"

static enum pawl_status close_session(struct pawl_session *session, struct public_call *start)
{
    start->lets_go = true;
    enum pawl_status status = public_call_begin(start, &session->object, TIMEOUT_BOUNDED);
    if (status != PAWL_OK) return public_call_refuse(start, status);
    start->call->closes_session = true;
    session->object.client->closing_sessions++;
    client_session_close(session->core, start->ticket, start->now_ms);
    library_object_close(&session->object);
    dispatcher_await(&session->object.client->dispatcher, &session->object);
    return public_call_end(start);
}

static void discard_session(struct pawl_session *session)
{
    struct public_call start;
    public_call_prepare(&start, PAWL_OPTIONS(.pipelined = 1), NULL);
    close_session(session, &start);
}

void pawl_client_close(struct pawl_client *client)
{
    if (client == NULL || library_client_is_inherited(client)) return;
    library_lock(&client->mutex);
    client->object.closed = true;
    struct library_object *session;
    while ((session = LIST_FIRST(&client->object.children)) != NULL) {
        library_object_hold(session);
        library_unlock(&client->mutex);
        discard_session(session->session);
        library_object_release(session);
        library_lock(&client->mutex);
    }
    library_unlock(&client->mutex);
    library_client_stop(client);
}

static struct pawl_session *create_session(struct pawl_client *client)
{
    struct pawl_session *session = library_object_create(sizeof *session, &client->object);
    session->object.session = session;
    return session;
}

/* The core checks these too, but a login that follows a refused open would hide the cause. */
static enum pawl_status check_session_options(const struct pawl_session_options *wanted)
{
    static const uint8_t nonce[NONCE_SIZE];
    if (wanted->resume != 0 && wanted->secret == NULL)
        return library_fail_with(PAWL_INVALID, "to resume a session, give its secret too");
    struct request request = {.method = METHOD_CREATE_SESSION,
                              .create_session = {.nonce = bytes_of(nonce, sizeof nonce),
                                                 .lease_ms = wanted->lease_ms,
                                                 .origin.label = text_of(wanted->label)}};
    struct refusal refusal;
    if (request_validate(&request, &refusal) == PAWL_OK) return PAWL_OK;
    return library_fail_with(refusal.failure.status, refusal.message);
}

/* With a login the program hears only of that, which fails for the same cause if the open does. */
static void open_and_log_in(struct pawl_session *session, const struct session_settings *settings,
                            struct public_call *start)
{
    struct pawl_client *client = session->object.client;
    struct login *login = &client->login;
    struct client_ticket ticket = start->ticket;
    start->call->logs_in = login->count > 0;
    if (start->call->logs_in) ticket = (struct client_ticket){.deadline_ms = ticket.deadline_ms};
    session->core = client_session_open(client->driver.core, settings, ticket, start->now_ms);
    if (!start->call->logs_in) return;
    struct request request = {.method = METHOD_IDENTIFY,
                              .identify.credentials = {login->credentials, login->count}};
    client_submit(session->core, NULL, &request, start->ticket, start->now_ms);
}

enum pawl_status pawl_session_open(struct pawl_client *client,
                                   const struct pawl_session_options *session_options,
                                   const struct pawl_options *options, struct pawl_session **out,
                                   struct pawl_call **call)
{
    *out = NULL;
    struct public_call start;
    struct pawl_session_options wanted;
    enum pawl_status status = public_call_prepare(&start, options, call);
    if (status == PAWL_OK) status = library_refuse_options(start.options, 0);
    if (status == PAWL_OK) status = library_read_options(&wanted, sizeof wanted, session_options);
    if (status == PAWL_OK) status = check_session_options(&wanted);
    struct library_object *owner = (struct library_object *)client;
    if (status == PAWL_OK && wanted.on_event != NULL) status = library_expect_callbacks(owner);
    if (status == PAWL_OK) status = public_call_begin(&start, owner, TIMEOUT_BOUNDED);
    if (status != PAWL_OK) return public_call_refuse(&start, status);

    struct pawl_session *session = create_session(client);
    session->object.on_event = wanted.on_event;
    session->object.event_context = wanted.event_context;
    session->object.events = wanted.events;
    struct session_settings settings = {
        .context = session,
        .lease_ms = wanted.lease_ms,
        .grace_ms = wanted.grace_ms,
        .label = text_of(wanted.label),
        .secret = bytes_of(wanted.secret, wanted.secret != NULL ? PAWL_SECRET_SIZE : 0),
        .resume = wanted.resume,
        .renews_on_request = wanted.renews_on_request != 0};
    open_and_log_in(session, &settings, &start);
    *out = session;
    status = public_call_end(&start);
    if (public_call_keeps_object(&start, status)) return status;
    *out = NULL;
    /* A session that was resumed but could not log in must not lose its nodes for that. */
    if (wanted.resume != 0)
        pawl_session_abandon(session);
    else
        discard_session(session);
    return status;
}

enum pawl_status pawl_connect(const struct pawl_client_options *client_options,
                              const struct pawl_session_options *session_options,
                              struct pawl_session **session)
{
    *session = NULL;
    struct pawl_client *client;
    enum pawl_status status = pawl_client_open(client_options, &client);
    if (status == PAWL_OK) status = pawl_session_open(client, session_options, NULL, session, NULL);
    if (status == PAWL_OK)
        (*session)->owns_client = true;
    else
        pawl_client_close(client);
    return status;
}

enum pawl_status pawl_session_close(struct pawl_session *session,
                                    const struct pawl_options *options, struct pawl_call **call)
{
    struct public_call start;
    /* It is closed even if the options are bad, since the caller cannot tell that it was not. */
    public_call_prepare(&start, options, call);
    if (session == NULL) return public_call_refuse(&start, PAWL_OK);
    struct pawl_client *owned = session->owns_client ? session->object.client : NULL;
    enum pawl_status status = close_session(session, &start);
    /* A second close, from a late callback, is refused and must leave the client alone. */
    if (status != PAWL_SESSION_EXPIRED) pawl_client_close(owned);
    return status;
}

void pawl_session_abandon(struct pawl_session *session)
{
    if (session == NULL || library_enter(&session->object) != PAWL_OK) return;
    struct pawl_client *client = session->object.client;
    bool owns_client = session->owns_client;
    library_object_hold(&session->object);
    client_session_abandon(session->core, clock_now_ms());
    library_object_close(&session->object);
    dispatcher_await(&client->dispatcher, &session->object);
    client_driver_flush(&client->driver);
    library_unlock(&client->mutex);
    library_object_release(&session->object);
    if (owns_client) pawl_client_close(client);
}

/* With the mutex of its client. */
static enum pawl_status renew(struct pawl_session *session)
{
    if (session->object.closed)
        return library_fail_with(PAWL_SESSION_EXPIRED, "the session was closed");
    const char *why;
    uint64_t now_ms = clock_now_ms();
    enum pawl_status state = client_session_state(session->core, &why, now_ms);
    if (state != PAWL_OK && state != PAWL_IN_DOUBT && state != PAWL_PENDING)
        return library_fail(state, "%s", why);
    client_session_renew(session->core, now_ms);
    return PAWL_OK;
}

enum pawl_status pawl_sessions_renew(struct pawl_session *const *sessions, size_t count)
{
    if (sessions == NULL && count > 0)
        return library_fail_with(PAWL_INVALID,
                                 "the sessions are NULL, but their count is not zero");
    enum pawl_status failure = PAWL_OK;
    for (size_t i = 0; i < count;) {
        struct pawl_client *client = pawl_session_client(sessions[i]);
        enum pawl_status status = library_enter((struct library_object *)sessions[i]);
        if (status != PAWL_OK) {
            failure = status;
            i++;
            continue;
        }
        for (; i < count && pawl_session_client(sessions[i]) == client; i++)
            if ((status = renew(sessions[i])) != PAWL_OK) failure = status;
        client_driver_flush(&client->driver);
        library_unlock(&client->mutex);
    }
    return failure;
}

void pawl_session_poison(struct pawl_session *session)
{
    if (library_enter((struct library_object *)session) != PAWL_OK) return;
    struct pawl_client *client = session->object.client;
    client_session_poison(session->core, clock_now_ms());
    client_driver_flush(&client->driver);
    library_unlock(&client->mutex);
}

enum pawl_status pawl_session_state(struct pawl_session *session)
{
    enum pawl_status status = library_enter((struct library_object *)session);
    if (status != PAWL_OK) return status;
    const char *why;
    status = client_session_state(session->core, &why, clock_now_ms());
    if (status != PAWL_OK) library_fail(status, "%s", why);
    library_unlock(&session->object.client->mutex);
    return status;
}

static uint64_t ask(struct pawl_session *session, uint64_t (*get)(const struct client_session *))
{
    if (library_enter((struct library_object *)session) != PAWL_OK) return 0;
    uint64_t value = get(session->core);
    library_unlock(&session->object.client->mutex);
    return value;
}

uint64_t pawl_session_lease_end_ms(struct pawl_session *session)
{
    return ask(session, client_session_lease_end_ms);
}

uint64_t pawl_session_id(struct pawl_session *session)
{
    return ask(session, client_session_id);
}

struct pawl_client *pawl_session_client(struct pawl_session *session)
{
    return session != NULL ? session->object.client : NULL;
}

struct session_identity library_session_identity(struct pawl_session *session)
{
    if (library_enter((struct library_object *)session) != PAWL_OK)
        return (struct session_identity){0};
    struct session_identity identity = client_session_identity(session->core);
    library_unlock(&session->object.client->mutex);
    return identity;
}

struct pawl_session *library_session_take_over(struct pawl_client *client,
                                               struct session_identity identity)
{
    if (library_enter((struct library_object *)client) != PAWL_OK) return NULL;
    struct pawl_session *session = create_session(client);
    session->core =
        client_session_take_over(client->driver.core, identity, session, clock_now_ms());
    client_driver_flush(&client->driver);
    library_unlock(&client->mutex);
    return session;
}

struct pawl_session *library_connected_session(struct pawl_client *client)
{
    struct library_object *child;
    library_lock(&client->mutex);
    LIST_FOREACH (child, &client->object.children, sibling)
        if (child->session->owns_client) break;
    library_unlock(&client->mutex);
    return child != NULL ? child->session : NULL;
}

void library_session_hold(struct pawl_session *session)
{
    if (session != NULL) library_object_hold(&session->object);
}

void library_session_release(struct pawl_session *session)
{
    library_object_release((struct library_object *)session);
}
