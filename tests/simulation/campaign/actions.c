#include "tests/simulation/campaign/actor.h"

#define MAX_HANDLES 6
#define MAX_WATCHES 3
#define ACCOUNTS 3
#define OPENING_BALANCE 50
#define LOCK_EVENTS (PAWL_EVENT_QUEUED | PAWL_EVENT_ACQUIRED | PAWL_EVENT_CONFLICT)
#define CHANGE_EVENTS                                                                              \
    (PAWL_EVENT_CONTENTS_CHANGED | PAWL_EVENT_CHILD_ADDED | PAWL_EVENT_CHILD_REMOVED |             \
     PAWL_EVENT_CHILD_CHANGED)

static const char *const lock_paths[] = {"/l/0", "/d/a", "/l/1", "/l/0/in", "/v/a"};
static const char *const accounts[ACCOUNTS] = {"/bank/0", "/bank/1", "/bank/2"};

static struct text any_lock(const struct actor *actor)
{
    return text_of(lock_paths[draw_below(actor->world, actor->habits->locks)]);
}

static struct text any_sequencer(const struct actor *actor, unsigned percent)
{
    if (!chance(actor, percent)) return (struct text){0};
    return actor->habits->sequencers[draw_below(actor->world, COUNT_OF(actor->habits->sequencers))];
}

static struct sim_handle *any_handle(const struct actor *actor)
{
    const struct sim_session *session = actor->session;
    if (session->handles.count == 0) return NULL;
    return session->handles.items[draw_below(actor->world, session->handles.count)];
}

/* ---- Files ---- */

static void set(struct actor *actor)
{
    struct request request = {METHOD_SET, .path = any_path(actor)};
    request.flags = perhaps(actor, 70, PAWL_CREATE | PAWL_PARENTS);
    request.contents = new_contents(actor);
    request.sequencer = any_sequencer(actor, 15);
    submit(actor, NULL, request);
}

static void create(struct actor *actor)
{
    struct request request = {METHOD_CREATE, .path = any_path(actor)};
    request.flags = perhaps(actor, 70, PAWL_PARENTS);
    request.flags |= perhaps(actor, 50, PAWL_DIRECTORY);
    if ((request.flags & PAWL_DIRECTORY) == 0 && chance(actor, 50))
        request.lifetime = PAWL_WITH_SESSION;
    request.contents = new_contents(actor);
    submit(actor, NULL, request);
}

static void create_in_sequence(struct actor *actor)
{
    struct request request = {METHOD_CREATE, .path = TEXT("/q/n"),
                              .flags = PAWL_SEQUENTIAL | PAWL_PARENTS};
    if (chance(actor, 60)) request.lifetime = PAWL_WITH_SESSION;
    for (uint64_t left = draw_scale(actor->world, 1, actor->window); left > 0; left--) {
        request.contents = new_contents(actor);
        submit(actor, NULL, request);
    }
}

static void delete_any(struct actor *actor)
{
    submit(actor, NULL, (struct request){METHOD_DELETE, .path = any_path(actor)});
}

static void get(struct actor *actor)
{
    struct request request = {DRAW_FROM(actor->world, METHOD_GET, METHOD_GET, METHOD_STAT)};
    request.path = any_path(actor);
    submit(actor, NULL, request);
}

static void then_swap(struct sim_call *call)
{
    if (!note_end(call)) return;
    struct request request = {chance(call->context, 80) ? METHOD_SET : METHOD_DELETE,
                              .path = call->request.path,
                              .if_revision = call->result.stat.revision};
    if (request.method == METHOD_SET) request.contents = new_contents(call->context);
    submit(call->context, NULL, request);
}

static void compare_and_set(struct actor *actor)
{
    submit(actor, NULL, (struct request){METHOD_GET, .path = any_path(actor)})->then = then_swap;
}

static void then_turn_page(struct sim_call *call)
{
    if (!note_end(call) || !call->result.more || chance(call->context, 30)) return;
    struct request request = call->request;
    request.after = call->result.next;
    request.at_revision = call->result.revision;
    submit(call->context, NULL, request)->then = then_turn_page;
}

