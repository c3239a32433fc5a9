/* cell/core/master/follow_ups.h: the entries that go on with a backlog, which is work that an entry
 * left on a path. The state machine asks for one at a time for each path, so others' changes come
 * between them. */
#pragma once

#include "cell/core/master/batches.h"
#include "cell/core/master/context.h"

struct follow_ups {
    struct batches *batches;
    struct cache *cache;
    TAILQ_HEAD(, follow_up) waiting; /* Not yet entered. */
    bool has_new;                    /* Some of them have not been to the cache's gate. */
};

void follow_ups_init(struct follow_ups *follow_ups, struct batches *batches, struct cache *cache);
void follow_ups_free(struct follow_ups *follow_ups);
void follow_ups_add(struct follow_ups *follow_ups, struct consequences consequences);
/* Enters those that the cache's gate lets pass. */
void follow_ups_try(struct follow_ups *follow_ups);
