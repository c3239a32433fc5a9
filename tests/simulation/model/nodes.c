/* Making, writing and deleting nodes, alone or in a transaction. */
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
    version->stat.revision = model->totals.revision;
    version->stat.content_generation++;
    version->stat.length = contents.size;
    version->stat.checksum = hash_checksum(contents);
    version->stat.modified_ms = model->time_ms;
}

void nodes_make_permanent(struct model *model, struct model_path *path)
{
    if (model->cell_version < 2 || path == NULL || paths_now(path)->stat.kind == PAWL_KIND_FILE)
        return;
    if (paths_now(path)->stat.lifetime == PAWL_EPHEMERAL)
        paths_edit(model, path)->stat.lifetime = PAWL_PERMANENT;
    nodes_make_permanent(model, path->parent);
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
    nodes_add(model, path, *plan);
}

uint64_t nodes_try_create(struct model *model, struct model_session *session,
                          const struct operation *operation, uint64_t if_revision,
                          struct model_path **made)
{
    struct text text = operation->path;
    struct text directory = path_parent(text);
    struct model_path *nearest = paths_nearest(model, directory, UINT64_MAX);
    bool orphan = nearest->text.size < directory.size && (operation->flags & PAWL_PARENTS) == 0;
    uint64_t refusals =
        nodes_forbid(model, session, paths_now(nearest)->acl.write) |
        REFUSAL_IF(paths_now(nearest)->stat.kind != PAWL_KIND_DIRECTORY, PAWL_NOT_DIRECTORY) |
        REFUSAL_IF(orphan, PAWL_NOT_FOUND);
    const struct model_version *seen = paths_now(paths_find(model, text));
    if (refusals != 0 && seen != NULL && nodes_forbid(model, session, seen->acl.read) == 0)
        refusals |= REFUSAL(PAWL_EXISTS);
    if (refusals != 0) return refusals;

    struct model_path *parent = paths_name(model, directory);
    struct model_version plan = {.stat.kind = PAWL_KIND_DIRECTORY, .creator = session->account};
    if (operation->lifetime == PAWL_EPHEMERAL) plan.stat.lifetime = PAWL_EPHEMERAL;
    add_directories(model, parent, &plan);
    char numbered[PAWL_MAX_PATH + 1];
    if ((operation->flags & PAWL_SEQUENTIAL) != 0) {
        (void)snprintf(numbered, sizeof numbered, "%.*s%020" PRIu64, TEXT_ARGUMENTS(text),
                       paths_now(parent)->stat.children_created);
        text = text_of(numbered);
    }
    *made = paths_name(model, text);
    const struct model_version *there = paths_now(*made);
    bool takes_over =
        model->cell_version >= 2 && there != NULL && there->stat.kind == PAWL_KIND_DIRECTORY &&
        there->stat.lifetime == PAWL_EPHEMERAL && (operation->flags & PAWL_DIRECTORY) != 0 &&
        operation->lifetime == PAWL_PERMANENT;
    refusals = REFUSAL_IF(there != NULL && !takes_over, PAWL_EXISTS) |
               compare_revision(paths_now(parent), if_revision);
    if (refusals != 0) return refusals;
    if (takes_over) {
        nodes_make_permanent(model, *made);
        if (operation->contents.size == 0) return 0;
        refusals = nodes_forbid(model, session, paths_now(*made)->acl.write);
        nodes_overwrite(model, *made, operation->contents);
        return refusals;
    }

    plan.stat.kind =
        (operation->flags & PAWL_DIRECTORY) != 0 ? PAWL_KIND_DIRECTORY : PAWL_KIND_FILE;
    plan.stat.lifetime = operation->lifetime;
    plan.contents = operation->contents;
    if (model->source.read.size > 0)
        plan.acl = access_restrict(model, paths_now(parent)->acl, *made);
    if (operation->lifetime == PAWL_WITH_SESSION) {
        plan.stat.owner = session->id;
        VECTOR_PUSH(session->nodes, *made);
    }
    nodes_add(model, *made, plan);
    return 0;
}