static void list(struct actor *actor)
{
    struct request request = {METHOD_LIST, .path = any_directory(actor)};
    request.flags = perhaps(actor, 40, PAWL_RECURSIVE);
    /* The model ends a page only by its count. */
    if (!actor->habits->bulky) request.flags |= perhaps(actor, 50, PAWL_WITH_CONTENTS);
    request.page_limit = (uint32_t)draw_scale(actor->world, 1, 16);
    if (chance(actor, 30)) request.at_revision = any_past_revision(actor);
    if (chance(actor, 25)) request.path = any_path(actor);
    if (tries_version_2(actor)) request.flags |= perhaps(actor, 25, PAWL_WITH_STAT);
    submit(actor, NULL, request)->then = then_turn_page;
}

static void then_take_items(struct sim_call *call)
{
    if (!note_end(call)) return;
    for (size_t i = 0; i < call->result.nodes.count; i++)
        submit(call->context, NULL,
               (struct request){METHOD_DELETE, .path = call->result.nodes.items[i].path});
}

static void take_items(struct actor *actor)
{
    submit(actor, NULL, (struct request){METHOD_LIST, .path = TEXT("/q"), .page_limit = 4})->then =
        then_take_items;
}

static void get_past(struct actor *actor)
{
    struct request request = {METHOD_GET, .path = any_path(actor)};
    request.at_revision = any_past_revision(actor);
    submit(actor, NULL, request);
}

/* ---- Transactions ---- */

static void transact(struct actor *actor)
{
    struct condition condition = {DRAW_FROM(actor->world, PAWL_IF_EXISTS, PAWL_IF_ABSENT)};
    condition.sequencer = any_sequencer(actor, 30);
    if (condition.sequencer.size > 0) condition.type = PAWL_IF_SEQUENCER;
    if (condition.sequencer.size == 0) condition.path = any_path(actor);
    struct operation operations[6] = {0};
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        struct operation *operation = &operations[i];
        operation->type = DRAW_FROM(actor->world, PAWL_DO_CREATE, PAWL_DO_SET, PAWL_DO_SET,
                                    PAWL_DO_DELETE, PAWL_DO_GET);
        operation->path = any_path(actor);
        if (operation->type > PAWL_DO_SET) continue;
        operation->flags = PAWL_CREATE | PAWL_PARENTS;
        operation->contents = new_contents(actor);
        if (i > 0 && operations[i - 1].type == PAWL_DO_DELETE)
            operation->path = operations[i - 1].path;
        if (operation->type == PAWL_DO_SET) continue;
        operation->flags |= (uint32_t)DRAW_FROM(actor->world, 0, PAWL_DIRECTORY, PAWL_SEQUENTIAL);
        if ((operation->flags & PAWL_DIRECTORY) == 0 && chance(actor, 60))
            operation->lifetime = PAWL_WITH_SESSION;
    }
    if (tries_version_2(actor) && chance(actor, 15))
        operations[0] = (struct operation){PAWL_DO_RESTRICT, TEXT("/v/a")};
    size_t count = draw_between(actor->world, 1, 4);
    submit(actor, NULL,
           (struct request){METHOD_TRANSACT, .transact.conditions = {&condition, 1},
                            .transact.then = {operations, count},
                            .transact.otherwise = {operations + 4, 2}});
}

