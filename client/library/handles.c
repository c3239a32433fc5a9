/* The functions of pawl_handles.h. */
#include "client/library/private.h"
#include "client/library/request.h"
#include "common/api/methods.h"
#include "common/api/status.h"
#include "common/base/clock.h"

#include <stdlib.h>

#define MODE_FLAGS (PAWL_READ | PAWL_WRITE | PAWL_CHANGE_ACL)
#define CREATE_FLAGS (PAWL_CREATE | PAWL_MUST_CREATE | PAWL_SEQUENTIAL)
#define ACQUIRE_FLAGS (PAWL_TRY | PAWL_PUBLISH)

static enum pawl_status begin_open(struct public_call *start, struct pawl_session *session,
                                   enum default_timeout timeout)
{
    if (start->options.on_event != NULL)
        RETURN_IF_FAILED(library_expect_callbacks((struct library_object *)session));
    return public_call_begin(start, (struct library_object *)session, timeout);
}

static struct pawl_handle *open_handle(struct pawl_session *session, const struct request *open,
                                       const struct public_call *start, struct client_ticket ticket)
{
    const struct pawl_options *options = &start->options;
    struct pawl_handle *handle = library_object_create(sizeof *handle, &session->object);
    bool own = options->on_event != NULL;
    handle->object.on_event = own ? options->on_event : session->object.on_event;
    handle->object.event_context = own ? options->event_context : session->object.event_context;
    struct handle_settings settings = {.context = handle, .events = options->events};
    handle->core = client_handle_open(session->core, open, &settings, ticket, start->now_ms);
    return handle;
}

/* `*out` is set before the mutex is unlocked, since a callback may read it at once. */
static enum pawl_status end_open(struct public_call *start, struct pawl_handle *handle,
                                 struct pawl_handle **out)
{
    *out = handle;
    library_object_hold(&handle->object);
    enum pawl_status status = public_call_end(start);
    if (!public_call_keeps_object(start, status)) {
        *out = NULL;
        /* Closing could replace this thread's message. */
        char *message = text_copy(text_of(pawl_message()));
        pawl_close(handle, PAWL_OPTIONS(.pipelined = 1, .timeout_ms = PAWL_FOREVER), NULL);
        library_fail_with(status, message);
        free(message);
    }
    library_object_release(&handle->object);
    return status;
}

enum pawl_status pawl_open(struct pawl_session *session, const char *path,
                           const struct pawl_options *options, struct pawl_handle **handle,
                           struct pawl_call **call)
{
    *handle = NULL;
    struct public_call start;
    struct request open = {.method = METHOD_OPEN, .path = text_of(path)};
    enum pawl_status status = public_call_prepare(&start, options, call);
    if (status == PAWL_OK) status = library_apply_options(&open, &start.options);
    if (status == PAWL_OK) status = begin_open(&start, session, TIMEOUT_SESSION);
    if (status != PAWL_OK) return public_call_refuse(&start, status);
    if ((open.flags & MODE_FLAGS) == 0) open.flags |= PAWL_READ;
    return end_open(&start, open_handle(session, &open, &start, start.ticket), handle);
}

/* Divides the options between the open and the acquire. The acquire is validated here, before the
 * open is sent, so that a bad one creates no node. */
static enum pawl_status plan_lock(struct pawl_options options, struct request *open,
                                  struct request *acquire)
{
    struct pawl_options locking = {
        .flags = options.flags & ACQUIRE_FLAGS, .mode = options.mode, .limit = options.limit};
    if ((options.flags & PAWL_PUBLISH) != 0) {
        locking.contents = options.contents;
        locking.contents_size = options.contents_size;
        options.contents_size = 0;
    }
    options.mode = options.limit = 0;
    options.flags = (options.flags & ~(uint32_t)ACQUIRE_FLAGS) | PAWL_READ | PAWL_WRITE;
    /* A directory, so that holding /jobs does not stand in the way of locking /jobs/a. */
    if ((options.flags & CREATE_FLAGS) == 0) {
        options.flags |= PAWL_CREATE | PAWL_PARENTS | PAWL_DIRECTORY;
        options.lifetime = PAWL_EPHEMERAL;
    }
    enum pawl_status status = library_apply_options(open, &options);
    if (status == PAWL_OK) status = library_apply_options(acquire, &locking);
    struct refusal refusal;
    if (status != PAWL_OK || request_validate(acquire, &refusal) == PAWL_OK) return status;
    return library_fail_with(refusal.failure.status, refusal.message);
}

