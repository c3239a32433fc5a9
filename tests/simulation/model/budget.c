/* The memory budget, by the prices and rules in docs/operate/memory.md. All is weighed afresh each
 * time. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

#define KIB ((uint64_t)1024)

static bool counts_for(const struct model_account *whose, const struct model_account *owner)
{
    /* The cell's first nodes have no owner in the model, and are admin's. */
    return whose == NULL ||
           (owner != NULL ? owner == whose : text_equal(whose->principal, TEXT("admin")));
}

static uint64_t weigh_lock(const struct model_path *path)
{
    return 128 + path->text.size;
}

uint64_t weights_of_list(acl_entry_array list)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < list.count; i++)
        bytes += 8 + list.items[i].scheme.size + list.items[i].id.size;
    return bytes;
}

static void weigh_path(const struct model *model, const struct model_path *path,
                       const struct model_account *whose, struct model_weight *weight)
{
    const struct model_version *now = paths_now(path);
    if (now != NULL && counts_for(whose, now->creator)) {
        weight->nodes++;
        weight->bytes += 224 + path->text.size + weights_of_list(now->list);
    }
    if (now != NULL && counts_for(whose, now->writer)) weight->bytes += now->contents.size;
    for (size_t i = 0; i < path->delays.count; i++) {
        const struct model_delay *delay = path->delays.items[i];
        if (!delay->charged || !counts_for(whose, model_session(model, delay->session)->account))
            continue;
        weight->handles++;
        weight->bytes += 384 + weigh_lock(path);
    }
}

static void weigh_session(const struct model_session *session, struct model_weight *weight)
{
    weight->sessions++;
    weight->handles += session->handles.count;
    weight->bytes += 2 * KIB + 384 * session->handles.count;
    credential_array credentials = lists_credentials(session);
    for (size_t i = 0; i < credentials.count; i++)
        weight->bytes += 48 + credentials.items[i].id.size;
    for (size_t i = 0; i < session->handles.count; i++) {
        const struct model_handle *handle = session->handles.items[i];
        if (handle->claim == MODEL_UNCLAIMED && !handle->pays_for_wait) continue;
        uint64_t value = handle->publishes ? handle->value.size : 0;
        weight->bytes +=
            weigh_lock(handle->path) + (handle->claim == MODEL_HOLDING ? 1 : 2) * value;
    }
}

static uint64_t weigh_acl_names(const struct model *model)
{
    VECTOR_OF(struct text) seen = {0};
    uint64_t bytes = 0;
    for (const struct model_path *path = model->paths; path != NULL; path = path->hh.next) {
        const struct model_version *now = paths_now(path);
        if (now == NULL) continue;
        const struct text names[] = {now->acl.read, now->acl.write, now->acl.change};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            size_t place = 0;
            while (place < seen.count && !text_equal(seen.items[place], names[i])) place++;
            if (place < seen.count) continue;
            VECTOR_PUSH(seen, names[i]);
            bytes += 192 + 8 * names[i].size;
        }
    }
    free(seen.items);
    return bytes;
}

static uint64_t weigh_distinct_lists(const struct model *model)
{
    VECTOR_OF(acl_entry_array) seen = {0};
    uint64_t bytes = 0;
    for (const struct model_path *path = model->paths; path != NULL; path = path->hh.next) {
        const struct model_version *now = paths_now(path);
        if (now == NULL || now->list.count == 0) continue;
        size_t place = 0;
        while (place < seen.count && !lists_are_equal(seen.items[place], now->list)) place++;
        if (place < seen.count) continue;
        VECTOR_PUSH(seen, now->list);
        bytes += 160 + 96 * now->list.count + 2 * weights_of_list(now->list);
    }
    free(seen.items);
    return bytes;
}

