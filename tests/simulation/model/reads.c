/* Reads, of the present or of any revision there has been. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

struct reading {
    struct model *model;
    const struct model_session *session;
    const struct request *request;
    uint64_t revision;
    bool past_cursor;
};

static const struct model_version *last_seen(const struct model_path *path,
                                             const struct model_version *version)
{
    while (version + 1 < path->versions.items + path->versions.count && version[1].exists)
        version++;
    return version;
}

static uint64_t forbid_by_list(const struct reading *reading, const struct model_path *path)
{
    const struct model_version *then = paths_at(path, reading->revision);
    return lists_forbid(reading->model, reading->session, then, PAWL_MAY_READ) |
           lists_forbid(reading->model, reading->session, last_seen(path, then), PAWL_MAY_READ);
}

/* The past is for those who could read it then, and could when the node was last seen. */
static uint64_t forbid(const struct reading *reading, const struct model_path *path)
{
    const struct model_version *then = paths_at(path, reading->revision);
    const struct model_version *last = last_seen(path, then);
    uint64_t refusals =
        nodes_forbid(reading->model, reading->session, then->acl.read) |
        REFUSAL_IF(access_hides_deleted(reading->model, reading->session, path, reading->revision),
                   PAWL_DENIED);
    if (last == then) return refusals;
    return refusals | nodes_forbid(reading->model, reading->session, last->acl.read);
}

/* Returns false once the page has overflowed. */
static bool list(struct reading *reading, const struct model_path *directory)
{
    struct model *model = reading->model;
    const struct request *request = reading->request;
    for (size_t i = 0; i < directory->children.count; i++) {
        const struct model_path *path = directory->children.items[i];
        const struct model_version *version = paths_at(path, reading->revision);
        bool due = reading->past_cursor;
        if (!due) reading->past_cursor = text_equal(path->text, request->after);
        if (version == NULL || forbid(reading, path) != 0) {
            if (!due) reading->past_cursor = path_is_within(request->after, path->text);
            continue;
        }
        if (due &&
            model->nodes.count == (request->page_limit != 0 ? request->page_limit : PAGE_ENTRIES))
            return false;
        struct node_entry entry = {path->text, version->stat};
        if ((request->flags & PAWL_WITH_CONTENTS) != 0) entry.contents = version->contents;
        bool is_closed = forbid_by_list(reading, path) != 0;
        if (is_closed) entry = (struct node_entry){path->text, {.kind = version->stat.kind}};
        if (due) VECTOR_PUSH(model->nodes, entry);
        if (is_closed && !due) reading->past_cursor = path_is_within(request->after, path->text);
        if (is_closed) continue;
        if ((request->flags & PAWL_RECURSIVE) != 0 && !list(reading, path)) return false;
    }
    return true;
}

static uint64_t read_node(struct reading *reading, struct text text, struct result *result)
{
    struct model *model = reading->model;
    const struct model_path *path = paths_nearest(model, text, reading->revision);
    if (path == NULL) return REFUSAL(PAWL_NOT_FOUND);
    uint64_t refusals = forbid(reading, path);
    if (refusals != 0) return refusals;
    if (path->text.size < text.size) return REFUSAL(PAWL_NOT_FOUND);
    refusals = forbid_by_list(reading, path);
    if (refusals != 0) return refusals;

    const struct model_version *version = paths_at(path, reading->revision);
    result->stat = version->stat;
    result->contents = version->contents;
    if (reading->request->method == METHOD_GET_ACL) result->acl = version->acl;
    if (reading->request->method != METHOD_LIST) return 0;
    model->nodes.count = 0;
    result->more = !list(reading, path);
    result->nodes.items = model->nodes.items;
    result->nodes.count = model->nodes.count;
    if (model->nodes.count > 0) result->next = model->nodes.items[model->nodes.count - 1].path;
    if ((reading->request->flags & PAWL_WITH_STAT) != 0) return 0;
    result->stat = (struct pawl_stat){0};
    return REFUSAL_IF(version->stat.kind != PAWL_KIND_DIRECTORY && version->stat.child_count == 0,
                      PAWL_NOT_DIRECTORY);
}

static void read_leader(struct model *model, const struct model_path *path, struct result *result)
{
    const struct model_handle *holder = path->holders.count > 0 ? path->holders.items[0] : NULL;
    if (holder == NULL || !holder->publishes || holder->session->state != MODEL_LIVE) return;
    result->token = holder->token;
    result->contents = holder->value;
    result->sequencer = model_sequencer(model, holder);
}

static void add_claims(struct model *model, const model_handles *handles,
                       enum pawl_claim_state state)
{
    for (size_t i = 0; i < handles->count; i++) {
        const struct model_handle *handle = handles->items[i];
        uint64_t token = state == PAWL_CLAIM_HOLDING ? handle->token : 0;
        struct claim_entry claim = {handle->path->text, state, handle->mode,
                                    handle->limit,      token, handle->session->id};
        if (handle->session->state == MODEL_LIVE) VECTOR_PUSH(model->claims, claim);
    }
}

/* Holders and waiters of one lock, in order. */
static void read_locks(struct model *model, const struct model_path *path, struct result *result)
{
    model->claims.count = 0;
    add_claims(model, &path->holders, PAWL_CLAIM_HOLDING);
    add_claims(model, &path->waiters, PAWL_CLAIM_WAITING);
    result->claims.items = model->claims.items;
    result->claims.count = model->claims.count;
}

static uint64_t read_about(struct reading *reading, struct result *result)
{
    struct model *model = reading->model;
    const struct request *request = reading->request;
    const struct model_path *path = paths_find(model, request->path);
    if (path != NULL && request->method == METHOD_LEADER) read_leader(model, path, result);
    if (path != NULL && request->method == METHOD_LOCKS) read_locks(model, path, result);
    if (request->method == METHOD_LOCKS &&
        access_lists(model, TEXT("role.monitor"), reading->session->account->principal))
        return 0;
    bool is_spared = request->method == METHOD_WATCH && reading->session->identities.count > 0;
    return forbid(reading, paths_nearest(model, request->path, UINT64_MAX)) |
           (paths_now(path) != NULL && !is_spared ? forbid_by_list(reading, path) : 0);
}

uint64_t model_read(struct model *model, const struct model_session *session,
                    const struct request *request, struct result *result)
{
    enum method method = request->method;
    struct reading reading = {model, session, request, model->totals.revision,
                              request->after.size == 0};
    result->revision = reading.revision;
    if (session->state != MODEL_LIVE) return REFUSAL(PAWL_SESSION_EXPIRED);
    if (method == METHOD_CHECK)
        return REFUSAL_IF(!locks_sequencer_stands(model, request->sequencer), PAWL_STALE_SEQUENCER);
    if (method == METHOD_LEADER || method == METHOD_LOCKS || method == METHOD_WATCH)
        return read_about(&reading, result);
    if (method == METHOD_AUDIT) return audit_read(model, session, request, result);
    if (method == METHOD_READ) {
        lookups_read(model, session, request->read.operations, result);
        return 0;
    }

    if (request->at_revision > reading.revision) return REFUSAL(PAWL_INVALID);
    if (request->at_revision != 0) result->revision = reading.revision = request->at_revision;
    if (request->handle == 0) return read_node(&reading, request->path, result);
    struct model_handle *handle = NULL;
    uint32_t flags = method == METHOD_GET || method == METHOD_LIST ? PAWL_READ : 0;
    uint64_t refusals = locks_use_handle(model, session, request->handle, flags, &handle);
    if (refusals != 0) return refusals;
    return read_node(&reading, request->path.size > 0 ? request->path : handle->path->text, result);
}
