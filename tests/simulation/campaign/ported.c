#include "common/api/path.h"
#include "tests/simulation/campaign/actor.h"

#define MAX_OPERATIONS 5
#define MAX_ENTRIES 3

/* Those under /z are left alone often enough to lapse. */
static struct text any_node(const struct actor *actor)
{
    static const char *const quiet_paths[] = {"/z/a", "/z/a/x", "/z/b", "/z/b/x", "/z"};
    if (chance(actor, 60)) return any_path(actor);
    return text_of(quiet_paths[draw_below(actor->world, COUNT_OF(quiet_paths))]);
}

static struct acl_entry any_entry(const struct actor *actor)
{
    static const char *const ids[][2] = {{"world", "anyone"},
                                         {"world", "anyone"},
                                         {"world", "anyone"},
                                         {"auth", ""},
                                         {"digest", "amy:MoQMOXXV1jMbdWg6Xl47pYHp0nc="},
                                         {"digest", "ben:J3XTuk9Hn0D62OfjZsA438xAHSE="},
                                         {"ip", "10.1.0.0/17"},
                                         {"ip", "fd00::/8"},
                                         {"x509", "CN=amy"}};
    static const char *const bad_ids[][2] = {
        {"world", "amy"}, {"sasl", "amy"}, {"digest", "amy"}, {"ip", "10.1.0.0/33"}};
    const char *const *id = chance(actor, 3) ? bad_ids[draw_below(actor->world, COUNT_OF(bad_ids))]
                                             : ids[draw_below(actor->world, COUNT_OF(ids))];
    uint32_t rights =
        chance(actor, 50) ? PAWL_MAY_ALL : (uint32_t)draw_below(actor->world, PAWL_MAY_ALL);
    return (struct acl_entry){rights, text_of(id[0]), text_of(id[1])};
}

static acl_entry_array any_list(const struct actor *actor)
{
    size_t count = draw_between(actor->world, 1, MAX_ENTRIES);
    struct acl_entry *entries = sim_allocate(actor->sim, count * sizeof *entries);
    for (size_t i = 0; i < count; i++) entries[i] = any_entry(actor);
    return (acl_entry_array){entries, count};
}

static struct operation any_write(const struct actor *actor, enum pawl_operation_type type)
{
    struct operation operation = {type, any_node(actor), perhaps(actor, 50, PAWL_WITH_STAT)};
    operation.flags |= perhaps(actor, 15, PAWL_NULL_CONTENTS);
    if ((operation.flags & PAWL_NULL_CONTENTS) == 0) operation.contents = new_contents(actor);
    return operation;
}

static struct operation any_creation(const struct actor *actor)
{
    struct operation operation = any_write(actor, PAWL_DO_CREATE);
    operation.flags |= perhaps(actor, 60, PAWL_PARENTS);
    operation.lifetime =
        DRAW_FROM(actor->world, PAWL_PERMANENT, PAWL_WITH_SESSION, PAWL_CONTAINER, PAWL_WITH_TTL);
    if (operation.lifetime != PAWL_WITH_SESSION)
        operation.flags |= perhaps(actor, 20, PAWL_DIRECTORY);
    if (operation.lifetime == PAWL_WITH_TTL)
        operation.ttl_ms =
            chance(actor, 3) ? ((uint64_t)1 << 40) - 1 : draw_scale(actor->world, 1, 4000);
    if (chance(actor, actor->habits->list_percent)) operation.acl_list = any_list(actor);
    return operation;
}

static void create(struct actor *actor, struct operation operation)
{
    submit(actor, NULL,
           (struct request){METHOD_CREATE, .path = operation.path, .flags = operation.flags,
                            .lifetime = operation.lifetime, .contents = operation.contents,
                            .create = {operation.ttl_ms, operation.acl_list}});
}

static struct sim_call *transact(struct actor *actor, struct operation *operations, size_t count)
{
    return submit(actor, NULL,
                  (struct request){METHOD_TRANSACT, .transact.then = {operations, count}});
}

void ported_create(struct actor *actor)
{
    create(actor, any_creation(actor));
}

static void then_keep_alive(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call) || chance(actor, 20)) return;
    struct operation operations[] = {{PAWL_DO_SET, TEXT("/z/t")},
                                     {PAWL_DO_CREATE, TEXT("/z/t/x")},
                                     {PAWL_DO_DELETE, TEXT("/z/t/x")}};
    bool writes = chance(actor, 70);
    transact(actor, &operations[!writes], writes ? 1 : 2)->then = then_keep_alive;
}

