/* Making, writing and deleting nodes. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

bool nodes_is_administrator(const struct model_session *session)
{
    return text_equal(session->account->principal, TEXT("admin"));
}

uint64_t nodes_forbid(const struct model *model, const struct model_session *session,
                      struct text acl)
{
    return REFUSAL_IF(!nodes_is_administrator(session) &&
                          !access_lists(model, acl, session->account->principal),
                      PAWL_DENIED);
}

static void fill(struct model *model, struct model_version *version, struct bytes contents)
{
    version->contents = model_keep(model, contents);
    version->writer = model->writer;
    version->stat.writer = audit_writer(model).data;
    version->stat.writer_size = audit_writer(model).size;
    version->was_overdue = false;
    version->stat.revision = model->totals.revision;
    version->stat.content_generation++;
    version->stat.marks &= ~(uint64_t)PAWL_IS_NULL;
    version->stat.length = contents.size;
    version->stat.checksum = hash_checksum(contents);
    version->stat.modified_ms = model->time_ms;
}

static void mark_if_null(struct model_path *path, const struct operation *operation)
{
    if ((operation->flags & PAWL_NULL_CONTENTS) != 0)
        path->versions.items[path->versions.count - 1].stat.marks |= PAWL_IS_NULL;
}

void nodes_make_permanent(struct model *model, struct model_path *path)
{
    if (model->cell_version < 2 || path == NULL || paths_now(path)->stat.kind == PAWL_KIND_FILE)
        return;
    /* A file among its parents does not stop it: version 1 could leave one in such a directory. */
    for (; path != NULL; path = path->parent) {
        const struct pawl_stat *stat = &paths_now(path)->stat;
        if (stat->kind == PAWL_KIND_DIRECTORY && stat->lifetime == PAWL_EPHEMERAL)
            paths_edit(model, path)->stat.lifetime = PAWL_PERMANENT;
    }
}

void nodes_add(struct model *model, struct model_path *path, struct model_version plan)
{
    if (plan.stat.lifetime == PAWL_PERMANENT) nodes_make_permanent(model, path->parent);
    if (path->parent != NULL) {
        struct model_version *parent = paths_edit(model, path->parent);
        parent->stat.children_revision = model->totals.revision;
        parent->stat.child_count++;
        parent->stat.children_created++;
        if (plan.acl.read.size == 0 || plan.creator == NULL) plan.acl = parent->acl;
    }
    plan.from = plan.stat.instance = model->totals.revision;
    plan.exists = true;
    plan.stat.created_ms = model->time_ms;
    fill(model, &plan, plan.contents);
    *paths_edit(model, path) = plan;
    model->totals.nodes++;
    paths_announce(model, path, PAWL_CREATED, 0);
}

void nodes_overwrite(struct model *model, struct model_path *path, struct bytes contents)
{
    fill(model, paths_edit(model, path), contents);
    paths_announce(model, path, PAWL_CHANGED, 0);
}

void nodes_remove(struct model *model, struct model_path *path)
{
    if (path->holders.count > 0 && path->holders.items[0]->publishes)
        paths_announce(model, path, PAWL_VACATED, path->holders.items[0]->token);
    paths_announce(model, path, PAWL_DELETED, 0);
    paths_edit(model, path)->exists = false;
    model->totals.nodes--;
    struct model_version *parent = paths_edit(model, path->parent);
    parent->stat.children_revision = model->totals.revision;
    parent->stat.child_count--;
    parent->emptied_ms = model->time_ms;
    parent->emptied = model->true_time;
}

void nodes_remove_if_unused(struct model *model, struct model_path *path)
{
    const struct model_version *now = paths_now(path);
    if (now != NULL && now->stat.lifetime == PAWL_EPHEMERAL && now->stat.child_count == 0 &&
        path->open.count == 0)
        nodes_remove(model, path);
}

static uint64_t compare_revision(const struct model_version *version, uint64_t if_revision)
{
    return REFUSAL_IF(if_revision != 0 && if_revision != version->stat.revision,
                      PAWL_WRONG_REVISION);
}