static enum pawl_status lock(struct public_call *start, enum pawl_status status,
                             struct pawl_session *session, const char *path,
                             struct pawl_handle **out)
{
    *out = NULL;
    struct request open = {.method = METHOD_OPEN, .path = text_of(path)};
    struct request acquire = {.method = METHOD_ACQUIRE};
    bool waits = (start->options.flags & PAWL_TRY) == 0;
    if (status == PAWL_OK) status = plan_lock(start->options, &open, &acquire);
    if (status == PAWL_OK)
        status = begin_open(start, session, waits ? TIMEOUT_NONE : TIMEOUT_SESSION);
    if (status != PAWL_OK) return public_call_refuse(start, status);
    /* The program hears only of the acquire, which fails for the same cause if the open does. */
    struct client_ticket open_ticket = {.deadline_ms = start->ticket.deadline_ms};
    struct pawl_handle *handle = open_handle(session, &open, start, open_ticket);
    client_submit(session->core, handle->core, &acquire, start->ticket, start->now_ms);
    return end_open(start, handle, out);
}

enum pawl_status pawl_lock(struct pawl_session *session, const char *path,
                           const struct pawl_options *options, struct pawl_handle **handle,
                           struct pawl_call **call)
{
    struct public_call start;
    enum pawl_status status = public_call_prepare(&start, options, call);
    return lock(&start, status, session, path, handle);
}

enum pawl_status pawl_elect(struct pawl_session *session, const char *path, const void *value,
                            size_t size, const struct pawl_options *options,
                            struct pawl_handle **handle, struct pawl_call **call)
{
    struct public_call start;
    enum pawl_status status = public_call_prepare(&start, options, call);
    start.options.flags |= PAWL_PUBLISH;
    start.options.contents = value;
    start.options.contents_size = size;
    return lock(&start, status, session, path, handle);
}

enum pawl_status pawl_close(struct pawl_handle *handle, const struct pawl_options *options,
                            struct pawl_call **call)
{
    struct public_call start;
    /* It is closed even if the options are bad, since the caller cannot tell that it was not. */
    public_call_prepare(&start, options, call);
    if (handle == NULL) return public_call_refuse(&start, PAWL_OK);
    start.lets_go = true;
    enum pawl_status status = public_call_begin(&start, &handle->object, TIMEOUT_SESSION);
    if (status != PAWL_OK) return public_call_refuse(&start, status);
    client_submit(handle->object.session->core, handle->core,
                  &(struct request){.method = METHOD_CLOSE}, start.ticket, start.now_ms);
    library_object_close(&handle->object);
    dispatcher_await(&handle->object.client->dispatcher, &handle->object);
    return public_call_end(&start);
}

void pawl_poison(struct pawl_handle *handle)
{
    if (library_enter((struct library_object *)handle) != PAWL_OK) return;
    struct pawl_client *client = handle->object.client;
    client_handle_poison(handle->core, clock_now_ms());
    client_driver_flush(&client->driver);
    library_unlock(&client->mutex);
}

enum pawl_status pawl_get_contents(struct pawl_handle *handle, const struct pawl_options *options,
                                   struct pawl_call **call)
{
    return library_ask_handle(handle, &(struct request){.method = METHOD_GET}, options, call);
}

enum pawl_status pawl_get_stat(struct pawl_handle *handle, const struct pawl_options *options,
                               struct pawl_call **call)
{
    return library_ask_handle(handle, &(struct request){.method = METHOD_STAT}, options, call);
}

enum pawl_status pawl_read_dir(struct pawl_handle *handle, const struct pawl_options *options,
                               struct pawl_call **call)
{
    return library_ask_handle(handle, &(struct request){.method = METHOD_LIST}, options, call);
}