static void then_transfer(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call) &&
        (call->status != PAWL_NOT_FOUND || actor->paused || call->session->core == NULL))
        return;
    uint8_t balances[ACCOUNTS];
    struct condition conditions[ACCOUNTS];
    struct operation operations[ACCOUNTS];
    const struct node_entry *nodes = call->result.nodes.items;
    bool open = call->result.nodes.count == ACCOUNTS;
    unsigned total = 0;
    for (size_t i = 0; i < ACCOUNTS; i++) {
        balances[i] = open ? nodes[i].contents.data[0] : OPENING_BALANCE;
        total += balances[i];
        conditions[i] = (struct condition){open ? PAWL_IF_REVISION : PAWL_IF_ABSENT,
                                           text_of(accounts[i]), open ? nodes[i].stat.revision : 0};
        operations[i] =
            (struct operation){PAWL_DO_SET, text_of(accounts[i]), PAWL_CREATE | PAWL_PARENTS, 0,
                               bytes_of(&balances[i], 1)};
    }
    REQUIRE(actor->world, total == ACCOUNTS * OPENING_BALANCE,
            "the accounts add up to %u at revision %" PRIu64, total, call->result.revision);
    size_t from = draw_below(actor->world, ACCOUNTS);
    uint8_t amount = (uint8_t)draw_between(actor->world, 0, balances[from]);
    balances[from] -= amount;
    balances[(from + 1) % ACCOUNTS] += amount;
    submit(actor, NULL,
           (struct request){METHOD_TRANSACT, .transact.conditions = {conditions, ACCOUNTS},
                            .transact.then = {operations, ACCOUNTS}});
}

static void transfer(struct actor *actor)
{
    struct request request = {METHOD_LIST, .path = TEXT("/bank"), .flags = PAWL_WITH_CONTENTS};
    if (chance(actor, 20)) request.at_revision = any_past_revision(actor);
    submit(actor, NULL, request)->then = then_transfer;
}

/* ---- Handles and locks ---- */

static void close_handle(struct actor *actor)
{
    struct sim_handle *handle = any_handle(actor);
    if (handle == NULL) return;
    if (chance(actor, 10)) sim_handle_poison(handle);
    submit(actor, handle, (struct request){METHOD_CLOSE});
}

struct sim_handle *actions_open(struct actor *actor, struct text path, uint32_t flags)
{
    if (actor->session->handles.count >= MAX_HANDLES) close_handle(actor);
    struct request request = {.path = path, .flags = flags};
    if (actor->session->secret.size == 0 || chance(actor, 5))
        request.flags |= perhaps(actor, actor->habits->cache_percent, PAWL_CACHE | PAWL_READ);
    if ((flags & PAWL_CREATE) != 0) {
        request.lifetime = DRAW_FROM(actor->world, PAWL_PERMANENT, PAWL_EPHEMERAL, PAWL_EPHEMERAL,
                                     PAWL_EPHEMERAL, PAWL_WITH_SESSION);
        if (request.lifetime != PAWL_WITH_SESSION)
            request.flags |= perhaps(actor, 70, PAWL_DIRECTORY);
    }
    request.open.lock_delay_ms = (uint32_t)DRAW_FROM(actor->world, 0, 0, 200, 1000);
    uint64_t events = PAWL_EVENT_INVALID | perhaps(actor, 50, LOCK_EVENTS);
    if ((request.flags & PAWL_READ) != 0 && chance(actor, 15)) events |= CHANGE_EVENTS;
    struct sim_handle *handle = sim_handle_open(actor->session, request, events);
    track(actor, handle->opening);
    return handle;
}

static void open_any(struct actor *actor)
{
    uint32_t flags = (uint32_t)DRAW_FROM(actor->world, PAWL_READ, PAWL_WRITE,
                                         PAWL_READ | PAWL_WRITE, PAWL_READ | PAWL_WRITE);
    flags |= perhaps(actor, 60, PAWL_CREATE | PAWL_PARENTS);
    if (chance(actor, 10))
        actions_open(actor, TEXT("/q/e"), flags | PAWL_CREATE | PAWL_PARENTS | PAWL_SEQUENTIAL);
    else
        actions_open(actor, any_path(actor), flags | perhaps(actor, 5, PAWL_MUST_CREATE));
}

static void then_share_sequencer(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call)) return;
    struct habits *habits = actor->habits;
    habits->sequencers[draw_below(actor->world, COUNT_OF(habits->sequencers))] =
        call->result.sequencer;
    /* Most holders are brief, or the queues would only grow. */
    if (call->handle->core != NULL && call->handle->token != 0 && chance(actor, 35))
        submit(actor, call->handle,
               (struct request){chance(actor, 50) ? METHOD_RELEASE : METHOD_CLOSE});
}

