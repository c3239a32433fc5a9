#include "gateways/http/core/resources/change.h"

#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/reports.h"
#include "gateways/http/core/sessions/names.h"

static bool makes_owned_node(operation_array branch)
{
    for (size_t i = 0; i < branch.count; i++)
        if (branch.items[i].lifetime == PAWL_WITH_SESSION || branch.items[i].type == PAWL_DO_TAKE)
            return true;
    return false;
}

/* In the lane's own session, such a node would live as long as the gateway. */
static bool needs_session(const struct request *request)
{
    if (request->method != METHOD_TRANSACT) return request->lifetime == PAWL_WITH_SESSION;
    return makes_owned_node(request->transact.then) ||
           makes_owned_node(request->transact.otherwise);
}

static bool deletes(operation_array branch, struct text path)
{
    for (size_t i = 0; i < branch.count; i++)
        if (branch.items[i].type == PAWL_DO_DELETE && text_equal(branch.items[i].path, path))
            return true;
    return false;
}

/* That would change its parent, and a new root would have that parent's ACLs. */
static bool deletes_root(const struct request *request, struct text root)
{
    if (request->method != METHOD_TRANSACT)
        return request->method == METHOD_DELETE && text_equal(request->path, root);
    return deletes(request->transact.then, root) || deletes(request->transact.otherwise, root);
}

static struct text subject_of(const struct request *request)
{
    bool has_operation = request->method == METHOD_TRANSACT && request->transact.then.count > 0;
    return has_operation ? request->transact.then.items[0].path : request->path;
}

void http_change(struct http_exchange *exchange, const struct request *request,
                 http_outcome_handler *on_outcome)
{
    struct request change = *request;
    if (deletes_root(request, exchange->context->settings.root))
        http_refuse(exchange, PAWL_INVALID, "the root cannot be deleted; nothing was changed");
    else if (needs_session(request) ? http_require_session(exchange, &change.carried)
                                    : http_read_session(exchange, &change.carried))
        http_submit_write(exchange, subject_of(request), &change, on_outcome);
}

bool http_read_guards(struct http_exchange *exchange, struct text *sequencer)
{
    if (exchange->headers[HTTP_IF_MATCH].data != NULL ||
        exchange->headers[HTTP_IF_NONE_MATCH].data != NULL)
        return http_refuse(exchange, PAWL_INVALID,
                           "this request cannot have If-Match or If-None-Match");
    return sequencer == NULL || http_sequencer(exchange, sequencer);
}

void http_answer_changed(struct http_exchange *exchange, struct text cell_path, uint64_t revision)
{
    json_t *body = json_object();
    http_put_path(exchange, body, cell_path);
    json_put_number(body, "revision", revision);
    http_answer_json(exchange, 200, body);
}

struct text http_path_below(struct http_exchange *exchange, const char *name)
{
    struct text above = exchange->path;
    size_t start = above.size > 1 ? above.size : 0, size = start + 1 + strlen(name);
    char *path = http_allocate(exchange, size + 1);
    memcpy(path, above.data, start);
    path[start] = '/';
    memcpy(path + start + 1, name, size - start);
    return (struct text){path, size};
}
