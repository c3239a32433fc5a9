/* The calls that a simulated program makes on its client's core. */
#include "tests/simulation/cell/sim.h"

#include "common/wire/methods.h"

static void keep_request(struct sim *sim, struct request *request)
{
    const struct schema *schema = &method_schemas[request->method].parameters;
    codec_copy_borrowed(schema, request, sim_allocate(sim, codec_borrowed_size(schema, request)));
}

static void trace_call(const struct sim_call *call)
{
    struct buffer packed = {0};
    struct buffer text = {0};
    codec_encode(&packed, &method_schemas[call->request.method].parameters, &call->request);
    describe_packed(&text, buffer_bytes(&packed));
    if (call->session != NULL && call->session->opening != NULL)
        buffer_format(&text, " in the session of call %" PRIu64, call->session->opening->serial);
    if (call->handle != NULL && call->handle->opening != NULL)
        buffer_format(&text, ", on the handle of call %" PRIu64, call->handle->opening->serial);
    if (call->watch != NULL && call->watch->opening != NULL)
        buffer_format(&text, ", on the watch of call %" PRIu64, call->watch->opening->serial);
    world_trace(&call->client->sim->world, call->client->host.name, "call %" PRIu64 ": %.*s %s",
                call->serial, TEXT_ARGUMENTS(methods[call->request.method].name), text.data);
    buffer_free(&packed);
    buffer_free(&text);
}

static struct sim_call *begin(struct sim_call plan)
{
    if (plan.session != NULL) plan.client = plan.session->client;
    struct sim *sim = plan.client->sim;
    INVARIANT(plan.client->core != NULL);
    struct sim_call *call = sim_allocate(sim, sizeof *call);
    *call = plan;
    call->serial = ++sim->calls;
    keep_request(sim, &call->request);
    if (sim->world.trace != NULL) trace_call(call);
    referee_on_call(sim->referee, call);
    if (!call->client->in_turn) host_wake(&call->client->host);
    return call;
}

static uint64_t now_ms(const struct sim_call *call)
{
    return host_now_ms(&call->client->host);
}

static struct client_ticket ticket(struct sim_call *call, uint64_t timeout_ms)
{
    call->impatient = timeout_ms > 0;
    return (struct client_ticket){call, timeout_ms > 0 ? now_ms(call) + timeout_ms : 0,
                                  &call->core};
}

struct sim_session *sim_session_start(struct sim_client *client, struct session_settings settings)
{
    struct sim *sim = client->sim;
    struct sim_session *session = sim_allocate(sim, sizeof *session);
    session->client = client;
    session->lease_ms = settings.lease_ms != 0 ? settings.lease_ms : PAWL_DEFAULT_LEASE_MS;
    session->grace_ms = settings.grace_ms != 0 ? settings.grace_ms : PAWL_DEFAULT_GRACE_MS;
    session->secret = sim_keep(sim, settings.secret);
    session->caller = settings.caller;
    session->renews_on_request = settings.renews_on_request;
    /* By its label the referee knows it in the log. */
    char label[24];
    (void)snprintf(label, sizeof label, "%zu", sim->sessions.count);
    VECTOR_PUSH(sim->sessions, session);
    VECTOR_PUSH(client->sessions, session);
    struct request request = {METHOD_CREATE_SESSION, .create_session.lease_ms = settings.lease_ms,
                              .create_session.origin.principal = settings.caller,
                              .create_session.secret = settings.secret};
    if (settings.resume != 0)
        request = (struct request){METHOD_RESUME, .session = settings.resume,
                                   .resume.secret = settings.secret};
    struct sim_call *call = begin((struct sim_call){.session = session, .request = request});
    session->opening = call;
    settings.context = session;
    settings.label = text_of(label);
    settings.number = sim->options.number;
    session->core = client_session_open(client->core, &settings, ticket(call, 0), now_ms(call));
    return session;
}

struct sim_session *sim_session_open(struct sim_client *client, uint32_t lease_ms,
                                     uint32_t grace_ms)
{
    return sim_session_start(client,
                             (struct session_settings){.lease_ms = lease_ms, .grace_ms = grace_ms});
}

void sim_session_renew(struct sim_session *session)
{
    client_session_renew(session->core, now_ms(session->opening));
    if (!session->client->in_turn) host_wake(&session->client->host);
}

void sim_session_abandon(struct sim_session *session)
{
    struct sim_client *client = session->client;
    TRACE(&client->sim->world, client->host.name, "abandons the session of call %" PRIu64,
          session->opening->serial);
    struct client_session *core = session->core;
    sim_session_forget(session);
    client_session_abandon(core, now_ms(session->opening));
    host_wake(&client->host);
}

