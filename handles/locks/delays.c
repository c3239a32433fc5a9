#include "handles/locks/delays.h"

#include "handles/access/acl.h"
#include "handles/access/usage.h"
#include "handles/base/unsaved.h"
#include "handles/history/editor.h"
#include "handles/locks/locks.h"
#include "handles/tree/tree.h"

static int compare_delays(const struct running_delay *left, const struct running_delay *right)
{
    int order = tree_compare_paths(left->delay.path, right->delay.path);
    return order != 0 ? order : ORDER_OF(left->delay.token, right->delay.token);
}

RB_GENERATE(delay_tree, running_delay, link, compare_delays)

static struct usage cost_of(const struct running_delay *running)
{
    return (struct usage){.delays = 1, .lock_bytes = LOCK_PRICE + running->delay.path.size};
}

static void free_delay(struct handles *handles, struct running_delay *running)
{
    if (running->account != NULL) usage_refund(running->account, cost_of(running));
    acl_drop(handles, running->acl);
    free(running);
}

struct running_delay *delay_add(struct handles *handles, const struct running_delay *plan)
{
    struct running_delay *running = memory_allocate(sizeof *running + plan->delay.path.size);
    *running = *plan;
    running->delay.path = text_place(running->storage, plan->delay.path);
    running->record.kind = RECORD_DELAY;
    if (running->account != NULL) usage_charge(running->account, cost_of(running));
    if (RB_INSERT(delay_tree, &handles->delays, running) == NULL) return running;
    free_delay(handles, running);
    return NULL;
}

static void start(struct handles *handles, const struct running_delay *plan)
{
    struct running_delay *running = delay_add(handles, plan);
    INVARIANT(running != NULL);
    unsaved_mark(handles, &running->record, running->delay.path.size);
    buffer_append(&handles->delays_begun, &running->delay, sizeof running->delay);
}

static void finish(struct handles *handles, struct running_delay *running)
{
    unsaved_erase(handles, &running->record);
    RB_REMOVE(delay_tree, &handles->delays, running);
    free_delay(handles, running);
}

void delay_begin(struct handles *handles, const struct handle *holder)
{
    /* Version 1 has nowhere to store who pays. */
    bool charged = handles->cell_version >= CELL_VERSION_2;
    start(handles, &(struct running_delay){
                       .delay = {holder->node->path, holder->claim.ticket, holder->lock_delay_ms},
                       .session = holder->tenant->session,
                       .since_ms = handles->time_ms,
                       .mode = holder->claim.mode,
                       .acl = acl_share(holder->node->now.acl),
                       .account = charged ? holder->tenant->account : NULL,
                   });
}

struct running_delay *delay_from(const struct handles *handles, struct text path, uint64_t token)
{
    struct running_delay key = {.delay = {.path = path, .token = token}};
    return TREE_FROM(delay_tree, &handles->delays, &key);
}

static struct running_delay *first_on(const struct handles *handles, struct text path)
{
    struct running_delay *running = delay_from(handles, path, 0);
    return running != NULL && text_equal(running->delay.path, path) ? running : NULL;
}

void delay_pause_all(struct handles *handles, uint32_t length_ms)
{
    struct running_delay *earlier = first_on(handles, TEXT(""));
    if (earlier != NULL) finish(handles, earlier);
    if (length_ms > 0)
        start(handles, &(struct running_delay){.delay = {TEXT(""), handles->revision, length_ms}});
}

const struct running_delay *delay_pause(const struct handles *handles)
{
    return first_on(handles, TEXT(""));
}

uint64_t handles_freeze_token(const struct handles *handles)
{
    const struct running_delay *pause = delay_pause(handles);
    return pause != NULL ? pause->delay.token : 0;
}

bool delay_blocks(const struct handles *handles, struct text path)
{
    return !RB_EMPTY(&handles->delays) &&
           (first_on(handles, TEXT("")) != NULL || first_on(handles, path) != NULL);
}

void delay_free_all(struct handles *handles)
{
    struct running_delay *running;
    while ((running = RB_ROOT(&handles->delays)) != NULL) {
        RB_REMOVE(delay_tree, &handles->delays, running);
        free_delay(handles, running);
    }
}

void handles_end_delay(struct handles *handles, struct text path, uint64_t token, uint64_t time_ms)
{
    edit_begin(handles, time_ms);
    struct running_delay *running = delay_from(handles, path, token);
    if (running == NULL || running->delay.token != token || !text_equal(running->delay.path, path))
        return;
    /* The path may be borrowed from the delay itself. */
    const struct node *node = path.size > 0 ? tree_find(handles, path) : NULL;
    handles->revision++;
    finish(handles, running);
    if (path.size == 0) {
        struct lock *lock;
        struct lock *next;
        RB_FOREACH_SAFE (lock, lock_tree, &handles->locks, next) claim_advance(handles, lock);
    } else if (node != NULL && tree_lock(node) != NULL) {
        claim_advance(handles, tree_lock(node));
    }
    edit_commit(handles);
}

void handles_report_delays(struct handles *handles)
{
    edit_begin(handles, 0);
    struct running_delay *running;
    RB_FOREACH (running, delay_tree, &handles->delays)
        buffer_append(&handles->delays_begun, &running->delay, sizeof running->delay);
}
