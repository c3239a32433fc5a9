/* The public side of watches. */
#include "client/library/request.h"

enum pawl_status pawl_watch_open(struct pawl_session *session, const char *path,
                                 const struct pawl_options *options, struct pawl_watch **out,
                                 struct pawl_call **call)
{
    *out = NULL;
    struct public_call start;
    struct request request = {.method = METHOD_WATCH, .path = text_of(path)};
    enum pawl_status status = public_call_prepare(&start, options, call);
    if (status == PAWL_OK) status = library_apply_options(&request, &start.options);
    if (status == PAWL_OK)
        status = public_call_begin(&start, (struct library_object *)session, TIMEOUT_SESSION);
    if (status != PAWL_OK) return public_call_refuse(&start, status);

    struct pawl_watch *watch = library_object_create(sizeof *watch, &session->object);
    library_object_hold(&watch->object);
    watch->core = client_watch_open(session->core, &request, start.ticket, start.now_ms);
    *out = watch;
    status = public_call_end(&start);
    if (!public_call_keeps_object(&start, status)) {
        *out = NULL;
        pawl_watch_close(watch);
    }
    library_object_release(&watch->object);
    return status;
}

enum pawl_status pawl_watch_next(struct pawl_watch *watch, const struct pawl_options *options,
                                 struct pawl_call **call)
{
    struct public_call start;
    enum pawl_status status = public_call_prepare(&start, options, call);
    if (status == PAWL_OK) status = library_refuse_options(start.options, PAWL_TRY);
    if (status == PAWL_OK)
        status = public_call_begin(&start, (struct library_object *)watch, TIMEOUT_NONE);
    if (status != PAWL_OK) return public_call_refuse(&start, status);
    client_watch_next(watch->core, start.options.flags == 0, start.ticket, start.now_ms);
    return public_call_end(&start);
}

uint64_t pawl_watch_position(struct pawl_watch *watch)
{
    if (library_enter((struct library_object *)watch) != PAWL_OK) return 0;
    uint64_t revision = client_watch_position(watch->core);
    library_unlock(&watch->object.client->mutex);
    return revision;
}

void pawl_watch_poison(struct pawl_watch *watch)
{
    if (library_enter((struct library_object *)watch) != PAWL_OK) return;
    struct pawl_client *client = watch->object.client;
    client_watch_poison(watch->core);
    dispatcher_flush_soon(&client->dispatcher);
    library_unlock(&client->mutex);
}

void pawl_watch_close(struct pawl_watch *watch)
{
    if (watch == NULL || library_enter(&watch->object) != PAWL_OK) return;
    struct pawl_client *client = watch->object.client;
    client_watch_close(watch->core);
    library_object_close(&watch->object);
    dispatcher_flush_soon(&client->dispatcher);
    library_unlock(&client->mutex);
}
