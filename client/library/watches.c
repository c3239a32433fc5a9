/* The public side of watches. */
#include "client/library/shell.h"

enum pawl_status pawl_watch_open(struct pawl_session *session, const char *path,
                                 const struct pawl_options *options, struct pawl_watch **out,
                                 struct pawl_call **call)
{
    *out = NULL;
    struct shell_call start;
    struct request request = {.method = METHOD_WATCH, .path = text_of(path)};
    enum pawl_status status = shell_prepare(&start, options, call);
    if (status == PAWL_OK) status = shell_apply_options(&request, &start.options);
    if (status == PAWL_OK)
        status = shell_begin(&start, (struct shell_object *)session, PATIENCE_SESSION);
    if (status != PAWL_OK) return shell_refuse(&start, status);

    struct pawl_watch *watch = memory_zeroed(sizeof *watch);
    shell_object_init(&watch->object, &session->object);
    shell_object_hold(&watch->object);
    watch->core = client_watch_open(session->core, &request, start.ticket, start.now_ms);
    *out = watch;
    status = shell_end(&start);
    if (!shell_keeps_object(&start, status)) {
        *out = NULL;
        pawl_watch_close(watch);
    }
    shell_object_release(&watch->object);
    return status;
}

enum pawl_status pawl_watch_next(struct pawl_watch *watch, const struct pawl_options *options,
                                 struct pawl_call **call)
{
    struct shell_call start;
    enum pawl_status status = shell_prepare(&start, options, call);
    if (status == PAWL_OK) status = shell_refuse_options(start.options, PAWL_TRY);
    if (status == PAWL_OK)
        status = shell_begin(&start, (struct shell_object *)watch, PATIENCE_WAIT);
    if (status != PAWL_OK) return shell_refuse(&start, status);
    client_watch_next(watch->core, start.options.flags == 0, start.ticket, start.now_ms);
    return shell_end(&start);
}

uint64_t pawl_watch_position(struct pawl_watch *watch)
{
    if (shell_enter((struct shell_object *)watch) != PAWL_OK) return 0;
    uint64_t revision = client_watch_position(watch->core);
    shell_unlock(watch->object.client);
    return revision;
}

void pawl_watch_poison(struct pawl_watch *watch)
{
    if (shell_enter((struct shell_object *)watch) != PAWL_OK) return;
    struct pawl_client *client = watch->object.client;
    client_watch_poison(watch->core);
    shell_flush_soon(client);
    shell_unlock(client);
}

void pawl_watch_close(struct pawl_watch *watch)
{
    if (watch == NULL || shell_enter(&watch->object) != PAWL_OK) return;
    struct pawl_client *client = watch->object.client;
    client_watch_close(watch->core);
    shell_object_close(&watch->object);
    shell_flush_soon(client);
    shell_unlock(client);
}
