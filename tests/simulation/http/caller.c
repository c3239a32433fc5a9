/* A caller that does as docs/use/http-locks.md says, at a gateway drawn anew for each try. It makes
 * a session, locks, puts and takes for some steps, and then closes it or stops renewing it. */
#include "tests/simulation/http/web.h"

#include <stdarg.h>

/* For the delay of its last renewal, a new master's wait for arrivals, and the log. */
#define EXPIRY_SLACK (3 * SECOND)

const char *const web_locks[WEB_LOCKS] = {"/locks/a", "/locks/b"};

typedef void continuation(struct web_caller *caller, unsigned status, const json_t *body);

__attribute__((format(printf, 2, 3))) static struct text spell(struct web_caller *caller,
                                                               const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return (struct text){memcpy(sim_allocate(caller->web->sim, size + 1), text, size + 1), size};
}

static uint64_t number_in(const json_t *body, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(body, key));
}

static const char *text_in(const json_t *body, const char *key)
{
    const char *text = json_string_value(json_object_get(body, key));
    return text != NULL ? text : "";
}

static void count(const struct web_caller *caller, const char *path)
{
    tally_path(caller->web->sim->tally, path, 1);
}

static struct model_session *model_of(const struct web_caller *caller)
{
    return model_session(referee_model(caller->web->sim->referee), caller->id);
}

void web_caller_check(const struct web_caller *caller)
{
    const struct web *web = caller->web;
    const struct model_session *session = caller->id != 0 ? model_of(caller) : NULL;
    if (session == NULL || web->sim->clocks_broken) return;
    uint64_t now = web->world->now;
    REQUIRE(web->world,
            !web->is_calm || caller->quiet_since == NEVER || session->state != MODEL_LIVE ||
                now < caller->quiet_since + caller->lease + EXPIRY_SLACK,
            "the session of %s outlived its renewals", caller->name);
    if (now >= caller->lease_end) return;
    REQUIRE(web->world, !session->expired, "%s trusts a lease that has expired", caller->name);
    if (caller->token == 0) return;
    const struct model_handle *handle = model_handle_at(session, text_of(caller->lock));
    REQUIRE(web->world,
            handle != NULL && handle->claim == MODEL_HOLDING && handle->token == caller->token &&
                handle->mode == caller->mode,
            "%s believes in token %" PRIu64 ", which does not stand", caller->name, caller->token);
}

/* Trying until there is a definite answer. */

static void stop_asking(struct asking *asking)
{
    if (asking->errand != NULL) web_hang_up(asking->errand);
    asking->errand = NULL;
    timer_cancel(asking->caller->web->world, &asking->timer);
}

static void on_answer(void *context, unsigned status, const json_t *body)
{
    struct asking *asking = context;
    struct web_caller *caller = asking->caller;
    struct world *world = caller->web->world;
    stop_asking(asking);
    if (status == 0 || status == 503 || status == 504) {
        timer_set(world, &asking->timer, world->now + draw_between(world, 1, 50) * MILLISECOND);
        return;
    }
    caller->web->sim->tally->operations++;
    asking->then(caller, status, body);
    web_caller_check(caller);
}

static void try_once(void *context)
{
    struct asking *asking = context;
    struct web *web = asking->caller->web;
    stop_asking(asking);
    struct errand *errand = asking->errand = sim_allocate(web->sim, sizeof *errand);
    *errand = (struct errand){&web->gateways[draw_below(web->world, WEB_GATEWAYS)], asking->request,
                              on_answer, asking, .is_sure = asking->patience == NEVER};
    TRACE(web->world, asking->caller->name, "asks %s for %s %s",
          errand->gateway->process->host.name, asking->request.method.data,
          asking->request.target.data);
    asking->sent = web->world->now;
    web_send(errand);
    if (asking->patience == NEVER) return;
    /* It grows, so that a slow cell can answer at last. */
    timer_set(web->world, &asking->timer, asking->sent + asking->patience);
    asking->patience += asking->patience / 2;
}

static struct asking *prepare(struct asking *asking, const char *method, struct text target,
                              continuation *then)
{
    struct web_caller *caller = asking->caller;
    asking->request = (struct http_request){text_of(method), target, .caller.address = TEXT("::1")};
    asking->then = then;
    asking->patience = draw_scale(caller->web->world, 20 * MILLISECOND, SECOND / 2);
    return asking;
}

static struct asking *in_session(struct web_caller *caller, const char *method, struct text target,
                                 bool has_key, continuation *then)
{
    struct asking *asking = prepare(&caller->work, method, target, then);
    asking->request.headers[HTTP_PAWL_SESSION] = caller->session;
    if (has_key)
        asking->request.headers[HTTP_IDEMPOTENCY_KEY] =
            spell(caller, "%" PRIu64, ++caller->web->serial);
    return asking;
}

/* Sessions. */

static void step(void *context);

