/* Containers and nodes with a time to live. */
#include "tests/simulation/model/parts.h"

#define CONTAINER_MS 3000

uint64_t model_due_ms(const struct model_path *path)
{
    const struct model_version *now = paths_now(path);
    if (now == NULL || now->stat.child_count > 0 || path->holders.count + path->waiters.count > 0)
        return NEVER;
    if (now->stat.lifetime == PAWL_WITH_TTL) return now->stat.modified_ms + now->stat.ttl_ms;
    if (now->stat.lifetime != PAWL_CONTAINER || now->stat.children_created == 0) return NEVER;
    return now->emptied_ms + CONTAINER_MS;
}

struct model_path *model_lapsing(const struct model *model, struct text text, uint64_t stamp)
{
    struct model_path *path = paths_find(model, text);
    if (model_due_ms(path) == NEVER) return NULL;
    const struct pawl_stat *stat = &paths_now(path)->stat;
    return stamp == MAX(stat->revision, stat->children_revision) ? path : NULL;
}

void model_lapse(struct model *model, struct model_path *path)
{
    model->totals.revision++;
    model->actor = (struct model_actor){paths_now(path)->creator->principal};
    nodes_remove(model, path);
    paths_commit(model);
}

size_t model_count_transients(const struct model *model, uint64_t by_ms)
{
    size_t count = 0;
    for (const struct model_path *path = model->paths; path != NULL; path = path->hh.next) {
        const struct model_version *now = paths_now(path);
        count += path->delays.count + (model_due_ms(path) <= by_ms);
        count += now != NULL && now->stat.child_count == 0 &&
                 (now->stat.lifetime == PAWL_EPHEMERAL || now->stat.lifetime == PAWL_WITH_SESSION);
    }
    return count;
}