uint64_t nodes_try_set(struct model *model, struct model_session *session,
                       const struct operation *operation, uint64_t if_revision, bool *created)
{
    struct model_path *path = paths_find(model, operation->path);
    const struct model_version *now = paths_now(path);
    *created = now == NULL;
    if (now == NULL && ((operation->flags & PAWL_CREATE) == 0 || if_revision != 0))
        return access_refuse_absent(model, session, operation->path);
    if (now == NULL) return nodes_try_create(model, session, operation, 0, &path);
    uint64_t refusals =
        nodes_forbid(model, session, now->acl.write) | compare_revision(now, if_revision);
    if (refusals != 0) return refusals;
    nodes_overwrite(model, path, operation->contents);
    if ((operation->flags & PAWL_PUBLISH) == 0) nodes_make_permanent(model, path);
    return 0;
}

uint64_t nodes_try_delete(struct model *model, const struct model_session *session,
                          struct model_path *path, const struct model_handle *through,
                          uint64_t if_revision)
{
    const struct model_version *now = paths_now(path);
    uint64_t refusals = nodes_forbid(model, session, now->acl.write) |
                        nodes_forbid(model, session, paths_now(path->parent)->acl.write) |
                        compare_revision(now, if_revision) |
                        REFUSAL_IF(now->stat.child_count > 0, PAWL_NOT_EMPTY);
    for (size_t i = 0; i < path->holders.count; i++)
        refusals |= REFUSAL_IF(path->holders.items[i] != through, PAWL_LOCK_HELD);
    if (refusals == 0) nodes_remove(model, path);
    return refusals;
}

static uint64_t try_look(struct model *model, const struct model_session *session, struct text text,
                         struct node_entry *entry)
{
    const struct model_path *nearest = paths_nearest(model, text, UINT64_MAX);
    const struct model_version *now = paths_now(nearest);
    if (nearest->text.size == text.size)
        *entry = (struct node_entry){nearest->text, now->stat, now->contents};
    return nodes_forbid(model, session, now->acl.read);
}

static uint64_t try_condition(struct model *model, const struct model_session *session,
                              const struct condition *condition, bool *holds)
{
    if (condition->type == PAWL_IF_SEQUENCER) {
        *holds = locks_sequencer_stands(model, condition->sequencer);
        return 0;
    }
    struct node_entry node = {0};
    uint64_t refusals = try_look(model, session, condition->path, &node);
    *holds = (node.stat.instance == 0) == (condition->type == PAWL_IF_ABSENT);
    if (condition->type == PAWL_IF_REVISION) *holds &= node.stat.revision == condition->revision;
    if (condition->type == PAWL_IF_CONTENTS)
        *holds &= bytes_equal(node.contents, condition->contents);
    return refusals;
}

static uint64_t try_operation(struct model *model, struct model_session *session,
                              const struct operation *operation, struct node_entry *entry)
{
    struct model_path *path = paths_find(model, operation->path);
    bool created = false;
    if (operation->type == PAWL_DO_GET) return try_look(model, session, operation->path, entry);
    if (operation->type == PAWL_DO_RESTRICT) {
        model->source = paths_now(paths_nearest(model, operation->path, UINT64_MAX))->acl;
        return 0;
    }
    if (operation->type == PAWL_DO_DELETE && paths_now(path) == NULL)
        return access_refuse_absent(model, session, operation->path);
    if (operation->type == PAWL_DO_SET)
        return nodes_try_set(model, session, operation, 0, &created);
    if (operation->type == PAWL_DO_DELETE) return nodes_try_delete(model, session, path, NULL, 0);
    uint64_t refusals = nodes_try_create(model, session, operation, 0, &path);
    if (refusals == 0) entry->path = path->text;
    return refusals;
}

uint64_t nodes_try_transaction(struct model *model, struct model_session *session,
                               const struct request *request, struct result *result)
{
    result->succeeded = true;
    for (size_t i = 0; i < request->transact.conditions.count && result->succeeded; i++) {
        uint64_t refusals = try_condition(model, session, &request->transact.conditions.items[i],
                                          &result->succeeded);
        if (refusals != 0) return refusals;
        if (!result->succeeded) result->position = i + 1;
    }
    operation_array branch =
        result->succeeded ? request->transact.then : request->transact.otherwise;
    model->nodes.count = 0;
    for (size_t i = 0; i < branch.count; i++) {
        struct node_entry entry = {0};
        uint64_t refusals = try_operation(model, session, &branch.items[i], &entry);
        if (refusals != 0) return refusals;
        VECTOR_PUSH(model->nodes, entry);
    }
    result->nodes.items = model->nodes.items;
    result->nodes.count = model->nodes.count;
    return 0;
}
