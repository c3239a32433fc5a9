#include "cell/core/master/lapses.h"

#include "common/base/hash.h"

#include <stdlib.h>
#include <sys/param.h>

#define LAPSES_PER_ROUND 256
/* After a round that was not full, so that a trickle of lapses shares slots. Blocked ones are tried
 * again at this pace too. */
#define ROUND_INTERVAL_MS 20

struct blocked_lapse {
    UT_hash_handle hh;
    struct cache_hold *hold;
    char path[];
};

struct lapse_at_gate {
    const struct handles *handles;
    struct text path;
};

static enum write_set find_write_set(const void *entry, path_visitor *visit, void *context)
{
    const struct lapse_at_gate *lapse = entry;
    handles_visit_lapse(lapse->handles, lapse->path, visit, context);
    return WRITE_SET_VISITED;
}

static void release_all(struct cache *cache, struct blocked_lapse *table)
{
    struct blocked_lapse *blocked = table;
    HASH_CLEAR(hh, table);
    while (blocked != NULL) {
        struct blocked_lapse *next = blocked->hh.next;
        cache_release(cache, &blocked->hold);
        free(blocked);
        blocked = next;
    }
}

void lapses_free(struct lapses *lapses)
{
    release_all(lapses->cache, lapses->blocked);
}

/* NULL if the path was not blocked. */
static struct cache_hold *take_hold(struct blocked_lapse *table, struct text path)
{
    struct blocked_lapse *blocked = NULL;
    HASH_FIND(hh, table, path.data, path.size, blocked);
    if (blocked == NULL) return NULL;
    struct cache_hold *hold = blocked->hold;
    blocked->hold = NULL;
    return hold;
}

static bool try_to_enter(struct lapses *lapses, struct lapse lapse, struct cache_hold *hold)
{
    if (cache_let_pass(lapses->cache, &hold, lapses->batches->entered + 1, find_write_set,
                       &(struct lapse_at_gate){lapses->context->handles, lapse.path})) {
        batches_enter(lapses->batches,
                      &(struct entry){ENTRY_LAPSE, .path = lapse.path, .token = lapse.stamp});
        lapses->last_position = lapses->batches->entered;
        return true;
    }
    struct blocked_lapse *blocked = memory_zeroed(sizeof *blocked + lapse.path.size);
    blocked->hold = hold;
    memcpy(blocked->path, lapse.path.data, lapse.path.size);
    HASH_ADD_KEYPTR(hh, lapses->blocked, blocked->path, lapse.path.size, blocked);
    return false;
}

void lapses_on_time(struct lapses *lapses)
{
    const struct runtime *runtime = lapses->context->runtime;
    if (runtime->now_ms < lapses_deadline_ms(lapses)) return;
    /* The blocked ones are still the earliest. A round looks past as many again, so that a few slow
     * caches keep no other node. */
    struct lapse due[2 * LAPSES_PER_ROUND];
    struct blocked_lapse *were_blocked = lapses->blocked;
    size_t most = LAPSES_PER_ROUND + MIN(HASH_COUNT(were_blocked), LAPSES_PER_ROUND);
    size_t count = handles_due_lapses(lapses->context->handles, runtime->wall_ms, due, most);
    lapses->blocked = NULL;
    size_t entered = 0;
    for (size_t i = 0; i < count; i++)
        entered += try_to_enter(lapses, due[i], take_hold(were_blocked, due[i].path));
    release_all(lapses->cache, were_blocked);
    lapses->next_round_ms = runtime->now_ms + (entered < LAPSES_PER_ROUND ? ROUND_INTERVAL_MS : 0);
}

uint64_t lapses_deadline_ms(const struct lapses *lapses)
{
    if (lapses->batches->applied < lapses->last_position) return UINT64_MAX;
    if (lapses->blocked != NULL) return lapses->next_round_ms;
    const struct runtime *runtime = lapses->context->runtime;
    uint64_t due_ms = handles_next_lapse_ms(lapses->context->handles);
    if (due_ms == UINT64_MAX) return UINT64_MAX;
    uint64_t left_ms = due_ms - MIN(due_ms, runtime->wall_ms);
    return MAX(runtime->now_ms + left_ms, lapses->next_round_ms);
}
