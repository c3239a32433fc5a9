/* The one file that knows all the layers. It passes the shell's calls down, and passes what the
 * locator reports to the sessions and the operators' calls. */
#include "client/core/client.h"

#include "client/core/admin/admin_call.h"
#include "client/core/objects/objects.h"
#include "client/core/session/protocol.h"

#include <stdlib.h>

struct client {
    struct client_runtime runtime;
    struct client_transport transport;
    struct locator locator;
    struct admin_calls admin;
    struct client_sessions sessions;
};

static void on_master(void *context, const struct cell_view *view)
{
    struct client *client = context;
    client_sessions_on_master(&client->sessions);
    admin_calls_on_master(&client->admin, view);
}

static void on_master_lost(void *context)
{
    struct client *client = context;
    client_sessions_on_master_lost(&client->sessions);
    admin_calls_on_master_lost(&client->admin);
}

static void on_new_cell(void *context)
{
    struct client *client = context;
    client_sessions_on_new_cell(&client->sessions);
}

static void on_refused(void *context, struct failure failure)
{
    struct client *client = context;
    client_sessions_on_refused(&client->sessions, failure);
    admin_calls_on_refused(&client->admin, failure);
}

static bool is_for_admin_call(const struct link_answer *answer)
{
    return answer->exchange.call != NULL && methods[answer->outcome.method].class == CLASS_CALL;
}

static bool on_misdirected(void *context, const struct link_answer *answer)
{
    (void)context;
    if (!is_for_admin_call(answer)) return client_sessions_on_misdirected(answer);
    admin_call_on_misdirected(answer->exchange.call);
    return true;
}

static void on_answer(void *context, const struct link_answer *answer)
{
    (void)context;
    if (is_for_admin_call(answer))
        admin_call_on_answer(answer->exchange.call, &answer->outcome);
    else
        client_sessions_on_answer(answer);
}

static void on_notice(void *context, const struct notice *notice)
{
    struct client *client = context;
    struct client_session *session = client_sessions_on_notice(&client->sessions, notice);
    if (session != NULL) client_objects_on_notice(session, notice);
}

struct client *client_create(const struct client_settings *settings)
{
    struct client *client = memory_allocate(sizeof *client);
    struct locator_listener listener = {client,     on_master,      on_master_lost, on_new_cell,
                                        on_refused, on_misdirected, on_answer,      on_notice};
    client_runtime_init(&client->runtime, &settings->effects, settings->seed);
    client_transport_init(&client->transport, &client->runtime, settings->lineage);
    locator_init(&client->locator, &client->transport, settings->addresses, settings->address_count,
                 listener);
    admin_calls_init(&client->admin, &client->transport, &client->locator);
    client_sessions_init(&client->sessions, &client->locator, &client_objects_listener,
                         settings->host, settings->pid);
    return client;
}

void client_destroy(struct client *client)
{
    if (client == NULL) return;
    client_sessions_end(&client->sessions,
                        client_failure(PAWL_SESSION_EXPIRED, "the client was closed"));
    admin_calls_end(&client->admin);
    locator_free(&client->locator);
    client_transport_flush(&client->transport);
    client_sessions_free(&client->sessions);
    client_runtime_free(&client->runtime);
    free(client);
}

void client_on_connected(struct client *client, struct client_link *link, uint32_t replica,
                         uint64_t now_ms)
{
    client->runtime.now_ms = now_ms;
    client_link_on_connected(link, replica);
}

void client_on_input(struct client *client, struct client_link *link, struct bytes input,
                     uint64_t now_ms)
{
    client->runtime.now_ms = now_ms;
    client_link_on_input(link, input);
}

void client_on_drained(struct client *client, struct client_link *link)
{
    (void)client;
    client_link_on_drained(link);
}

void client_on_closed(struct client *client, struct client_link *link, enum pawl_status status,
                      const char *reason, uint64_t now_ms)
{
    client->runtime.now_ms = now_ms;
    client_link_on_closed(link, status, text_of(reason));
}

void client_flush(struct client *client, uint64_t now_ms)
{
    struct client_runtime *runtime = &client->runtime;
    runtime->now_ms = now_ms;
    client_timers_fire(runtime);
    if (locator_master(&client->locator) != NULL) {
        client_sessions_send_renewals(&client->sessions);
        admin_calls_send(&client->admin);
        client_sessions_send_calls(&client->sessions);
    }
    struct locator_demand demand = client_sessions_demand(&client->sessions);
    if (!TAILQ_EMPTY(&client->admin.for_master)) demand.callers = true;
    uint64_t locator_ms = locator_step(&client->locator, demand);
    client_transport_flush(&client->transport);
    client_sessions_free_spent(&client->sessions);
    decoder_clear(&runtime->decoder);

    /* One flush sends only so much, so that input gets a turn. If the socket took it all, the next
     * flush is due at once. */
    uint64_t timer_ms = deadlines_next_ms(&runtime->timers);
    runtime->flush_ms =
        client_sessions_can_send(&client->sessions) ? now_ms : MIN(locator_ms, timer_ms);
    runtime->needs_flush = false;
}

uint64_t client_deadline_ms(const struct client *client)
{
    return client->runtime.flush_ms;
}

bool client_needs_flush(const struct client *client)
{
    return client->runtime.needs_flush;
}

bool client_is_idle(const struct client *client)
{
    const struct client_link *master = locator_master(&client->locator);
    return master != NULL && master->waiting == 0;
}

void client_cancel(struct client *client, struct client_call *call, uint64_t now_ms)
{
    client->runtime.now_ms = now_ms;
    client_timer_set(&client->runtime, &call->timer, CLIENT_NEVER);
    call->on_deadline(call);
}

void client_operate(struct client *client, const struct request *request,
                    struct client_ticket ticket, uint64_t now_ms)
{
    client->runtime.now_ms = now_ms;
    admin_calls_add(&client->admin, request, ticket);
}

struct client_session *client_session_open(struct client *client,
                                           const struct session_settings *settings,
                                           struct client_ticket ticket, uint64_t now_ms)
{
    client->runtime.now_ms = now_ms;
    struct client_session *session = client_objects_create();
    client_session_begin(session, &client->sessions, settings, ticket);
    return session;
}

struct client_session *client_session_take_over(struct client *client,
                                                struct session_identity identity, void *context,
                                                uint64_t now_ms)
{
    client->runtime.now_ms = now_ms;
    struct client_session *session = client_objects_create();
    client_session_resume(session, &client->sessions, identity, context);
    return session;
}