static void after_pause(struct web_caller *caller, void (*next)(void *caller))
{
    struct world *world = caller->web->world;
    caller->pause.fire = next;
    timer_set(world, &caller->pause, world->now + draw_scale(world, MILLISECOND, SECOND / 3));
}

static void stop_renewing(struct web_caller *caller)
{
    stop_asking(&caller->renewal);
    timer_cancel(caller->web->world, &caller->renew);
}

static void forget_session(struct web_caller *caller)
{
    stop_renewing(caller);
    stop_asking(&caller->work);
    caller->id = caller->token = 0;
    after_pause(caller, step);
}

/* True if the session has ended. Any other status must be one of the two. */
static bool has_ended(struct web_caller *caller, unsigned status, unsigned one, unsigned other)
{
    REQUIRE(caller->web->world,
            status == 410 ? model_of(caller)->state != MODEL_LIVE
                          : status == one || status == other,
            "%s was wrongly answered with %u", caller->name, status);
    if (status == 410) forget_session(caller);
    return status == 410;
}

static void count_lease(struct web_caller *caller, uint64_t sent)
{
    caller->lease_end = sent + caller->lease - caller->lease / 50;
    /* Now and then it is late, so that its renewal races with the expiry. */
    struct world *world = caller->web->world;
    uint64_t late = caller->lease + draw_scale(world, MILLISECOND, 50 * MILLISECOND);
    timer_set(world, &caller->renew, sent + (draw_percent(world, 6) ? late : caller->lease / 3));
}

static void on_renewed(struct web_caller *caller, unsigned status, const json_t *body)
{
    (void)body;
    if (!has_ended(caller, status, 200, 200)) count_lease(caller, caller->renewal.sent);
}

static void renew(void *context)
{
    struct web_caller *caller = context;
    struct text target = spell(caller, "/v1/sessions/%s", caller->session.data);
    try_once(prepare(&caller->renewal, "PUT", target, on_renewed));
}

static void on_opened(struct web_caller *caller, unsigned status, const json_t *body)
{
    REQUIRE(caller->web->world, status == 200, "%s got no session: %u", caller->name, status);
    caller->session = spell(caller, "%s", text_in(body, "session"));
    caller->id = number_in(body, "id");
    caller->lease = number_in(body, "lease_ms") * MILLISECOND;
    caller->quiet_since = NEVER;
    caller->steps_left = (unsigned)draw_between(caller->web->world, 2, 20);
    count_lease(caller, caller->work.sent);
    after_pause(caller, step);
}

static void open_session(struct web_caller *caller)
{
    struct asking *asking = prepare(&caller->work, "POST", TEXT("/v1/sessions"), on_opened);
    asking->request.body = text_bytes(spell(caller, "{\"lease\": \"%" PRIu64 "ms\"}",
                                            DRAW_FROM(caller->web->world, 1000, 1500, 4000)));
    try_once(asking);
}

static void on_closed(struct web_caller *caller, unsigned status, const json_t *body)
{
    (void)body;
    if (has_ended(caller, status, 200, 200)) return;
    REQUIRE(caller->web->world, model_of(caller)->state == MODEL_GONE,
            "%s was told of its close before its locks had gone", caller->name);
    forget_session(caller);
}

static void close_session(struct web_caller *caller)
{
    stop_renewing(caller);
    struct text target = spell(caller, "/v1/sessions/%s", caller->session.data);
    try_once(prepare(&caller->work, "DELETE", target, on_closed));
}

static void linger(void *context);

static void on_lingered(struct web_caller *caller, unsigned status, const json_t *body)
{
    (void)body;
    if (has_ended(caller, status, 200, 409))
        count(caller, "http_silent_session_expired");
    else
        after_pause(caller, linger);
}

/* It does all but renew, until its session has gone. */
static void linger(void *context)
{
    struct web_caller *caller = context;
    stop_renewing(caller);
    caller->quiet_since = MIN(caller->quiet_since, caller->web->world->now);
    struct text target = spell(caller, "/v1/locks/locks/c?wait=200ms&lock_delay=0");
    try_once(in_session(caller, "POST", target, false, on_lingered));
}

/* Locks. */

static void on_released(struct web_caller *caller, unsigned status, const json_t *body)
{
    (void)body;
    bool has_key = caller->work.request.headers[HTTP_IDEMPOTENCY_KEY].data != NULL;
    if (!has_ended(caller, status, 200, has_key ? 200 : 409)) after_pause(caller, step);
}

static void release(void *context)
{
    struct web_caller *caller = context;
    struct text target = spell(caller, "/v1/locks%s?token=%" PRIu64, caller->lock, caller->token);
    caller->token = 0;
    try_once(
        in_session(caller, "DELETE", target, draw_percent(caller->web->world, 30), on_released));
}