static void acquire(struct actor *actor, struct sim_handle *handle)
{
    struct request request = {METHOD_ACQUIRE, .flags = perhaps(actor, 20, PAWL_TRY)};
    if (chance(actor, 35)) {
        request.acquire.mode = PAWL_SHARED;
        request.acquire.limit = (uint32_t)DRAW_FROM(actor->world, 0, 0, 2, 2, 2, 1);
    } else if (chance(actor, 40)) {
        request.flags |= PAWL_PUBLISH;
        request.contents = new_contents(actor);
    }
    submit(actor, handle, request)->then = then_share_sequencer;
}

static void lock(struct actor *actor)
{
    acquire(actor, actions_open(actor, any_lock(actor),
                                PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS));
}

static void turn_lock(struct actor *actor)
{
    struct sim_handle *handle = any_handle(actor);
    if (handle == NULL) return;
    struct sim_call *last = handle->acquiring;
    if (last != NULL && !last->done) {
        if (chance(actor, 20)) sim_cancel(last);
    } else if (last != NULL && last->status == PAWL_OK && handle->released < last->serial) {
        submit(actor, handle, (struct request){METHOD_RELEASE});
    } else {
        acquire(actor, handle);
    }
}

static void withdraw(struct actor *actor)
{
    struct text sequencer = any_sequencer(actor, 100);
    if (sequencer.size > 0)
        submit(actor, NULL, (struct request){METHOD_WITHDRAW, .sequencer = sequencer});
}

static void write_through(struct actor *actor)
{
    struct sim_handle *handle = any_handle(actor);
    if (handle == NULL) return;
    struct request request = {METHOD_SET};
    request.flags = (uint32_t)DRAW_FROM(actor->world, 0, 0, PAWL_IF_HOLDING, PAWL_PUBLISH);
    request.contents = new_contents(actor);
    if (tries_version_2(actor)) request.flags |= perhaps(actor, 20, PAWL_WITH_STAT);
    if (chance(actor, 10)) request = (struct request){METHOD_DELETE};
    submit(actor, handle, request);
}

static void read_with(struct actor *actor, struct sim_handle *handle, enum method method)
{
    struct request request = {method};
    if ((handle->opening->request.flags & PAWL_CACHE) != 0) {
        if (request.method == METHOD_LIST) request.flags = PAWL_CACHE;
        if (request.method != METHOD_LIST && handle->opening->done && chance(actor, 25))
            request.path = chance(actor, 50) ? TEXT("a") : TEXT("0");
    } else if (request.method == METHOD_LIST) {
        request.page_limit = 16;
    }
    struct sim_call *call = submit(actor, handle, request);
    bool hit = call->done && call->status == PAWL_OK;
    tally_path(actor->sim->tally, "cache_hit", hit);
    /* Hits are so many and so cheap that counting them as operations would flatter a seed. */
    actor->sim->tally->operations -= hit;
}

static void read_through(struct actor *actor)
{
    struct sim_handle *handle = any_handle(actor);
    if (handle != NULL)
        read_with(actor, handle,
                  DRAW_FROM(actor->world, METHOD_GET, METHOD_GET, METHOD_STAT, METHOD_LIST));
}

static void fence(struct actor *actor)
{
    struct sim_handle *handle = any_handle(actor);
    if (handle != NULL)
        submit(actor, handle,
               (struct request){METHOD_SET_SEQUENCER, .sequencer = any_sequencer(actor, 70)});
}

static void ask_about_lock(struct actor *actor)
{
    struct request request = {METHOD_CHECK, .sequencer = any_sequencer(actor, 60)};
    if (request.sequencer.size == 0) {
        request.method = chance(actor, 50) ? METHOD_LEADER : METHOD_LOCKS;
        request.path = any_lock(actor);
    }
    submit(actor, NULL, request);
}

