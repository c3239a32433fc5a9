#include "handles/locks/delays.h"

static int compare_delays(const struct running_delay *left, const struct running_delay *right)
{
    int order = tree_compare_paths(left->delay.path, right->delay.path);
    return order != 0 ? order : ORDER_OF(left->delay.token, right->delay.token);
}

RB_GENERATE(delay_tree, running_delay, by_path, compare_delays)

struct usage delay_cost(const struct running_delay *running)
{
    return (struct usage){.delays = 1, .lock_bytes = LOCK_PRICE + running->delay.path.size};
}

static void free_delay(struct delays *delays, struct running_delay *running)
{
    if (running->account != NULL) account_refund(running->account, delay_cost(running));
    acl_drop(delays->acls, running->acl);
    free(running);
}

void delays_free(struct delays *delays)
{
    struct running_delay *running;
    while ((running = RB_ROOT(&delays->all)) != NULL) {
        RB_REMOVE(delay_tree, &delays->all, running);
        free_delay(delays, running);
    }
}

struct running_delay *delays_add(struct delays *delays, const struct running_delay *plan)
{
    struct running_delay *running = memory_allocate(sizeof *running + plan->delay.path.size);
    *running = *plan;
    running->delay.path = text_place(running->storage, plan->delay.path);
    running->record.kind = RECORD_DELAY;
    if (running->account != NULL) account_charge(running->account, delay_cost(running));
    if (RB_INSERT(delay_tree, &delays->all, running) == NULL) return running;
    free_delay(delays, running);
    return NULL;
}

void delays_begin(struct delays *delays, const struct running_delay *plan)
{
    struct running_delay *running = delays_add(delays, plan);
    INVARIANT(running != NULL);
    unsaved_mark(delays->unsaved, &running->record, running->delay.path.size);
    outbox_add_delay(delays->outbox, &running->delay);
}

bool delays_end(struct delays *delays, struct text path, uint64_t token)
{
    struct running_delay key = {.delay = {.path = path, .token = token}};
    struct running_delay *running = RB_FIND(delay_tree, &delays->all, &key);
    if (running == NULL) return false;
    unsaved_erase_numbered(delays->unsaved, &running->record, token);
    RB_REMOVE(delay_tree, &delays->all, running);
    free_delay(delays, running);
    return true;
}

void delays_set_freeze(struct delays *delays, uint64_t token, uint32_t length_ms)
{
    const struct running_delay *earlier = delays_freeze(delays);
    if (earlier != NULL) delays_end(delays, TEXT(""), earlier->delay.token);
    if (length_ms > 0)
        delays_begin(delays, &(struct running_delay){.delay = {TEXT(""), token, length_ms}});
}

void delays_report(struct delays *delays)
{
    struct running_delay *running;
    RB_FOREACH (running, delay_tree, &delays->all)
        outbox_add_delay(delays->outbox, &running->delay);
}

struct running_delay *delays_from(const struct delays *delays, struct text path, uint64_t token)
{
    struct running_delay key = {.delay = {.path = path, .token = token}};
    return TREE_FROM(delay_tree, &delays->all, &key);
}

static const struct running_delay *first_on(const struct delays *delays, struct text path)
{
    const struct running_delay *running = delays_from(delays, path, 0);
    return running != NULL && text_equal(running->delay.path, path) ? running : NULL;
}

const struct running_delay *delays_freeze(const struct delays *delays)
{
    return first_on(delays, TEXT(""));
}

bool delays_block(const struct delays *delays, struct text path)
{
    return !RB_EMPTY(&delays->all) &&
           (delays_freeze(delays) != NULL || first_on(delays, path) != NULL);
}
