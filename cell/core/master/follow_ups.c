#include "cell/core/master/follow_ups.h"

#include <stdlib.h>

struct follow_up {
    TAILQ_ENTRY(follow_up) link;
    struct cache_hold *hold;
    struct text path;
    char storage[];
};

void follow_ups_init(struct follow_ups *follow_ups, struct batches *batches, struct cache *cache)
{
    *follow_ups = (struct follow_ups){batches, cache};
    TAILQ_INIT(&follow_ups->waiting);
}

static void remove_follow_up(struct follow_ups *follow_ups, struct follow_up *follow_up)
{
    TAILQ_REMOVE(&follow_ups->waiting, follow_up, link);
    cache_release(follow_ups->cache, &follow_up->hold);
    free(follow_up);
}

void follow_ups_free(struct follow_ups *follow_ups)
{
    struct follow_up *follow_up = NULL;
    struct follow_up *next = NULL;
    TAILQ_FOREACH_SAFE (follow_up, &follow_ups->waiting, link, next)
        remove_follow_up(follow_ups, follow_up);
}

void follow_ups_add(struct follow_ups *follow_ups, struct consequences consequences)
{
    for (size_t i = 0; i < consequences.backlogs.count; i++) {
        struct text path = consequences.backlogs.items[i];
        struct follow_up *follow_up = memory_zeroed(sizeof *follow_up + path.size);
        memcpy(follow_up->storage, path.data, path.size);
        follow_up->path = (struct text){follow_up->storage, path.size};
        TAILQ_INSERT_TAIL(&follow_ups->waiting, follow_up, link);
        follow_ups->has_new = true;
    }
}

static enum write_set find_write_set(const void *entry, path_visitor *visit, void *context)
{
    const struct follow_up *follow_up = entry;
    visit(context, follow_up->path);
    return WRITE_SET_VISITED;
}

void follow_ups_try(struct follow_ups *follow_ups)
{
    follow_ups->has_new = false;
    struct follow_up *follow_up = NULL;
    struct follow_up *next = NULL;
    TAILQ_FOREACH_SAFE (follow_up, &follow_ups->waiting, link, next) {
        if (!cache_let_pass(follow_ups->cache, &follow_up->hold, follow_ups->batches->entered + 1,
                            find_write_set, follow_up))
            continue;
        batches_enter(follow_ups->batches, &(struct entry){ENTRY_GO_ON, .path = follow_up->path});
        remove_follow_up(follow_ups, follow_up);
    }
}
