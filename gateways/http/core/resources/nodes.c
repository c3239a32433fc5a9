#include "gateways/http/core/resources/nodes.h"

#include "client/json/nodes.h"
#include "common/api/path.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/paths.h"
#include "gateways/http/core/base/reports.h"
#include "gateways/http/core/resources/change.h"

/* What If-Match or If-None-Match says. */
struct match {
    bool is_given;
    bool is_any; /* "*" */
    uint64_t revision;
};

struct node_reading {
    struct request request;
    struct match wanted;
    struct match unwanted;
    bool is_raw;
};

static bool read_match(struct http_exchange *exchange, enum http_header header, struct match *match)
{
    struct text given = exchange->headers[header];
    *match = (struct match){given.data != NULL, text_equal(given, TEXT("*"))};
    return match->is_any || http_header_revision(exchange, header, &match->revision);
}

static bool matches(struct match match, uint64_t revision)
{
    return match.is_given && (match.is_any || match.revision == revision);
}

static void answer_node(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    const struct node_reading *reading = exchange->state;
    const struct result *result = &outcome->result;
    uint64_t revision = result->stat.revision;
    if (reading->wanted.is_given && !matches(reading->wanted, revision)) {
        http_fail(exchange, &(struct failure){PAWL_WRONG_REVISION, .detail = revision});
    } else if (matches(reading->unwanted, revision)) {
        struct words tag = http_tag(revision);
        http_answer(exchange,
                    &(struct http_answer){304, NULL, &(struct http_field){"ETag", tag.text}, 1});
    } else if (reading->is_raw) {
        /* Whatever the bytes are, a browser saves them and does not show them. */
        struct words tag = http_tag(revision);
        struct http_field fields[] = {{"ETag", tag.text}, {"Content-Disposition", "attachment"}};
        http_answer(exchange, &(struct http_answer){200, "application/octet-stream", fields,
                                                    COUNT_OF(fields), result->contents});
    } else {
        struct json_fields node = {.text = &exchange->context->output};
        node_fields(&node, http_path_from_cell(exchange->context, exchange->path), &result->stat);
        fields_number(&node, "cell_revision", result->revision);
        if (reading->request.method == METHOD_GET) fields_value(&node, result->contents);
        fields_end(&node);
        struct words tag = http_tag(revision);
        http_answer_output(exchange, 200, (struct http_field){"ETag", tag.text});
    }
}

static void answer_listing(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    const struct result *result = &outcome->result;
    json_t *page = json_object(), *nodes = json_array();
    for (size_t i = 0; i < result->nodes.count; i++) {
        const struct node_entry *entry = &result->nodes.items[i];
        json_t *node = http_node_json(exchange, entry->path, &entry->stat);
        json_put_span(node, "name", path_name(entry->path));
        json_array_append_new(nodes, node);
    }
    http_put_path(exchange, page, exchange->path);
    http_put_page(page, result->revision, result->more,
                  result->next.size > 0 ? path_name(result->next) : TEXT(""));
    json_object_set_new(page, "nodes", nodes);
    http_answer_json(exchange, 200, page);
}

static void send_read(struct http_exchange *exchange)
{
    const struct request *request = &((struct node_reading *)exchange->state)->request;
    http_submit(exchange, request, request->method == METHOD_LIST ? answer_listing : answer_node);
}

/* Reading at the revision of the check makes the two one step. */
static void on_fence_checked(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    struct request *request = &((struct node_reading *)exchange->state)->request;
    if (request->at_revision == 0) request->at_revision = outcome->result.revision;
    http_continue(exchange, send_read);
}

/* The cell's cursor is a child's path. A caller gives only the name. */
static bool place_cursor(struct http_exchange *exchange, struct request *request)
{
    struct text name = request->after;
    if (name.size == 0) return true;
    size_t start = exchange->path.size > 1 ? exchange->path.size : 0;
    char *path = http_allocate(exchange, start + 1 + name.size);
    memcpy(path, exchange->path.data, start);
    path[start] = '/';
    memcpy(path + start + 1, name.data, name.size);
    request->after = (struct text){path, start + 1 + name.size};
    return (strchr(name.data, '/') == NULL && path_problem(request->after, false) == NULL) ||
           http_refuse(exchange, PAWL_INVALID, "?after must be a name that a child could have");
}

static bool choose_read(struct http_exchange *exchange, struct node_reading *reading)
{
    struct request *request = &reading->request;
    bool lists = false, stats = false;
    if (!http_flag(exchange, "list", &lists) || !http_flag(exchange, "stat", &stats) ||
        !http_flag(exchange, "raw", &reading->is_raw) || !http_paging(exchange, request))
        return false;
    if (lists + stats + reading->is_raw > 1)
        return http_refuse(exchange, PAWL_INVALID, "give only one of ?list, ?stat and ?raw");
    if (!lists && (request->after.size > 0 || request->page_limit > 0))
        return http_refuse(exchange, PAWL_INVALID, "?after and ?limit need ?list");
    if (lists && reading->wanted.is_given)
        return http_refuse(exchange, PAWL_INVALID, "a listing has no ETag for If-Match; use ?at");
    request->method = lists ? METHOD_LIST : stats ? METHOD_STAT : METHOD_GET;
    if (request->method == METHOD_GET &&
        text_equal(exchange->headers[HTTP_ACCEPT], TEXT("application/octet-stream")))
        reading->is_raw = true;
    return place_cursor(exchange, request);
}