static void add_directories(struct model *model, struct model_path *path,
                            const struct model_version *plan)
{
    if (paths_now(path) != NULL) return;
    add_directories(model, path->parent, plan);
    struct model_version directory = *plan;
    lists_put(&directory, paths_now(path->parent)->list);
    nodes_add(model, path, directory);
}

uint64_t nodes_compare_generation(const struct operation *operation, uint64_t generation)
{
    return REFUSAL_IF((operation->flags & PAWL_IF_GENERATION) != 0 &&
                          (uint32_t)operation->generation != (uint32_t)generation,
                      PAWL_WRONG_REVISION);
}

static bool takes_children(const struct model *model, const struct model_path *path)
{
    const struct pawl_stat *stat = &paths_now(path)->stat;
    return stat->kind == PAWL_KIND_DIRECTORY ||
           (model->cell_version >= 2 && stat->lifetime != PAWL_EPHEMERAL &&
            stat->lifetime != PAWL_WITH_SESSION && !path_is_within(path->text, TEXT("/pawl/acl")));
}

static uint64_t check_place(const struct model *model, const struct model_session *session,
                            const struct operation *operation)
{
    struct text directory = path_parent(operation->path);
    const struct model_path *nearest = paths_nearest(model, directory, UINT64_MAX);
    bool orphan = nearest->text.size < directory.size && (operation->flags & PAWL_PARENTS) == 0;
    uint64_t barren = REFUSAL_IF(!takes_children(model, nearest), PAWL_NOT_DIRECTORY);
    uint64_t denied = lists_forbid(model, session, paths_now(nearest), PAWL_MAY_CREATE);
    uint64_t refusals = nodes_forbid(model, session, paths_now(nearest)->acl.write);
    const struct model_version *seen = paths_now(paths_find(model, operation->path));
    if (refusals != 0 && seen != NULL && nodes_forbid(model, session, seen->acl.read) == 0)
        refusals |= REFUSAL(PAWL_EXISTS);
    if (model->cell_version < 2) return refusals | barren | REFUSAL_IF(orphan, PAWL_NOT_FOUND);
    return refusals | (orphan ? REFUSAL(PAWL_NOT_FOUND) : FIRST_OF(denied, barren));
}

/* A name of twenty digits skips numbers that are taken. NULL if it runs out of digits. */
static struct model_path *name_child(struct model *model, const struct operation *operation,
                                     uint64_t *number)
{
    if ((operation->flags & PAWL_SEQUENTIAL) == 0) return paths_name(model, operation->path);
    int digits = (operation->flags & PAWL_TEN_DIGITS) != 0 ? 10 : 20;
    for (;; ++*number) {
        char name[PAWL_MAX_PATH + 21];
        int size = snprintf(name, sizeof name, "%.*s%0*" PRIu64, TEXT_ARGUMENTS(operation->path),
                            digits, *number);
        if (size > (int)operation->path.size + digits) return NULL;
        struct model_path *path = paths_name(model, text_of(name));
        if (paths_now(path) == NULL || digits == 10) return path;
    }
}

uint64_t nodes_try_create(struct model *model, struct model_session *session,
                          const struct operation *operation, uint64_t if_revision,
                          struct model_path **made)
{
    acl_entry_array list = {0};
    uint64_t refusals = 0;
    if (operation->acl_list.count > 0)
        refusals = lists_resolve(model, session, operation->acl_list, &list);
    if (refusals == 0) refusals = check_place(model, session, operation);
    if (refusals != 0) return refusals;

