#include "gateways/zookeeper/import/target.h"

#include "client/loop/loop.h"
#include "common/api/methods.h"
#include "common/base/clock.h"
#include "common/command/progress.h"
#include "common/command/report.h"
#include "common/net/certificates.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>

enum {
    MAX_CALLS = 512,
    MAX_BYTES = 2 * 1024 * 1024,
    CLOSE_WAIT_MS = 1000
};

struct target {
    struct client_driver driver;
    struct client_config config;
    struct client_loop *loop;
    struct client_session *session;
    struct identity identity;
    struct ev_loop *events;
    const char *root;
    ev_timer patience; /* It starts again at each answer. */
    uint64_t timeout_ms;
    size_t calls, bytes; /* In flight. */
    bool is_closing;
    int status;
};

struct target_call {
    target_callback *on_done;
    void *subject;
    size_t size_bytes;
};

static void fail(struct target *target, int status, struct text message)
{
    if (target->status != EXIT_DONE) return;
    progress_clear();
    if (!target->is_closing) report_note("%.*s", TEXT_ARGUMENTS(message));
    target->status = status;
}

static void on_complete(void *driver, void *context, const struct client_outcome *outcome)
{
    struct target *target = CONTAINER_OF(driver, struct target, driver);
    struct target_call *call = context;
    target->calls--;
    target->bytes -= call->size_bytes;
    if (ev_is_active(&target->patience)) ev_timer_again(target->events, &target->patience);
    enum pawl_status status = outcome->failure.status;
    if (target->status == EXIT_DONE &&
        !(call->on_done != NULL ? call->on_done(call->subject, outcome) : status == PAWL_OK))
        fail(target, status == PAWL_OK ? EXIT_NO : exit_status_of(status),
             status == PAWL_OK ? TEXT("the master's answer is malformed")
                               : outcome->failure.message);
    free(call);
}

static void on_patience(struct ev_loop *events, ev_timer *timer, int received)
{
    (void)events;
    (void)received;
    fail(CONTAINER_OF(timer, struct target, patience), EXIT_UNREACHABLE,
         TEXT("the cell did not answer within --timeout: see pawl status"));
}

/* The patience ends an overdue call's wait, and the calls say what became of the session. */
static void ignore_subject(void *context, void *subject)
{
    (void)context;
    (void)subject;
}

static void ignore_event(void *context, const struct client_event *event)
{
    (void)context;
    (void)event;
}

static struct client_ticket new_ticket(struct target *target, struct target_call call)
{
    target->calls++;
    target->bytes += call.size_bytes;
    return (struct client_ticket){memcpy(memory_allocate(sizeof call), &call, sizeof call)};
}

static void await(struct target *target, size_t calls, size_t bytes, uint64_t patience_ms)
{
    client_driver_flush_after_turn(&target->driver);
    if (target->calls <= calls && target->bytes <= bytes) return;
    ev_now_update(target->events);
    target->patience.repeat = (double)patience_ms / 1000;
    ev_timer_again(target->events, &target->patience);
    while (target->status == EXIT_DONE && (target->calls > calls || target->bytes > bytes))
        ev_run(target->events, EVRUN_ONCE);
    ev_timer_stop(target->events, &target->patience);
}

struct target *target_create(struct ev_loop *events, const char *root, uint64_t timeout_ms)
{
    struct target *target = memory_zeroed(sizeof *target);
    target->events = events;
    target->root = root;
    target->timeout_ms = timeout_ms;
    ev_init(&target->patience, on_patience);
    return target;
}

static int start_client(struct target *target, const char *config)
{
    static const struct client_effects effects = {.complete = on_complete,
                                                  .overdue = ignore_subject,
                                                  .event = ignore_event,
                                                  .events_ready = ignore_subject};
    char *problem = client_config_read(config, &target->config);
    if (problem != NULL) return report_problem(EXIT_USAGE, problem);
    target->loop =
        client_loop_open(target->events, &target->config, &(struct client_loop_hooks){0}, &problem);
    int error = target->loop == NULL ? errno : 0;
    if (problem == NULL && error == 0)
        problem =
            certificate_read_client(target->config.certificate,
                                    client_config_tls(&target->config).naming, &target->identity);
    if (problem != NULL) return report_problem(EXIT_USAGE, problem);
    if (error == 0)
        error = client_driver_start(&target->driver, target->loop, &target->config, effects);
    return error == 0 ? EXIT_DONE : report(EXIT_NO, "cannot start a client: %s", strerror(error));
}

int target_connect(struct target *target, const char *config)
{
    target->status = start_client(target, config);
    if (target->status != EXIT_DONE) return target->status;
    /* The lease has to outlast a name's look-up, which does not run the loop. */
    struct session_settings settings = {.lease_ms = PAWL_MAX_LEASE_MS,
                                        .label = TEXT("import-zookeeper")};
    struct client_ticket ticket = new_ticket(target, (struct target_call){0});
    ticket.deadline_ms = clock_now_ms() + target->timeout_ms;
    target->session = client_session_open(target->driver.core, &settings, ticket, clock_now_ms());
    /* The deadline comes first, because its message says what was tried. */
    await(target, 0, 0, target->timeout_ms + CLOSE_WAIT_MS);
    return target->status;
}

void target_close(struct target *target)
{
    if (target == NULL) return;
    target->is_closing = true;
    if (target->session != NULL) {
        client_session_close(target->session, new_ticket(target, (struct target_call){0}),
                             clock_now_ms());
        client_driver_flush(&target->driver);
        await(target, 0, 0, CLOSE_WAIT_MS);
    }
    if (target->driver.core != NULL) client_driver_stop(&target->driver);
    if (target->loop != NULL) client_loop_close(target->loop);
    client_config_release(&target->config);
    free(target);
}

struct text target_principal(const struct target *target)
{
    return text_of(target->identity.name);
}

struct text target_path(const struct target *target, const char *path)
{
    return text_of(memory_format("%s%s", target->root, path[1] != '\0' ? path : ""));
}

void target_submit(struct target *target, const struct request *request, size_t size_bytes,
                   target_callback *on_done, void *subject)
{
    await(target, MAX_CALLS - 1, MAX_BYTES, target->timeout_ms);
    if (target->status != EXIT_DONE) return;
    struct client_ticket ticket =
        new_ticket(target, (struct target_call){on_done, subject, size_bytes});
    if (methods[request->method].class == CLASS_CALL)
        client_operate(target->driver.core, request, ticket, clock_now_ms());
    else
        client_submit(target->session, NULL, request, ticket, clock_now_ms());
}

bool target_has_failed(const struct target *target)
{
    return target->status != EXIT_DONE;
}

int target_finish(struct target *target)
{
    await(target, 0, 0, target->timeout_ms);
    return target->status;
}
