/* The functions of pawl_sessions.h. */
#include "client/library/reserve.h"
#include "client/library/shell.h"
#include "common/base/clock.h"
#include "common/base/descriptor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

static enum pawl_status start_client(struct pawl_client *client,
                                     const struct pawl_client_options *options)
{
    if (reserve_is_short(0)) return shell_fail_to_start(ENOMEM);
    if (options->manual_dispatch != 0) {
        client->dispatch.descriptor =
            descriptor_avoid_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        if (client->dispatch.descriptor < 0) return shell_fail_to_start(errno);
    }
    struct client_config config;
    errno = 0;
    char *problem = client_config_read(options->config, &config);
    enum pawl_status status =
        problem != NULL ? shell_fail_to_read(problem, errno) : shell_io_start(client, &config);
    free(problem);
    client_config_release(&config);
    return status;
}

enum pawl_status pawl_client_open(const struct pawl_client_options *given, struct pawl_client **out)
{
    *out = NULL;
    struct pawl_client_options options;
    enum pawl_status status = shell_read_options(&options, sizeof options, given);
    if (status != PAWL_OK) return status;
    struct pawl_client *client = memory_zeroed(sizeof *client);
    shell_object_init(&client->object, NULL);
    client->object.client = client;
    client->forks = shell_count_forks();
    client->timeout_ms = options.timeout_ms;
    client->dispatch.descriptor = -1;
    STAILQ_INIT(&client->dispatch.owed);
    pthread_mutex_init(&client->mutex, NULL);
    pthread_cond_init(&client->changed, NULL);
    sem_init(&client->dispatch.arrived, 0, 0);
    status = start_client(client, &options);
    if (status == PAWL_OK)
        *out = client;
    else
        pawl_client_close(client);
    return status;
}

static enum pawl_status close_session(struct pawl_session *session, struct shell_call *start)
{
    start->lets_go = true;
    enum pawl_status status = shell_begin(start, &session->object, PATIENCE_BOUNDED);
    if (status != PAWL_OK) return shell_refuse(start, status);
    start->call->closes_session = true;
    session->object.client->closing_sessions++;
    client_session_close(session->core, start->ticket, start->now_ms);
    shell_object_close(&session->object);
    shell_dispatch_await(&session->object);
    return shell_end(start);
}

static void discard_session(struct pawl_session *session)
{
    struct shell_call start;
    shell_prepare(&start, PAWL_OPTIONS(.pipelined = 1), NULL);
    close_session(session, &start);
}

void pawl_client_close(struct pawl_client *client)
{
    if (client == NULL || shell_is_forked(client)) return;
    shell_lock(client);
    client->object.closed = true;
    struct shell_object *session;
    while ((session = LIST_FIRST(&client->object.children)) != NULL) {
        shell_object_hold(session);
        shell_unlock(client);
        discard_session(session->session);
        shell_object_release(session);
        shell_lock(client);
    }
    while (client->closing_sessions > 0) pthread_cond_wait(&client->changed, &client->mutex);
    shell_unlock(client);
    shell_io_stop(client);
    shell_dispatch_stop(client);
    shell_object_release(&client->object);
}

static enum pawl_status begin_session(struct shell_call *start, struct pawl_client *client,
                                      const struct pawl_session_options *options)
{
    enum pawl_status status = shell_enter((struct shell_object *)client);
    if (status != PAWL_OK) return status;
    if (options->on_event != NULL) status = shell_dispatch_start(client);
    shell_unlock(client);
    return status == PAWL_OK ? shell_begin(start, &client->object, PATIENCE_BOUNDED) : status;
}

enum pawl_status pawl_session_open(struct pawl_client *client,
                                   const struct pawl_session_options *session_options,
                                   const struct pawl_options *options, struct pawl_session **out,
                                   struct pawl_call **call)
{
    *out = NULL;
    struct shell_call start;
    struct pawl_session_options wanted;
    enum pawl_status status = shell_prepare(&start, options, call);
    if (status == PAWL_OK) status = shell_refuse_options(start.options, 0);
    if (status == PAWL_OK) status = shell_read_options(&wanted, sizeof wanted, session_options);
    if (status == PAWL_OK) status = begin_session(&start, client, &wanted);
    if (status != PAWL_OK) return shell_refuse(&start, status);

    struct pawl_session *session = memory_zeroed(sizeof *session);
    shell_object_init(&session->object, &client->object);
    session->object.session = session;
    session->object.on_event = wanted.on_event;
    session->object.event_context = wanted.event_context;
    session->object.events = wanted.events;
    struct session_settings settings = {.context = session,
                                        .lease_ms = wanted.lease_ms,
                                        .grace_ms = wanted.grace_ms,
                                        .label = text_of(wanted.label)};
    session->core = client_session_open(client->core, &settings, start.ticket, start.now_ms);
    *out = session;
    status = shell_end(&start);
    if (shell_keeps_object(&start, status)) return status;
    *out = NULL;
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
    struct shell_call start;
    /* It is closed even if the options are bad, since the caller cannot tell that it was not. */
    shell_prepare(&start, options, call);
    if (session == NULL) return shell_refuse(&start, PAWL_OK);
    struct pawl_client *owned = session->owns_client ? session->object.client : NULL;
    enum pawl_status status = close_session(session, &start);
    /* A second close, from a late callback, is refused and must leave the client alone. */
    if (status != PAWL_SESSION_EXPIRED) pawl_client_close(owned);
    return status;
}

void pawl_session_poison(struct pawl_session *session)
{
    if (shell_enter((struct shell_object *)session) != PAWL_OK) return;
    struct pawl_client *client = session->object.client;
    client_session_poison(session->core, clock_now_ms());
    shell_flush(client);
    shell_unlock(client);
}

enum pawl_status pawl_session_state(struct pawl_session *session)
{
    enum pawl_status status = shell_enter((struct shell_object *)session);
    if (status != PAWL_OK) return status;
    const char *why;
    status = client_session_state(session->core, &why, clock_now_ms());
    if (status != PAWL_OK) shell_fail(status, "%s", why);
    shell_unlock(session->object.client);
    return status;
}

static uint64_t ask(struct pawl_session *session, uint64_t (*get)(const struct client_session *))
{
    if (shell_enter((struct shell_object *)session) != PAWL_OK) return 0;
    uint64_t value = get(session->core);
    shell_unlock(session->object.client);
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