void sim_session_forget(struct sim_session *session)
{
    for (size_t i = 0; i < session->handles.count; i++) {
        session->handles.items[i]->core = NULL;
        session->handles.items[i]->token = 0;
    }
    for (size_t i = 0; i < session->watches.count; i++) session->watches.items[i]->core = NULL;
    session->handles.count = session->watches.count = 0;
    session->core = NULL;
    VECTOR_DROP(session->client->sessions, session);
}

struct sim_call *sim_session_close(struct sim_session *session)
{
    struct sim_call *call =
        begin((struct sim_call){.session = session, .request = {METHOD_CLOSE_SESSION}});
    struct client_session *core = session->core;
    sim_session_forget(session);
    client_session_close(core, ticket(call, 0), now_ms(call));
    return call;
}

struct sim_call *sim_submit(struct sim_session *session, struct sim_handle *handle,
                            struct request request, uint64_t timeout_ms)
{
    struct sim_call *call =
        begin((struct sim_call){.session = session, .handle = handle, .request = request});
    struct client_handle *core = handle != NULL ? handle->core : NULL;
    if (handle != NULL) {
        enum method method = request.method;
        if (method == METHOD_ACQUIRE) handle->acquiring = call;
        if (method == METHOD_RELEASE) handle->released = call->serial;
        if (method == METHOD_RELEASE || method == METHOD_CLOSE || method == METHOD_DELETE) {
            handle->token = 0;
            handle->yielded = call->serial;
        }
        if (method == METHOD_CLOSE) {
            handle->core = NULL;
            VECTOR_DROP(session->handles, handle);
        }
    }
    client_submit(session->core, core, &call->request, ticket(call, timeout_ms), now_ms(call));
    return call;
}

struct sim_handle *sim_handle_open(struct sim_session *session, struct request request,
                                   uint64_t events)
{
    struct sim_handle *handle = sim_allocate(session->client->sim, sizeof *handle);
    handle->session = session;
    handle->number = ++session->handles_opened;
    handle->wanted_events = events;
    VECTOR_PUSH(session->handles, handle);
    request.method = METHOD_OPEN;
    if ((events & PAWL_EVENT_CONFLICT) != 0) request.flags |= PAWL_CONFLICTS;
    struct sim_call *call =
        begin((struct sim_call){.session = session, .handle = handle, .request = request});
    handle->opening = call;
    struct handle_settings settings = {handle, events};
    handle->core =
        client_handle_open(session->core, &call->request, &settings, ticket(call, 0), now_ms(call));
    return handle;
}

struct sim_watch *sim_watch_open(struct sim_session *session, struct request request)
{
    struct sim_watch *watch = sim_allocate(session->client->sim, sizeof *watch);
    watch->session = session;
    VECTOR_PUSH(session->watches, watch);
    request.method = METHOD_WATCH;
    struct sim_call *call =
        begin((struct sim_call){.session = session, .watch = watch, .request = request});
    watch->opening = call;
    watch->in_order = (request.flags & PAWL_IN_ORDER) != 0;
    watch->core = watch->in_order ? client_watch_open_in_order(session->core, &call->request, watch,
                                                               ticket(call, 0), now_ms(call))
                                  : client_watch_open(session->core, &call->request,
                                                      ticket(call, 0), now_ms(call));
    return watch;
}

struct sim_call *sim_watch_next(struct sim_watch *watch)
{
    struct sim_call *call = begin(
        (struct sim_call){.session = watch->session, .watch = watch, .request = {METHOD_WATCH}});
    watch->reading = call;
    client_watch_next(watch->core, true, ticket(call, 0), now_ms(call));
    return call;
}

void sim_watch_close(struct sim_watch *watch)
{
    struct client_watch *core = watch->core;
    watch->core = NULL;
    VECTOR_DROP(watch->session->watches, watch);
    client_watch_close(core);
    host_wake(&watch->session->client->host);
}

struct sim_call *sim_operate(struct sim_client *client, struct request request, uint64_t timeout_ms)
{
    struct sim_call *call = begin((struct sim_call){.client = client, .request = request});
    client_operate(client->core, &call->request, ticket(call, timeout_ms), now_ms(call));
    return call;
}

void sim_session_poison(struct sim_session *session)
{
    session->poisoned = true;
    client_session_poison(session->core, now_ms(session->opening));
}

void sim_handle_poison(struct sim_handle *handle)
{
    handle->poisoned = true;
    client_handle_poison(handle->core, now_ms(handle->opening));
}

void sim_cancel(struct sim_call *call)
{
    if (call->core == NULL) return;
    TRACE(&call->client->sim->world, call->client->host.name, "cancels call %" PRIu64,
          call->serial);
    call->impatient = true;
    client_cancel(call->client->core, call->core, now_ms(call));
    host_wake(&call->client->host);
}