    struct model_path *parent = paths_name(model, path_parent(operation->path));
    struct model_version plan = {.stat.kind = PAWL_KIND_DIRECTORY, .creator = session->account};
    if (operation->lifetime == PAWL_EPHEMERAL) plan.stat.lifetime = PAWL_EPHEMERAL;
    add_directories(model, parent, &plan);
    uint64_t number = paths_now(parent)->stat.children_created;
    *made = name_child(model, operation, &number);
    if (*made == NULL) return REFUSAL(PAWL_OVER_LIMIT);
    const struct model_version *there = paths_now(*made);
    bool takes_over =
        model->cell_version >= 2 && there != NULL && there->stat.kind == PAWL_KIND_DIRECTORY &&
        there->stat.lifetime == PAWL_EPHEMERAL &&
        (operation->flags & (PAWL_DIRECTORY | PAWL_NULL_CONTENTS)) == PAWL_DIRECTORY &&
        operation->lifetime == PAWL_PERMANENT && operation->acl_list.count == 0;
    refusals = REFUSAL_IF(there != NULL && !takes_over, PAWL_EXISTS) |
               compare_revision(paths_now(parent), if_revision);
    if (refusals != 0) return refusals;
    if (takes_over) {
        nodes_make_permanent(model, *made);
        if (operation->contents.size == 0) return 0;
        refusals = nodes_forbid(model, session, paths_now(*made)->acl.write) |
                   lists_forbid(model, session, paths_now(*made), PAWL_MAY_WRITE);
        nodes_overwrite(model, *made, operation->contents);
        return refusals;
    }

    plan.stat.kind =
        (operation->flags & PAWL_DIRECTORY) != 0 ? PAWL_KIND_DIRECTORY : PAWL_KIND_FILE;
    plan.stat.lifetime = operation->lifetime;
    plan.stat.ttl_ms = operation->ttl_ms;
    plan.contents = operation->contents;
    lists_put(&plan, operation->acl_list.count > 0 ? list : paths_now(parent)->list);
    if (model->source.read.size > 0) {
        plan.acl = access_restrict(model, paths_now(parent)->acl, *made);
        lists_put(&plan, lists_intersect(model, plan.list, model->source_list));
    }
    if (operation->lifetime == PAWL_WITH_SESSION) {
        plan.stat.owner = session->id;
        VECTOR_PUSH(session->nodes, *made);
    }
    nodes_add(model, *made, plan);
    mark_if_null(*made, operation);
    parent->versions.items[parent->versions.count - 1].stat.children_created = number + 1;
    return 0;
}

uint64_t nodes_try_set(struct model *model, struct model_session *session,
                       const struct operation *operation, uint64_t if_revision, bool *created)
{
    struct model_path *path = paths_find(model, operation->path);
    const struct model_version *now = paths_now(path);
    *created = now == NULL;
    bool guarded = if_revision != 0 || (operation->flags & PAWL_IF_GENERATION) != 0;
    if (now == NULL && ((operation->flags & PAWL_CREATE) == 0 || guarded))
        return access_refuse_absent(model, session, operation->path);
    if (now == NULL) return nodes_try_create(model, session, operation, 0, &path);
    uint64_t refusals = compare_revision(now, if_revision) |
                        FIRST_OF(nodes_forbid(model, session, now->acl.write) |
                                     lists_forbid(model, session, now, PAWL_MAY_WRITE),
                                 nodes_compare_generation(operation, now->stat.content_generation));
    if (refusals != 0) return refusals;
    nodes_overwrite(model, path, operation->contents);
    mark_if_null(path, operation);
    if ((operation->flags & PAWL_PUBLISH) == 0) nodes_make_permanent(model, path);
    return 0;
}

uint64_t nodes_refuse_absent(const struct model *model, const struct model_session *session,
                             struct text text)
{
    const struct model_version *parent = paths_now(paths_find(model, path_parent(text)));
    uint64_t denied = parent != NULL ? lists_forbid(model, session, parent, PAWL_MAY_DELETE) : 0;
    return FIRST_OF(denied, access_refuse_absent(model, session, text));
}

uint64_t nodes_try_delete(struct model *model, const struct model_session *session,
                          struct model_path *path, const struct model_handle *through,
                          const struct operation *operation, uint64_t if_revision)
{
    const struct model_version *now = paths_now(path);
    const struct model_version *parent = paths_now(path->parent);
    uint64_t denied = nodes_forbid(model, session, now->acl.write) |
                      nodes_forbid(model, session, parent->acl.write) |
                      lists_forbid(model, session, parent, PAWL_MAY_DELETE);
    uint64_t missed = nodes_compare_generation(operation, now->stat.content_generation);
    uint64_t refusals =
        compare_revision(now, if_revision) |
        FIRST_OF(denied, FIRST_OF(missed, REFUSAL_IF(now->stat.child_count > 0, PAWL_NOT_EMPTY)));
    for (size_t i = 0; i < path->holders.count; i++)
        refusals |= REFUSAL_IF(path->holders.items[i] != through, PAWL_LOCK_HELD);
    if (refusals == 0) nodes_remove(model, path);
    return refusals;
}