static void get_node(struct http_exchange *exchange)
{
    struct node_reading *reading = exchange->state = http_allocate(exchange, sizeof *reading);
    struct text sequencer = {0};
    reading->request.path = exchange->path;
    if (!http_number(exchange, "at", 1, INT64_MAX, &reading->request.at_revision) ||
        !read_match(exchange, HTTP_IF_MATCH, &reading->wanted) ||
        !read_match(exchange, HTTP_IF_NONE_MATCH, &reading->unwanted) ||
        !http_sequencer(exchange, &sequencer) || !choose_read(exchange, reading))
        return;
    if (sequencer.size == 0)
        send_read(exchange);
    else
        http_submit(exchange, &(struct request){.method = METHOD_CHECK, .sequencer = sequencer},
                    on_fence_checked);
}

static void answer_change(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    const struct failure *failure = &outcome->failure;
    bool has_match = exchange->headers[HTTP_IF_MATCH].data != NULL;
    bool has_guard = has_match || exchange->headers[HTTP_IF_NONE_MATCH].data != NULL;
    const enum method *method = exchange->state;
    bool is_missed = *method == METHOD_CREATE ? failure->status == PAWL_EXISTS && has_guard
                                              : failure->status == PAWL_NOT_FOUND && has_match;
    if (is_missed) http_answer_json(exchange, 412, http_failure_json(failure));
    if (is_missed || http_failed(exchange, outcome)) return;
    json_t *body = json_object();
    http_put_path(exchange, body, exchange->path);
    json_put_number(body, "revision", outcome->result.revision);
    if (*method == METHOD_DELETE) {
        http_answer_json(exchange, 200, body);
        return;
    }
    json_put_flag(body, "created", *method == METHOD_CREATE || outcome->result.created);
    http_answer_tagged(exchange, 200, body, outcome->result.revision);
}

static void send_change(struct http_exchange *exchange, struct request *request)
{
    if (!http_sequencer(exchange, &request->sequencer)) return;
    enum method *method = exchange->state = http_allocate(exchange, sizeof *method);
    *method = request->method;
    request->path = exchange->path;
    http_change(exchange, request, answer_change);
}

static void put_node(struct http_exchange *exchange)
{
    struct match wanted, unwanted;
    bool makes_parents = false, is_directory = false;
    if (!http_flag(exchange, "parents", &makes_parents) ||
        !http_flag(exchange, "directory", &is_directory) ||
        !read_match(exchange, HTTP_IF_MATCH, &wanted) ||
        !read_match(exchange, HTTP_IF_NONE_MATCH, &unwanted))
        return;
    /* As with --if-revision, zero stands for a node that is absent. */
    bool must_exist = wanted.is_any || wanted.revision != 0;
    bool must_be_new = is_directory || unwanted.is_given || (wanted.is_given && !must_exist);
    struct request request = {.method = must_be_new ? METHOD_CREATE : METHOD_SET,
                              .contents = exchange->body,
                              .if_revision = wanted.revision};
    if (is_directory) request.flags |= PAWL_DIRECTORY;
    if (makes_parents && !must_exist) request.flags |= PAWL_PARENTS;
    if (!must_be_new && !must_exist) request.flags |= PAWL_CREATE;
    if (unwanted.is_given && !unwanted.is_any)
        http_refuse(exchange, PAWL_INVALID, "in a write, If-None-Match can only be *");
    else if (must_exist && must_be_new)
        http_refuse(exchange, PAWL_INVALID,
                    "If-Match needs a node that exists, so it cannot go with %s",
                    is_directory ? "?directory" : "If-None-Match");
    else
        send_change(exchange, &request);
}

static void delete_node(struct http_exchange *exchange)
{
    struct match wanted;
    if (!read_match(exchange, HTTP_IF_MATCH, &wanted)) return;
    if (exchange->headers[HTTP_IF_NONE_MATCH].data != NULL)
        http_refuse(exchange, PAWL_INVALID, "a delete cannot have If-None-Match");
    else if (wanted.is_given && !wanted.is_any && wanted.revision == 0)
        http_refuse(exchange, PAWL_WRONG_REVISION, "no node is at revision 0; nothing was changed");
    else
        send_change(exchange,
                    &(struct request){.method = METHOD_DELETE, .if_revision = wanted.revision});
}

const struct http_route http_nodes_routes[] = {
    {"GET", "/v1/nodes", HTTP_PATH, get_node, "at stat raw list after limit"},
    {"PUT", "/v1/nodes", HTTP_PATH, put_node, "parents directory", PAWL_MAX_CONTENTS},
    {"DELETE", "/v1/nodes", HTTP_PATH, delete_node},
    {0},
};