/* ---- Watches ---- */

static void then_watch_on(struct sim_call *call)
{
    struct actor *actor = call->context;
    struct sim_watch *watch = call->watch;
    bool following = note_end(call);
    if (watch->core == NULL) return;
    if (call->status != PAWL_OK) {
        sim_watch_close(watch);
        return;
    }
    if (watch->in_order) return;
    /* The watcher's copy and this read are both held against the model, and so agree. */
    if (following && call->changes.count > 0 && chance(actor, 15))
        submit(actor, NULL,
               (struct request){METHOD_GET, .path = call->changes.items[0].path,
                                .at_revision = call->changes.items[0].revision});
    if (following && watch->lazy && chance(actor, 30)) return;
    if (watch->reading != NULL && !watch->reading->done) return;
    track(actor, sim_watch_next(watch))->then = then_watch_on;
}

static void watch(struct actor *actor)
{
    struct sim_session *session = actor->session;
    for (size_t i = 0; i < session->watches.count; i++) {
        struct sim_watch *idle = session->watches.items[i];
        if (idle->in_order || !idle->opening->done ||
            (idle->reading != NULL && !idle->reading->done))
            continue;
        track(actor, sim_watch_next(idle))->then = then_watch_on;
        return;
    }
    if (session->watches.count >= MAX_WATCHES ||
        (session->watches.count > 0 && chance(actor, 50))) {
        sim_watch_close(session->watches.items[draw_below(actor->world, session->watches.count)]);
        return;
    }
    struct request request = {.path = chance(actor, 50) ? any_directory(actor) : any_path(actor)};
    request.flags = (uint32_t)DRAW_FROM(actor->world, 0, PAWL_CHILDREN, PAWL_RECURSIVE);
    request.flags |= perhaps(actor, 60, PAWL_WITH_CONTENTS);
    request.flags |= perhaps(actor, 20, PAWL_LEADERS);
    if (chance(actor, 30)) request.watch.from_revision = any_past_revision(actor);
    if (chance(actor, actor->habits->in_order_percent) && tries_version_2(actor))
        request.flags = (request.flags & ~(uint32_t)PAWL_LEADERS) | PAWL_IN_ORDER;
    if ((request.flags & ~(uint32_t)PAWL_WITH_CONTENTS) == PAWL_RECURSIVE && chance(actor, 30) &&
        tries_version_2(actor))
        request.flags |= PAWL_CACHE;
    struct sim_watch *opened = sim_watch_open(session, request);
    opened->lazy = actor->habits->bulky || chance(actor, 20);
    track(actor, opened->opening)->then = then_watch_on;
}

/* ---- Administration, which only some may do ---- */

static struct text any_acl(const struct actor *actor)
{
    static const char *const names[] = {"", "everyone", "everyone", "team", "admin"};
    return text_of(names[draw_below(actor->world, COUNT_OF(names))]);
}

/* Sets the same names over a whole subtree, or grants or revokes there instead. */
static struct request edit_of_subtree(struct actor *actor, struct request request)
{
    struct acl_names names = request.set_acl.names;
    request.method = METHOD_EDIT_ACLS;
    request.edit_acls.names = names;
    request.edit_acls.edit = DRAW_FROM(actor->world, ACL_EDIT_SET, ACL_EDIT_GRANT, ACL_EDIT_REVOKE);
    if (request.edit_acls.edit == ACL_EDIT_SET) return request;
    request.edit_acls.names.read = chance(actor, 50) ? TEXT("ann") : TEXT("bob");
    request.edit_acls.names.write = chance(actor, 70) ? request.edit_acls.names.read : TEXT("");
    return request;
}