enum pawl_status pawl_set_contents(struct pawl_handle *handle, const void *contents, size_t size,
                                   const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_SET, .contents = bytes_of(contents, size)};
    return library_ask_handle(handle, &request, options, call);
}

enum pawl_status pawl_delete(struct pawl_handle *handle, const struct pawl_options *options,
                             struct pawl_call **call)
{
    return library_ask_handle(handle, &(struct request){.method = METHOD_DELETE}, options, call);
}

enum pawl_status pawl_get_acl(struct pawl_handle *handle, const struct pawl_options *options,
                              struct pawl_call **call)
{
    return library_ask_handle(handle, &(struct request){.method = METHOD_GET_ACL}, options, call);
}

enum pawl_status pawl_set_acl(struct pawl_handle *handle, const struct pawl_acl *acl,
                              const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_SET_ACL, .set_acl.names = library_acl_names(acl)};
    return library_ask_handle(handle, &request, options, call);
}

enum pawl_status pawl_acquire(struct pawl_handle *handle, const struct pawl_options *options,
                              struct pawl_call **call)
{
    return library_ask_handle(handle, &(struct request){.method = METHOD_ACQUIRE}, options, call);
}

enum pawl_status pawl_try_acquire(struct pawl_handle *handle, const struct pawl_options *options,
                                  struct pawl_call **call)
{
    struct request request = {.method = METHOD_ACQUIRE, .flags = PAWL_TRY};
    return library_ask_handle(handle, &request, options, call);
}

enum pawl_status pawl_release(struct pawl_handle *handle, const struct pawl_options *options,
                              struct pawl_call **call)
{
    return library_ask_handle(handle, &(struct request){.method = METHOD_RELEASE}, options, call);
}

enum pawl_status library_withdraw(struct pawl_session *session, const char *sequencer,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_WITHDRAW, .sequencer = text_of(sequencer)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_leader(struct pawl_session *session, const char *path,
                             const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_LEADER, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

static enum pawl_status look_at_lock(struct pawl_handle *handle, uint64_t *token, char *copy,
                                     size_t size)
{
    enum pawl_status status = library_enter((struct library_object *)handle);
    if (status != PAWL_OK) return status;
    struct text sequencer = {0};
    status = client_handle_holding(handle->core, token, &sequencer, clock_now_ms());
    if (status != PAWL_OK) library_fail_with(status, status_description(status));
    if (copy != NULL && sequencer.size >= size)
        status = library_fail(PAWL_INVALID, "the sequencer needs %zu bytes", sequencer.size + 1);
    else if (copy != NULL && sequencer.size > 0)
        *(char *)mempcpy(copy, sequencer.data, sequencer.size) = '\0';
    library_unlock(&handle->object.client->mutex);
    return status;
}

enum pawl_status pawl_holding(struct pawl_handle *handle, uint64_t *token)
{
    if (token != NULL) *token = 0;
    return look_at_lock(handle, token, NULL, 0);
}

enum pawl_status pawl_get_sequencer(struct pawl_handle *handle, char *sequencer, size_t size)
{
    if (sequencer != NULL && size > 0) sequencer[0] = '\0';
    return look_at_lock(handle, NULL, sequencer, size);
}

enum pawl_status pawl_set_sequencer(struct pawl_handle *handle, const char *sequencer,
                                    const struct pawl_options *options, struct pawl_call **call)
{
    if (sequencer != NULL && sequencer[0] == '\0') {
        struct public_call start;
        public_call_prepare(&start, NULL, call);
        return public_call_refuse(
            &start,
            library_fail_with(PAWL_INVALID,
                              "the sequencer is empty: pass a grant's, or NULL to detach one"));
    }
    struct request request = {.method = METHOD_SET_SEQUENCER, .sequencer = text_of(sequencer)};
    return library_ask_handle(handle, &request, options, call);
}

enum pawl_status pawl_check_sequencer(struct pawl_session *session, const char *sequencer,
                                      const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_CHECK, .sequencer = text_of(sequencer)};
    return library_ask_session(session, &request, options, call);
}