static void on_acquired(struct web_caller *caller, unsigned status, const json_t *body)
{
    if (has_ended(caller, status, 200, caller->is_patient ? 200 : 409)) return;
    count(caller, status == 200 ? "http_lock_granted" : "http_lock_refused");
    caller->token = number_in(body, "token");
    after_pause(caller, status != 200                         ? step
                        : draw_percent(caller->web->world, 4) ? linger
                                                              : release);
}

/* A patient caller always has a key. A late copy could otherwise take a lock that it knows nothing
 * of, for which another would wait for ever. */
static void acquire(struct web_caller *caller)
{
    static const char *const terms[] = {"", "&as=me", "&limit=2"};
    struct world *world = caller->web->world;
    size_t chosen = DRAW_FROM(world, 0, 0, 0, 1, 2);
    caller->lock = web_locks[draw_below(world, WEB_LOCKS)];
    caller->mode = chosen == 2 ? PAWL_SHARED : PAWL_EXCLUSIVE;
    uint64_t wait_ms = caller->is_patient ? 3600000 : DRAW_FROM(world, 0, 30, 300, 1500);
    struct text target = spell(caller, "/v1/locks%s?wait=%" PRIu64 "ms&lock_delay=%" PRIu64 "ms%s",
                               caller->lock, wait_ms, DRAW_FROM(world, 0, 200), terms[chosen]);
    struct asking *asking = in_session(caller, "POST", target,
                                       caller->is_patient || draw_percent(world, 25), on_acquired);
    if (caller->is_patient) asking->patience = NEVER;
    try_once(asking);
}

/* A queue. */

static void on_put(struct web_caller *caller, unsigned status, const json_t *body)
{
    (void)body;
    if (has_ended(caller, status, 200, 200)) return;
    const struct model *model = referee_model(caller->web->sim->referee);
    size_t copies = 0;
    for (size_t i = 0; i < model->changes.count; i++) {
        const struct model_change *change = &model->changes.items[i];
        copies += change->entry.type == PAWL_CREATED &&
                  bytes_equal(change->path->versions.items[change->version].contents,
                              text_bytes(caller->item));
    }
    REQUIRE(caller->web->world, copies == 1, "%s was put %zu times", caller->item.data, copies);
    after_pause(caller, step);
}

static void put(struct web_caller *caller)
{
    struct asking *asking = in_session(caller, "POST", TEXT("/v1/queues/q"), true, on_put);
    caller->item = spell(caller, "item %" PRIu64, caller->web->serial);
    asking->request.body = text_bytes(caller->item);
    try_once(asking);
}

static void check_no_claim(struct web_caller *caller)
{
    const struct model_session *session = model_of(caller);
    for (size_t i = 0; i < session->nodes.count; i++) {
        const struct model_path *path = session->nodes.items[i];
        const struct model_version *now = &path->versions.items[path->versions.count - 1];
        REQUIRE(caller->web->world, !now->exists || now->stat.owner != session->id,
                "%s has the claim %.*s, and does not know", caller->name,
                TEXT_ARGUMENTS(path->text));
    }
}

static void on_settled(struct web_caller *caller, unsigned status, const json_t *body)
{
    (void)body;
    if (has_ended(caller, status, 200, 200)) return;
    check_no_claim(caller);
    after_pause(caller, step);
}

static void on_taken(struct web_caller *caller, unsigned status, const json_t *body)
{
    if (has_ended(caller, status, 200, 404)) return;
    if (status == 404) {
        on_settled(caller, 200, body);
        return;
    }
    count(caller, "http_item_taken");
    struct text target =
        spell(caller, "/v1/claims%s?token=%" PRIu64 "%s", text_in(body, "path"),
              number_in(body, "token"), draw_percent(caller->web->world, 20) ? "&release" : "");
    try_once(in_session(caller, "DELETE", target, true, on_settled));
}

static void take(struct web_caller *caller)
{
    struct text target =
        spell(caller, "/v1/claims/q?wait=%" PRIu64 "ms", DRAW_FROM(caller->web->world, 0, 50, 500));
    try_once(in_session(caller, "POST", target, true, on_taken));
}

static void step(void *context)
{
    static void (*const actions[])(struct web_caller *) = {acquire, acquire, acquire, put, take};
    struct web_caller *caller = context;
    struct web *web = caller->web;
    if (caller->id == 0 && web->is_leaving)
        caller->has_left = true;
    else if (caller->id == 0)
        open_session(caller);
    else if (web->is_leaving || caller->steps_left-- == 0)
        close_session(caller);
    else
        actions[draw_below(web->world, COUNT_OF(actions))](caller);
}

void web_caller_start(struct web_caller *caller)
{
    caller->work = (struct asking){caller, .timer = {try_once, &caller->work}};
    caller->renewal = (struct asking){caller, .timer = {try_once, &caller->renewal}};
    caller->pause.context = caller;
    caller->renew = (struct timer){renew, caller};
    after_pause(caller, step);
}
