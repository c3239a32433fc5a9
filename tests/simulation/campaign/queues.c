/* Producers and takers of two queues. The second is in a directory whose ACL others change. */
#include "common/api/path.h"
#include "tests/simulation/campaign/actor.h"

static const struct sim_queue {
    const char *items;
    const char *prefix;
    const char *takers;
} queues[] = {{"/w/items", "/w/items/", "/w/takers"}, {"/v/items", "/v/items/", "/v/takers"}};

static const struct sim_queue *any_queue(const struct actor *actor)
{
    return &queues[chance(actor, 25)];
}

static struct sim_call *do_all(struct actor *actor, struct operation *operations, size_t count)
{
    return submit(actor, NULL,
                  (struct request){METHOD_TRANSACT, .transact.then = {operations, count}});
}

/* Finishes the item, releases it, or keeps it until the session ends. */
static void then_settle(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call)) return;
    struct text item = call->result.nodes.items[0].path;
    tally_path(actor->sim->tally, "item_taken", item.size > 0);
    for (size_t i = 0; i < actor->session->handles.count; i++)
        if (text_equal(actor->session->handles.items[i]->opening->request.path, item))
            submit(actor, actor->session->handles.items[i], (struct request){METHOD_STAT});
    if (item.size == 0 || chance(actor, 15)) return;
    char claim[PAWL_MAX_PATH];
    snprintf(claim, sizeof claim, "%.*s/claim", TEXT_ARGUMENTS(item));
    struct operation deletions[] = {{PAWL_DO_DELETE, text_of(claim)}, {PAWL_DO_DELETE, item}};
    do_all(actor, deletions, 1 + chance(actor, 80));
}

static void take_from(struct actor *actor, const struct sim_queue *queue)
{
    /* The last may fail, which must undo the takes. */
    struct operation operations[] = {{PAWL_DO_TAKE, text_of(queue->items)},
                                     {PAWL_DO_TAKE, text_of(queue->items)},
                                     {PAWL_DO_CHECK, any_path(actor)}};
    do_all(actor, operations, chance(actor, 15) ? 3 : 1)->then = then_settle;
}

static void then_take_cached(struct sim_call *call)
{
    if (!note_end(call)) return;
    take_from(call->context,
              &queues[path_is_within(call->handle->opening->request.path, TEXT("/v"))]);
}

/* A take must not leave a cached stat of its item behind. */
static void then_cache_item(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call) || actor->habits->cache_percent == 0 || chance(actor, 60)) return;
    struct sim_handle *handle =
        actions_open(actor, call->result.nodes.items[0].path, PAWL_READ | PAWL_CACHE);
    submit(actor, handle, (struct request){METHOD_STAT})->then = then_take_cached;
}

void queues_put(struct actor *actor)
{
    struct operation creation = {PAWL_DO_CREATE, text_of(any_queue(actor)->prefix),
                                 PAWL_SEQUENTIAL | PAWL_PARENTS |
                                     perhaps(actor, 95, PAWL_DIRECTORY),
                                 .contents = new_contents(actor)};
    struct operation twice[] = {creation, creation};
    do_all(actor, twice, 1 + chance(actor, 20))->then = then_cache_item;
}

void queues_take(struct actor *actor)
{
    take_from(actor, any_queue(actor));
}

static void then_take(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (!note_end(call) || chance(actor, 10)) return;
    tally_path(actor->sim->tally, "taker_woken", 1);
    take_from(actor,
              &queues[text_equal(call->handle->opening->request.path, text_of(queues[1].takers))]);
    if (call->handle->core != NULL) submit(actor, call->handle, (struct request){METHOD_CLOSE});
}

/* Some wait as the first release's takers do, for the lock alone. */
void queues_line_up(struct actor *actor)
{
    uint32_t for_items = perhaps(actor, 90, PAWL_FOR_ITEMS);
    struct sim_handle *handle =
        actions_open(actor, text_of(any_queue(actor)->takers),
                     PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS | for_items);
    struct request request = {METHOD_ACQUIRE, .flags = perhaps(actor, 5, PAWL_TRY),
                              .acquire.mode = for_items != 0 ? PAWL_SHARED : PAWL_EXCLUSIVE};
    submit(actor, handle, request)->then = then_take;
}