static void restrict_access(struct actor *actor)
{
    static const char *const teams[] = {"ann\n", "bob\n", "ann\nbob\n", ""};
    struct request request = {METHOD_SET_ACL, .path = text_of(chance(actor, 50) ? "/v" : "/v/a")};
    request.set_acl.names.read = any_acl(actor);
    request.set_acl.names.write = any_acl(actor);
    if (tries_version_2(actor) && chance(actor, 50)) request = edit_of_subtree(actor, request);
    if (chance(actor, 15)) request = (struct request){METHOD_GET_ACL, .path = request.path};
    if (chance(actor, 30))
        request = (struct request){
            METHOD_SET, .path = TEXT("/pawl/acl/team"), .flags = PAWL_CREATE,
            .contents = text_bytes(text_of(teams[draw_below(actor->world, COUNT_OF(teams))]))};
    submit(actor, NULL, request);
    /* Something that watchers from above may now be kept from seeing. */
    if (chance(actor, 50))
        submit(actor, NULL,
               (struct request){METHOD_SET, .path = TEXT("/v/a"),
                                .flags = PAWL_CREATE | PAWL_PARENTS,
                                .contents = new_contents(actor)});
}

static void set_quota(struct actor *actor)
{
    struct request request = {METHOD_SET_QUOTA, .principal = TEXT("bob")};
    request.set_quota.quota.nodes = DRAW_FROM(actor->world, 0, 2, 6, 1000);
    request.set_quota.quota.handles = DRAW_FROM(actor->world, 0, 2, 6, 1000);
    if (tries_version_2(actor) && chance(actor, 25)) request.flags = PAWL_RESET;
    if (tries_version_2(actor) && chance(actor, 40))
        request.principal = TEXT(PAWL_DEFAULT_QUOTA);
    else
        request.set_quota.quota.sessions = DRAW_FROM(actor->world, 0, 1, 3, 1000);
    submit(actor, NULL, request);
}

static void set_role(struct actor *actor)
{
    struct text path =
        chance(actor, 50) ? TEXT("/pawl/acl/role.audit") : TEXT("/pawl/acl/role.monitor");
    struct text members = chance(actor, 50) ? TEXT("ann\n") : TEXT("");
    submit(actor, NULL,
           (struct request){METHOD_SET, .path = path, .flags = PAWL_CREATE,
                            .contents = text_bytes(members)});
}

static void then_audit_on(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call)) return;
    tally_path(actor->sim->tally, "events_audited", call->result.events.count);
    if (chance(actor, call->result.more ? 20 : 70)) return;
    struct request request = call->request;
    request.after = call->result.next;
    /* The cursor overrides this, which tells the referee what may have gone. */
    request.audit.from_revision = call->result.position;
    submit(actor, NULL, request)->then = then_audit_on;
}

static void audit(struct actor *actor)
{
    struct request request = {METHOD_AUDIT, .path = any_directory(actor)};
    if (chance(actor, 50)) request.path = chance(actor, 70) ? TEXT("/") : any_path(actor);
    uint64_t revision = any_past_revision(actor);
    request.audit.from_revision = MAX(revision, 1);
    request.page_limit = (uint32_t)draw_scale(actor->world, 1, 64);
    submit(actor, NULL, request)->then = then_audit_on;
}

static void evict(struct actor *actor)
{
    const struct sim *sim = actor->sim;
    const struct sim_session *target =
        sim->sessions.items[draw_below(actor->world, sim->sessions.count)];
    if (target->model != NULL)
        submit(actor, NULL, (struct request){METHOD_EVICT, .evict.session = target->model->id});
}

static void close_session(struct actor *actor)
{
    struct sim_session *session = actor->session;
    if (chance(actor, 30)) sim_cancel(session->opening);
    if (chance(actor, 30)) sim_session_poison(session);
    struct sim_call *closing = sim_session_close(session);
    if (chance(actor, 20)) sim_cancel(closing);
}