/* A container that has just lost its child; or a node that is written or gets a child at about the
 * time that it lapses. */
void ported_race_a_lapse(struct actor *actor)
{
    bool is_container = chance(actor, 30);
    struct text path = is_container ? TEXT("/z/c") : TEXT("/z/t");
    struct text child = is_container ? TEXT("/z/c/x") : TEXT("/z/t/x");
    struct operation operations[] = {{PAWL_DO_CREATE, path, PAWL_PARENTS,
                                      is_container ? PAWL_CONTAINER : PAWL_WITH_TTL,
                                      .ttl_ms = is_container ? 0 : draw_scale(actor->world, 1, 40)},
                                     {PAWL_DO_CREATE, child},
                                     {PAWL_DO_DELETE, child}};
    struct sim_call *call = transact(actor, operations, is_container ? 3 : 1);
    if (!is_container) call->then = then_keep_alive;
}

/* The parent's list decides whether a name is shown, and the child's whether its contents are. */
void ported_watch_names(struct actor *actor)
{
    if (actor->session->watches.count == 0) {
        struct request request = {.path = TEXT("/z"),
                                  .flags = PAWL_CHILDREN | PAWL_WITH_CONTENTS | PAWL_IN_ORDER};
        sim_watch_open(actor->session, request);
    }
    struct operation operations[] = {{PAWL_DO_CREATE, TEXT("/z/n"), PAWL_PARENTS,
                                      .contents = new_contents(actor), .acl_list = any_list(actor)},
                                     {PAWL_DO_SET, TEXT("/z/n"), .contents = new_contents(actor)},
                                     {PAWL_DO_DELETE, TEXT("/z/n")}};
    for (size_t i = 0; i < COUNT_OF(operations); i++) transact(actor, &operations[i], 1);
}

void ported_create_in_sequence(struct actor *actor)
{
    struct operation operation = any_creation(actor);
    operation.path = chance(actor, 70) ? TEXT("/q/t") : TEXT("/z/a/");
    operation.flags |= PAWL_SEQUENTIAL | PAWL_TEN_DIGITS;
    /* Nothing else would clear these away. */
    if (operation.lifetime == PAWL_PERMANENT || operation.lifetime == PAWL_CONTAINER) {
        operation.lifetime = PAWL_WITH_SESSION;
        operation.flags &= ~(uint32_t)PAWL_DIRECTORY;
    }
    create(actor, operation);
}

static void guard(struct operation *operation, uint64_t generation)
{
    operation->flags |= PAWL_IF_GENERATION;
    operation->generation = (uint32_t)generation;
}

static void then_write(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call)) return;
    struct operation operations[] = {{PAWL_DO_CHECK}, any_write(actor, PAWL_DO_SET)};
    struct operation *write = &operations[1];
    write->flags |= perhaps(actor, 20, PAWL_CREATE);
    if (chance(actor, 25)) *write = (struct operation){PAWL_DO_DELETE};
    operations[0].path = write->path = call->request.path;
    size_t guarded = draw_below(actor->world, 2);
    guard(&operations[guarded], call->result.stat.content_generation);
    if (guarded == 0 || chance(actor, 50))
        transact(actor, &operations[guarded], COUNT_OF(operations) - guarded);
    else
        submit(actor, NULL,
               (struct request){write->type == PAWL_DO_SET ? METHOD_SET : METHOD_DELETE,
                                .path = write->path, .flags = write->flags,
                                .contents = write->contents, .generation = write->generation});
}

void ported_write_if_unchanged(struct actor *actor)
{
    submit(actor, NULL, (struct request){METHOD_STAT, .path = any_node(actor)})->then = then_write;
}

static struct operation any_list_change(const struct actor *actor)
{
    static struct acl_entry open = {PAWL_MAY_ALL, {"world", 5}, {"anyone", 6}};
    struct operation operation = {PAWL_DO_SET_ACL_LIST, any_node(actor),
                                  perhaps(actor, 50, PAWL_WITH_STAT)};
    if (chance(actor, 97))
        operation.acl_list = chance(actor, 40) ? (acl_entry_array){&open, 1} : any_list(actor);
    if (chance(actor, 25)) guard(&operation, draw_below(actor->world, 3));
    return operation;
}

