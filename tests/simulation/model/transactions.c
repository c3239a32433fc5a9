/* Transactions: conditions, and then one branch. */
#include "tests/simulation/model/parts.h"

static uint64_t try_look(struct model *model, const struct model_session *session, struct text text,
                         struct node_entry *entry)
{
    const struct model_path *nearest = paths_nearest(model, text, UINT64_MAX);
    const struct model_version *now = paths_now(nearest);
    uint64_t refusals = nodes_forbid(model, session, now->acl.read);
    if (nearest->text.size < text.size) return refusals;
    *entry = (struct node_entry){nearest->text, now->stat, now->contents};
    return refusals | lists_forbid(model, session, now, PAWL_MAY_READ);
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

static uint64_t try_check(struct model *model, const struct model_session *session,
                          const struct operation *operation)
{
    struct node_entry node = {0};
    uint64_t refusals = try_look(model, session, operation->path, &node);
    if (refusals != 0) return refusals;
    if (node.stat.instance == 0) return REFUSAL(PAWL_NOT_FOUND);
    return nodes_compare_generation(operation, node.stat.content_generation);
}

static uint64_t try_operation(struct model *model, struct model_session *session,
                              const struct operation *operation, struct node_entry *entry)
{
    struct model_path *path = paths_find(model, operation->path);
    bool created = false;
    uint64_t refusals = 0;
    switch (operation->type) {
    case PAWL_DO_GET:
        return try_look(model, session, operation->path, entry);
    case PAWL_DO_CHECK:
        return try_check(model, session, operation);
    case PAWL_DO_TAKE:
        return queues_try_take(model, session, operation->path, entry);
    case PAWL_DO_RESTRICT:
        path = paths_nearest(model, operation->path, UINT64_MAX);
        model->source = paths_now(path)->acl;
        model->source_list = paths_now(path)->list;
        return 0;
    case PAWL_DO_DELETE:
        if (paths_now(path) == NULL) return nodes_refuse_absent(model, session, operation->path);
        return nodes_try_delete(model, session, path, NULL, operation, 0);
    case PAWL_DO_SET:
        refusals = nodes_try_set(model, session, operation, 0, &created);
        path = paths_find(model, operation->path);
        break;
    case PAWL_DO_SET_ACL_LIST:
        refusals = nodes_try_set_list(model, session, operation);
        break;
    default:
        refusals = nodes_try_create(model, session, operation, 0, &path);
        if (refusals == 0) entry->path = path->text;
    }
    if (refusals == 0) entry->stat = nodes_stat_after(model, session, operation, path);
    return refusals;
}

uint64_t transactions_try(struct model *model, struct model_session *session,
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
        if (refusals != 0) {
            model->refused_at = i + 1;
            return refusals;
        }
        VECTOR_PUSH(model->nodes, entry);
    }
    result->nodes.items = model->nodes.items;
    result->nodes.count = model->nodes.count;
    return 0;
}