uint64_t nodes_try_set_list(struct model *model, const struct model_session *session,
                            const struct operation *operation)
{
    acl_entry_array list;
    uint64_t refusals = lists_resolve(model, session, operation->acl_list, &list);
    struct model_path *path = paths_find(model, operation->path);
    const struct model_version *now = paths_now(path);
    if (now == NULL) return refusals | access_refuse_absent(model, session, operation->path);
    refusals |= FIRST_OF(nodes_forbid(model, session, now->acl.write) |
                             lists_forbid(model, session, now, PAWL_MAY_ADMINISTER),
                         nodes_compare_generation(operation, now->stat.acl_generation));
    if (refusals != 0) return refusals;
    nodes_make_permanent(model, path);
    struct model_version *next = paths_edit(model, path);
    bool grows = weights_of_list(list) > weights_of_list(next->list);
    lists_put(next, list);
    next->stat.acl_generation++;
    audit_note(model, path, (struct audit_entry){.type = PAWL_AUDIT_ACL});
    return grows ? weights_check_share(model, session, next->creator) : 0;
}

static uint64_t check_skip(const struct model *model, const struct model_session *session,
                           const struct model_path *path, uint64_t next)
{
    bool is_ordinary = next <= MAX_ORDINARY_COUNTER && takes_children(model, path);
    return nodes_forbid(model, session, paths_now(path)->acl.write) |
           lists_forbid(model, session, paths_now(path), PAWL_MAY_CREATE) |
           REFUSAL_IF(!is_ordinary && !nodes_is_administrator(session), PAWL_DENIED);
}

uint64_t nodes_try_set_counters(struct model *model, const struct model_session *session,
                                const struct request *request)
{
    struct model_path *path = paths_find(model, request->path);
    const struct node_counters *given = &request->set_counters.counters;
    uint64_t least = request->set_counters.least_revision;
    bool only_skips = given->children_created != 0 && given->content_generation == 0 &&
                      given->acl_generation == 0 && given->created_ms == 0 &&
                      given->modified_ms == 0 && least == 0;
    if (!only_skips && !nodes_is_administrator(session)) return REFUSAL(PAWL_DENIED);
    if (paths_now(path) == NULL) return access_refuse_absent(model, session, request->path);
    uint64_t refusals = only_skips ? check_skip(model, session, path, given->children_created) : 0;
    if (refusals != 0) return refusals;
    uint64_t base = paths_now(paths_find(model, TEXT("/")))->stat.instance - 1;
    if (least > model->totals.revision && least > base + model->time_ms * 500)
        return REFUSAL(PAWL_OVER_LIMIT);
    model->totals.revision = MAX(model->totals.revision, least);
    bool is_overdue = model_due_ms(path) <= model->time_ms;
    struct model_version *next = paths_edit(model, path);
    next->was_overdue |= is_overdue;
    struct pawl_stat *stat = &next->stat;
    if (stat->children_created == 0) next->emptied_ms = model->time_ms;
    if (given->content_generation != 0) stat->content_generation = given->content_generation;
    if (given->acl_generation != 0) stat->acl_generation = given->acl_generation;
    if (given->children_created != 0)
        stat->children_created =
            MAX(given->children_created, only_skips ? stat->children_created : stat->child_count);
    if (given->created_ms != 0) stat->created_ms = given->created_ms;
    if (given->modified_ms != 0) stat->modified_ms = given->modified_ms;
    return 0;
}

struct pawl_stat nodes_stat_after(const struct model *model, const struct model_session *session,
                                  const struct operation *operation, const struct model_path *path)
{
    const struct model_version *now = paths_now(path);
    bool is_shown = (operation->flags & PAWL_WITH_STAT) != 0 &&
                    nodes_forbid(model, session, now->acl.read) == 0;
    return is_shown ? now->stat : (struct pawl_stat){0};
}
