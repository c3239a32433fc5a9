#include "client/library/client.h"

#include "client/library/message.h"
#include "client/library/private.h"
#include "client/library/reserve.h"
#include "common/api/methods.h"
#include "common/api/status.h"

#include <errno.h>
#include <stdlib.h>

static struct pawl_client *client_of(void *driver)
{
    return CONTAINER_OF(driver, struct pawl_client, driver);
}

/* A program may have any number of reads out, whose results would drain the reserve. A watch's
 * changes are kept, since they cannot be asked for again. */
static bool must_drop_result(const struct pawl_call *call, const struct client_outcome *outcome)
{
    return call->wants_result && outcome->failure.status == PAWL_OK &&
           methods[outcome->method].class == CLASS_READ && outcome->method != METHOD_WATCH &&
           reserve_is_short(0);
}

static void end_call(struct pawl_client *client, struct pawl_call *call,
                     const struct client_outcome *outcome)
{
    static const struct client_outcome dropped = {
        .failure = {.status = PAWL_SYSTEM_ERROR,
                    .message = {OUT_OF_MEMORY_MESSAGE, sizeof OUT_OF_MEMORY_MESSAGE - 1}}};
    if (must_drop_result(call, outcome)) outcome = &dropped;
    library_call_end(call, outcome, &client->mutex.to_wake);
    if (call->closes_session && --client->closing_sessions == 0)
        pthread_cond_broadcast(&client->mutex.changed);
    /* The core's hold on the call passes to the callback. A refused call never has one. */
    bool refused = call->starting && outcome->failure.status != PAWL_OK;
    if (call->on_done != NULL && !refused)
        callback_queue_add(&client->callbacks, &call->callback);
    else
        pawl_call_free(call);
}

/* Whatever became of the login, the program will only close that session. */
static void give_up_login(struct pawl_client *client, struct pawl_call *call)
{
    struct client_outcome outcome = {
        .failure = {PAWL_NOT_SENT, TEXT("the cell did not answer the session's login in time")}};
    end_call(client, call, &outcome);
}

static void on_complete(void *driver, void *call_context, const struct client_outcome *outcome)
{
    struct pawl_call *call = call_context;
    if (library_call_is_done(call))
        pawl_call_free(call);
    else if (call->logs_in && outcome->failure.status == PAWL_OUTCOME_UNKNOWN)
        give_up_login(client_of(driver), call);
    else
        end_call(client_of(driver), call, outcome);
}

static void on_overdue(void *driver, void *call_context)
{
    struct pawl_call *call = call_context;
    if (!call->logs_in) {
        library_call_set_overdue(call);
    } else if (!library_call_is_done(call)) {
        /* The core keeps its hold on the call until the login really ends. */
        atomic_fetch_add(&call->references, 1);
        give_up_login(client_of(driver), call);
    }
}

static void on_event(void *driver, const struct client_event *event)
{
    dispatcher_add_event(&client_of(driver)->dispatcher, event);
}

static void on_events_ready(void *driver, void *handle)
{
    on_event(driver, &(struct client_event){.handle_context = handle});
}

static enum pawl_status start(struct pawl_client *client, const struct pawl_client_options *options)
{
    static const struct client_effects effects = {.complete = on_complete,
                                                  .overdue = on_overdue,
                                                  .event = on_event,
                                                  .events_ready = on_events_ready};
    int error = callback_queue_init(&client->callbacks, options->manual_dispatch != 0);
    if (reserve_is_short(0)) error = ENOMEM;
    if (error != 0) return library_fail_to_start(error);
    RETURN_IF_FAILED(login_read(&client->login, options->login));
    struct client_config config;
    errno = 0;
    char *problem = client_config_read(options->config, &config);
    enum pawl_status status = problem != NULL ? library_fail_to_read(problem, errno)
                                              : io_thread_start(&client->io, &client->mutex,
                                                                &client->driver, &config, effects);
    free(problem);
    client_config_release(&config);
    return status;
}

static void before_free(struct library_object *object)
{
    login_free(&object->client->login);
    callback_queue_finish(&object->client->callbacks);
    library_mutex_finish(&object->client->mutex);
}

enum pawl_status pawl_client_open(const struct pawl_client_options *given, struct pawl_client **out)
{
    *out = NULL;
    struct pawl_client_options options;
    RETURN_IF_FAILED(library_read_options(&options, sizeof options, given));
    struct pawl_client *client = library_object_create(sizeof *client, NULL);
    client->object.client = client;
    client->object.before_free = before_free;
    client->timeout_ms = options.timeout_ms;
    library_mutex_init(&client->mutex, &client->callbacks);
    client->dispatcher =
        (struct dispatcher){&client->object, &client->mutex, &client->callbacks, &client->driver};
    enum pawl_status status = start(client, &options);
    if (status == PAWL_OK)
        *out = client;
    else
        library_client_stop(client);
    return status;
}

void library_client_stop(struct pawl_client *client)
{
    library_lock(&client->mutex);
    while (client->closing_sessions > 0) library_await_change(&client->mutex);
    library_unlock(&client->mutex);
    io_thread_stop(&client->io);
    dispatcher_stop(&client->dispatcher);
    library_object_release(&client->object);
}

bool library_client_is_inherited(const struct pawl_client *client)
{
    return library_object_is_inherited(&client->object);
}

enum pawl_status library_enter(struct library_object *object)
{
    if (object == NULL)
        return library_fail_with(PAWL_INVALID, "the client, session, handle or watch is NULL");
    if (library_object_is_inherited(object))
        return library_fail_with(PAWL_FORKED, status_description(PAWL_FORKED));
    library_lock(&object->client->mutex);
    if (!object->closed) return PAWL_OK;
    bool session_is_open = object->session != NULL && !object->session->object.closed;
    library_unlock(&object->client->mutex);
    return session_is_open ? library_fail_with(PAWL_HANDLE_CLOSED, "the handle was closed")
                           : library_fail_with(PAWL_SESSION_EXPIRED, "the session was closed");
}

enum pawl_status library_expect_callbacks(struct library_object *object)
{
    RETURN_IF_FAILED(library_enter(object));
    enum pawl_status status = dispatcher_start(&object->client->dispatcher);
    library_unlock(&object->client->mutex);
    return status;
}

int pawl_client_descriptor(struct pawl_client *client)
{
    if (client == NULL || library_client_is_inherited(client)) return -1;
    return client->callbacks.descriptor;
}

enum pawl_status pawl_client_dispatch(struct pawl_client *client, uint64_t timeout_ms)
{
    RETURN_IF_FAILED(library_enter((struct library_object *)client));
    /* A callback may close the client. */
    library_object_hold(&client->object);
    enum pawl_status status = dispatcher_run_manually(&client->dispatcher, timeout_ms);
    library_unlock(&client->mutex);
    library_object_release(&client->object);
    return status;
}