void ported_transact(struct actor *actor)
{
    struct operation operations[MAX_OPERATIONS];
    size_t count = draw_scale(actor->world, 1, MAX_OPERATIONS);
    for (size_t i = 0; i < count; i++) {
        struct operation *operation = &operations[i];
        enum pawl_operation_type type =
            DRAW_FROM(actor->world, PAWL_DO_CREATE, PAWL_DO_SET, PAWL_DO_DELETE, PAWL_DO_CHECK);
        *operation = (struct operation){type, any_node(actor)};
        if (type == PAWL_DO_SET) *operation = any_write(actor, type);
        if (type != PAWL_DO_CREATE && chance(actor, 25))
            guard(operation, draw_between(actor->world, 1, 2));
        if (type == PAWL_DO_CREATE) *operation = any_creation(actor);
        if (chance(actor, actor->habits->list_percent / 2)) *operation = any_list_change(actor);
        if (i > 0 && chance(actor, 50)) operation->path = operations[i - 1].path;
    }
    transact(actor, operations, count);
}

void ported_read(struct actor *actor)
{
    struct operation operations[MAX_OPERATIONS];
    size_t count = draw_between(actor->world, 0, MAX_OPERATIONS);
    for (size_t i = 0; i < count; i++) {
        operations[i] = (struct operation){DRAW_FROM(actor->world, PAWL_DO_GET, PAWL_DO_STAT,
                                                     PAWL_DO_LIST_NAMES, PAWL_DO_GET_ACL_LIST,
                                                     PAWL_DO_COUNT, PAWL_DO_LIST_OWNED)};
        operations[i].path = chance(actor, 70) ? any_node(actor) : any_directory(actor);
    }
    submit(actor, NULL, (struct request){METHOD_READ, .read.operations = {operations, count}});
}

void ported_set_list(struct actor *actor)
{
    struct operation operation = any_list_change(actor);
    transact(actor, &operation, 1);
}

void ported_identify(struct actor *actor)
{
    static const char *const ids[][2] = {
        {"digest", "amy:one"}, {"digest", "amy:two"}, {"digest", "ben:one"}, {"ip", "10.1.2.3"},
        {"ip", "10.1.128.3"},  {"ip", "fd00::1"},     {"x509", "CN=amy"}};
    struct credential credentials[COUNT_OF(ids)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (chance(actor, 35))
            credentials[count++] = (struct credential){text_of(ids[i][0]), text_of(ids[i][1])};
    struct request request = {METHOD_IDENTIFY, .identify.credentials = {credentials, count}};
    if (chance(actor, 25))
        request = (struct request){
            METHOD_SET, .path = TEXT("/pawl/acl/role.gateway"), .flags = PAWL_CREATE,
            .contents = text_bytes(chance(actor, 70) ? TEXT("bob\n") : TEXT(""))};
    submit(actor, NULL, request);
}

static void then_use_counters(struct sim_call *call)
{
    if (note_end(call))
        submit(call->context, NULL, (struct request){METHOD_STAT, .path = call->request.path})
            ->then = then_write;
}

void ported_set_counters(struct actor *actor)
{
    struct world *world = actor->world;
    struct request request = {METHOD_SET_COUNTERS};
    request.path = chance(actor, 25) ? TEXT("/q") : any_node(actor);
    struct node_counters *counters = &request.set_counters.counters;
    counters->content_generation = DRAW_FROM(world, 0, 7, UINT32_MAX, (uint64_t)1 << 32);
    counters->acl_generation = DRAW_FROM(world, 0, 0, UINT32_MAX);
    counters->children_created = DRAW_FROM(world, 0, 0, 1, 9999999997);
    counters->created_ms = DRAW_FROM(world, 0, 12345);
    if (chance(actor, 25))
        counters->modified_ms = host_wall_ms(&actor->client->host) - 1000 + draw_below(world, 2000);
    if (chance(actor, 25))
        request.set_counters.least_revision = actor->habits->revision + draw_below(world, 50);
    else if (chance(actor, 10))
        request.set_counters.least_revision = ((uint64_t)1 << 62) - 1;
    else if (chance(actor, 40))
        *counters = (struct node_counters){.children_created =
                                               DRAW_FROM(world, 1, 50, MAX_ORDINARY_COUNTER + 1)};
    submit(actor, NULL, request)->then = then_use_counters;
}
