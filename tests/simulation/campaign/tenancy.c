#include "tests/simulation/campaign/actor.h"

static struct bytes new_secret(const struct actor *actor)
{
    uint64_t halves[] = {draw(actor->world), draw(actor->world)};
    return sim_keep(actor->sim, bytes_of(halves, PAWL_SECRET_SIZE));
}

static struct session_key key_of(const struct sim_session *session)
{
    if (session->secret.size == 0 || session->model == NULL) return (struct session_key){0};
    return (struct session_key){session->model->id, session->secret,
                                session->caller.size > 0 ? session->caller.data
                                                         : session->client->principal};
}

static struct session_key *any_key(const struct actor *actor)
{
    return &actor->habits->keys[draw_below(actor->world, COUNT_OF(actor->habits->keys))];
}

static void then_share_key(struct sim_call *call)
{
    struct sim_session *session = call->session;
    if (key_of(session).id == 0) return;
    *any_key(call->context) = key_of(session);
    /* That must not free the locks that the former user still counts on. */
    if (call->request.method == METHOD_RESUME && session->core != NULL && chance(call->context, 35))
        sim_session_close(session);
}

void tenancy_open(struct actor *actor)
{
    struct world *world = actor->world;
    if (actor->session != NULL && actor->session->core != NULL) sim_session_close(actor->session);
    bool sheltered = actor->client->sheltered;
    struct session_settings settings = {.resume = actor->wanted.id, .secret = actor->wanted.secret};
    settings.lease_ms = sheltered ? 2000 : (uint32_t)DRAW_FROM(world, 1000, 1000, 1000, 1500, 2500);
    settings.grace_ms = sheltered ? 0 : (uint32_t)DRAW_FROM(world, 0, 0, 300, 2000);
    settings.renews_on_request = chance(actor, actor->habits->on_request_percent);
    if (settings.resume == 0 && !actor->only_reads &&
        chance(actor, actor->habits->secret_percent) && tries_version_2(actor))
        settings.secret = new_secret(actor);
    if (actor->caller != NULL) settings.caller = text_of(actor->caller);
    actor->caller = NULL;
    actor->session = sim_session_start(actor->client, settings);
    actor->session->opening->then = then_share_key;
    actor->session->opening->context = actor;
    actor->wanted = (struct session_key){0};
    actor->under_way = 0;
    if (settings.resume != 0 && chance(actor, 50)) ported_transact(actor);
}

/* Another client with a session that holds a lock and that the actor may resume; or NULL. */
static struct sim_client *find_rival_holder(const struct actor *actor, struct session_key *key)
{
    const struct sim *sim = actor->sim;
    for (size_t i = 0; i < sim->sessions.count; i++) {
        const struct sim_session *session = sim->sessions.items[i];
        struct sim_client *client = session->client;
        if (client == actor->client || client->sheltered || session->moved ||
            key_of(session).id == 0 || strcmp(client->principal, actor->client->principal) != 0)
            continue;
        for (size_t j = 0; j < session->handles.count; j++) {
            if (session->handles.items[j]->token == 0) continue;
            *key = key_of(session);
            return client;
        }
    }
    return NULL;
}

/* Its user may then be slow to hear that it has lost it. */
static struct session_key key_of_a_rival(const struct actor *actor)
{
    const struct sim *sim = actor->sim;
    struct session_key key = {0};
    const struct sim_client *client = find_rival_holder(actor, &key);
    if (client == NULL) client = sim->clients.items[draw_below(actor->world, sim->clients.count)];
    if (key.id == 0 && client->sessions.count > 0)
        key = key_of(client->sessions.items[draw_below(actor->world, client->sessions.count)]);
    bool stalls = key.id != 0 && client != actor->client && !client->sheltered &&
                  strcmp(key.principal, actor->client->principal) == 0 && chance(actor, 50);
    for (size_t i = 0; stalls && i < client->host.sockets.count; i++)
        socket_stall(client->host.sockets.items[i],
                     draw_scale(actor->world, 50 * MILLISECOND, 2 * SECOND));
    return key;
}

void tenancy_move(struct actor *actor)
{
    struct session_key key = chance(actor, 70)   ? key_of_a_rival(actor)
                             : chance(actor, 50) ? key_of(actor->session)
                                                 : *any_key(actor);
    if (key.id == 0 || (strcmp(key.principal, actor->client->principal) != 0 && chance(actor, 85)))
        return;
    if (chance(actor, 10)) key.secret = new_secret(actor);
    actor->wanted = key;
    if (!actor->client->sheltered && strcmp(key.principal, actor->client->principal) != 0 &&
        chance(actor, 50))
        actor->caller = key.principal;
    if (actor->session->renews_on_request && chance(actor, 50)) sim_session_renew(actor->session);
    sim_session_abandon(actor->session);
}

void tenancy_act_for_another(struct actor *actor)
{
    static const char *const gateways[] = {"bob\n", "admin\nbob\n", "ann\n", "ann\nbob\n", ""};
    static const char *const callers[] = {"ann", "ann", "bob", "admin"};
    const char *caller = callers[draw_below(actor->world, COUNT_OF(callers))];
    struct text own = text_of(actor->client->principal);
    bool is_allowed = !text_equal(own, text_of(caller)) &&
                      model_may_act(referee_model(actor->sim->referee), own, text_of(caller));
    if (chance(actor, text_equal(own, TEXT("admin")) ? 60 : 15)) {
        const char *contents = gateways[draw_below(actor->world, COUNT_OF(gateways))];
        submit(actor, NULL,
               (struct request){METHOD_SET, .path = TEXT("/pawl/acl/role.gateway"),
                                .flags = PAWL_CREATE, .contents = text_bytes(text_of(contents))});
    } else if (!actor->client->sheltered && (is_allowed || chance(actor, 20)) &&
               tries_version_2(actor)) {
        actor->caller = caller;
        sim_session_close(actor->session);
    }
}

uint64_t tenancy_renew(struct actor *actor)
{
    struct sim_session *session = actor->session;
    if (session == NULL || session->core == NULL || !session->renews_on_request) return NEVER;
    if (actor->renewal_due > actor->world->now) return actor->renewal_due;
    sim_session_renew(session);
    uint64_t lease = session->lease_ms * MILLISECOND;
    bool dozes = !actor->client->sheltered && !actor->paused && chance(actor, 3);
    actor->renewal_due =
        actor->world->now + draw_between(actor->world, lease / 16, dozes ? 2 * lease : lease / 4);
    return actor->renewal_due;
}
