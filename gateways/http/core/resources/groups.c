/* A member is a file that goes with its session, as in client/recipes/group.c. Its name follows
 * from the session's id, so joining twice makes one member. */
#include "gateways/http/core/resources/groups.h"

#include "common/api/path.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/reports.h"
#include "gateways/http/core/resources/change.h"
#include "gateways/http/core/sessions/names.h"

#include <inttypes.h>
#include <stdio.h>

static void answer_member(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (!http_failed(exchange, outcome))
        http_answer_changed(exchange, *(struct text *)exchange->state, outcome->result.revision);
}

static void replace_member(struct http_exchange *exchange, bool joins)
{
    struct request request = {.method = METHOD_TRANSACT};
    if (!http_read_guards(exchange, &request.sequencer) ||
        !http_require_session(exchange, &request.carried))
        return;
    char name[sizeof "member-" + 16];
    (void)snprintf(name, sizeof name, "member-%016" PRIx64, request.carried.session);
    struct text *path = exchange->state = http_allocate(exchange, sizeof *path);
    *path = http_path_below(exchange, name);
    struct operation steps[] = {
        {PAWL_DO_DELETE, *path},
        {PAWL_DO_CREATE, *path, PAWL_PARENTS, PAWL_WITH_SESSION, exchange->body},
    };
    request.transact.conditions.items = &(struct condition){PAWL_IF_EXISTS, *path};
    request.transact.conditions.count = 1;
    request.transact.then = (operation_array){steps, joins ? 2 : 1};
    request.transact.otherwise = (operation_array){steps + 1, joins ? 1 : 0};
    http_submit(exchange, &request, answer_member);
}

static void put_member(struct http_exchange *exchange)
{
    replace_member(exchange, true);
}

static void delete_member(struct http_exchange *exchange)
{
    replace_member(exchange, false);
}

static void answer_members(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    const struct result *result = &outcome->result;
    json_t *page = json_object(), *members = json_array();
    for (size_t i = 0; i < result->nodes.count; i++) {
        const struct node_entry *node = &result->nodes.items[i];
        if (node->stat.kind != PAWL_KIND_FILE || node->stat.instance == 0) continue;
        json_t *member = json_object();
        json_put_span(member, "name", path_name(node->path));
        json_put_value(member, node->contents);
        json_array_append_new(members, member);
    }
    http_put_page(page, result->revision, result->more,
                  result->next.size > 0 ? path_name(result->next) : TEXT(""));
    json_object_set_new(page, "members", members);
    http_answer_json(exchange, 200, page);
}

static void get_members(struct http_exchange *exchange)
{
    struct request list = {
        .method = METHOD_LIST, .path = exchange->path, .flags = PAWL_WITH_CONTENTS};
    if (!http_paging(exchange, &list) ||
        !http_number(exchange, "at", 1, INT64_MAX, &list.at_revision))
        return;
    const char *name = list.after.data;
    if (list.after.size > 0) list.after = http_path_below(exchange, name);
    if (list.after.size > 0 &&
        (strchr(name, '/') != NULL || path_problem(list.after, false) != NULL))
        http_refuse(exchange, PAWL_INVALID, "?after must be the \"next\" of the page before");
    else
        http_submit(exchange, &list, answer_members);
}

const struct http_route http_groups_routes[] = {
    {"PUT", "/v1/groups", HTTP_PATH, put_member, .max_body = PAWL_MAX_CONTENTS},
    {"DELETE", "/v1/groups", HTTP_PATH, delete_member},
    {"GET", "/v1/groups", HTTP_PATH, get_members, "after limit at"},
    {0},
};