struct model_weight model_weigh(const struct model *model, const struct model_account *whose)
{
    struct model_weight weight = {0};
    if (model->budget == 0) return weight;
    if (whose == NULL) weight.bytes = weigh_acl_names(model) + weigh_distinct_lists(model);
    for (const struct model_path *path = model->paths; path != NULL; path = path->hh.next)
        weigh_path(model, path, whose, &weight);
    for (size_t i = 0; i < model->sessions.count; i++) {
        const struct model_session *session = model->sessions.items[i];
        if (session->state != MODEL_GONE && counts_for(whose, session->account))
            weigh_session(session, &weight);
    }
    return weight;
}

void model_set_budget(struct model *model, uint64_t bytes)
{
    if (bytes == model->budget) return;
    model->budget = bytes;
    model->reserve_end = MAX(bytes, model_weigh(model, NULL).bytes) + bytes / 4;
}

void weights_begin(struct model *model, const struct model_account *account)
{
    model->own_before = model_weigh(model, account);
    model->cell_before = model_weigh(model, NULL);
}

/* `count` is of the sessions or handles that the reserve would be paying for, or zero if it is not
 * for this step. */
static uint64_t judge(struct model *model, const struct model_account *account, uint64_t more,
                      uint64_t count)
{
    uint64_t own = model_weigh(model, account).bytes + more;
    uint64_t cell = model_weigh(model, NULL).bytes + more;
    bool cell_grows = cell > model->cell_before.bytes;
    bool too_much = (cell_grows && cell > model->budget) ||
                    (own > model->own_before.bytes && own > model->budget - model->budget / 4);
    if (model->budget == 0 || !too_much) return 0;
    bool reserved = count > 0 && count <= model->budget / (32 * KIB) &&
                    own <= model->own_before.bytes + 4 * KIB &&
                    (!cell_grows || cell <= model->reserve_end ||
                     text_equal(account->principal, TEXT("admin")));
    (*(reserved ? &model->reserve_uses : &model->budget_refusals))++;
    return REFUSAL_IF(!reserved, PAWL_OVER_LIMIT);
}

uint64_t weights_check_session(struct model *model, const struct model_account *account)
{
    weights_begin(model, account);
    return judge(model, account, 2 * KIB, model->own_before.sessions + 1);
}

uint64_t weights_check_share(struct model *model, const struct model_session *session,
                             const struct model_account *payer)
{
    if (nodes_is_administrator(session) || payer == session->account) return 0;
    return REFUSAL_IF(model_weigh(model, payer).bytes > model->budget - model->budget / 4,
                      PAWL_OVER_LIMIT);
}

uint64_t weights_check(struct model *model, const struct model_session *session,
                       const struct request *request)
{
    const struct model_handle *handle = model_handle(session, request->handle);
    struct model_weight own = model_weigh(model, session->account);
    bool publishes = (request->flags & PAWL_PUBLISH) != 0;
    uint64_t value = publishes ? request->contents.size : 0;
    uint64_t more = 0;
    bool takes_lock = false;
    if (request->method == METHOD_OPEN) {
        more = 384;
        own.handles++;
        takes_lock = own.nodes == model->own_before.nodes || request->lifetime == PAWL_EPHEMERAL;
    } else if (request->method == METHOD_ACQUIRE || publishes) {
        more = request->method == METHOD_ACQUIRE
                   ? weigh_lock(handle->path) + 2 * value
                   : value - (handle->publishes ? handle->value.size : 0);
        takes_lock = request->contents.size <= KIB;
    }
    bool edits_acl = nodes_is_administrator(session) && request->path.size > 0 &&
                     path_is_within(request->path, TEXT("/pawl/acl")) &&
                     model_weigh(model, NULL).bytes <= model->reserve_end;
    bool identifies = request->method == METHOD_IDENTIFY;
    bool takes_item = queues_is_lone_take(request) &&
                      own.bytes <= model->budget - model->budget / 4 + model->budget / 16;
    return judge(model, session->account, more,
                 takes_lock || takes_item || edits_acl || identifies ? MAX(own.handles, 1) : 0);
}