static const struct {
    void (*take)(struct actor *actor);
    unsigned weight;
    unsigned percent_of_seeds;
    bool is_new; /* It needs cell version 2. */
} actions[] = {
    {set, 40, 100},
    {get, 40, 100},
    {create, 15, 80},
    {delete_any, 15, 80},
    {compare_and_set, 20, 70},
    {create_in_sequence, 10, 60},
    {take_items, 5, 70},
    {list, 15, 70},
    {get_past, 10, 50},
    {transact, 20, 60},
    {transfer, 15, 50},
    {open_any, 15, 80},
    {close_handle, 10, 90},
    {lock, 25, 90},
    {turn_lock, 40, 90},
    {write_through, 20, 80},
    {read_through, 30, 80},
    {fence, 3, 40},
    {ask_about_lock, 20, 70},
    {watch, 4, 60},
    {restrict_access, 10, 30},
    {set_quota, 3, 20},
    {evict, 2, 25},
    {close_session, 1, 60},
    {withdraw, 8, 40, true},
    {audit, 10, 60, true},
    {set_role, 2, 25},
    {ported_create, 20, 60, true},
    {ported_race_a_lapse, 6, 40, true},
    {ported_watch_names, 4, 30, true},
    {ported_create_in_sequence, 6, 40, true},
    {ported_write_if_unchanged, 15, 50, true},
    {ported_transact, 20, 50, true},
    {ported_read, 20, 60, true},
    {ported_set_list, 8, 35, true},
    {ported_identify, 6, 50, true},
    {ported_set_counters, 6, 35, true},
    {tenancy_move, 4, 50, true},
    {tenancy_act_for_another, 20, 30, true},
    {queues_put, 12, 45},
    {queues_take, 8, 70, true},
    {queues_line_up, 15, 50, true},
};

void actions_choose_habits(struct world *world, struct habits *habits)
{
    _Static_assert(COUNT_OF(actions) <= MAX_ACTIONS, "a weight for each action");
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (draw_percent(world, actions[i].percent_of_seeds))
            habits->weights[i] = actions[i].weight * (unsigned)draw_scale(world, 1, 4);
    habits->impatience_percent = (unsigned)DRAW_FROM(world, 0, 3, 20);
    habits->cache_percent = (unsigned)DRAW_FROM(world, 0, 0, 1, 15, 60);
    habits->paths = DRAW_FROM(world, 2, 6, UINT64_MAX, UINT64_MAX);
    habits->rashness_percent = (unsigned)DRAW_FROM(world, 0, 30, 100);
    habits->secret_percent = (unsigned)DRAW_FROM(world, 0, 50, 100);
    habits->on_request_percent = (unsigned)DRAW_FROM(world, 0, 0, 50);
    habits->in_order_percent = (unsigned)DRAW_FROM(world, 0, 50, 100);
    habits->list_percent = (unsigned)DRAW_FROM(world, 0, 0, 10, 40);
    habits->locks = draw_between(world, 1, COUNT_OF(lock_paths));
    habits->bulky = draw_percent(world, 2);
}

/* With no change of its own to wait for, it goes on reading from a master that has been deposed, or
 * from its cache while the cell moves on. */
static void only_read(struct actor *actor)
{
    const struct sim_session *session = actor->session;
    struct sim_handle *handle = any_handle(actor);
    if (actor->habits->cache_percent == 0) {
        (chance(actor, 75) ? get : ask_about_lock)(actor);
    } else if (session->handles.count == 0) {
        actions_open(actor, any_path(actor), PAWL_READ | PAWL_CACHE | PAWL_CREATE | PAWL_PARENTS);
    } else if (handle->opening->status != PAWL_OK || (handle->events & PAWL_EVENT_INVALID) != 0 ||
               chance(actor, 1)) {
        submit(actor, handle, (struct request){METHOD_CLOSE});
    } else {
        read_with(actor, handle,
                  handle->opening->result.stat.kind == PAWL_KIND_DIRECTORY && chance(actor, 30)
                      ? METHOD_LIST
                      : METHOD_GET);
    }
}

void actions_take(struct actor *actor)
{
    if (actor->only_reads) {
        only_read(actor);
        return;
    }
    size_t kind = draw_weighted(actor->world, actor->habits->weights, COUNT_OF(actions));
    if (!actions[kind].is_new || tries_version_2(actor)) actions[kind].take(actor);
}
