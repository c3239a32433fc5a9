#include "gateways/http/core/resources/operations.h"

#include "client/json/reports.h"
#include "client/results/result.h"
#include "common/base/duration.h"
#include "gateways/http/core/base/answer.h"
#include "gateways/http/core/base/input.h"
#include "gateways/http/core/base/lanes.h"
#include "gateways/http/core/base/paths.h"
#include "gateways/http/core/base/reports.h"

/* One page of a report. */
struct sheet {
    const char *key;
    /* NULL for an entry that the caller has asked to leave out. */
    json_t *(*entry_json)(struct http_exchange *exchange, const struct pawl_result *page,
                          size_t index);
    uint64_t only_session;
    bool is_exact;
};

static void answer_page(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    const struct sheet *sheet = exchange->state;
    struct library_result store = {0};
    library_result_fill(&store, outcome, true);
    json_t *page = json_object(), *entries = json_array();
    for (size_t i = 0; i < store.public.count; i++) {
        json_t *entry = sheet->entry_json(exchange, &store.public, i);
        if (entry != NULL) json_array_append_new(entries, entry);
    }
    library_result_free(&store);
    http_put_page(page, outcome->result.revision, outcome->result.more, outcome->result.next);
    json_object_set_new(page, sheet->key, entries);
    http_answer_json(exchange, 200, page);
}

static void ask_for_page(struct http_exchange *exchange, struct request *request,
                         struct sheet sheet)
{
    exchange->state = memcpy(http_allocate(exchange, sizeof sheet), &sheet, sizeof sheet);
    if (http_paging(exchange, request)) http_submit(exchange, request, answer_page);
}

/* Sessions and quotas have no path, so a root could not confine them. */
static bool check_whole_cell(struct http_exchange *exchange)
{
    return http_has_whole_cell(exchange->context) ||
           http_refuse(exchange, PAWL_DENIED,
                       "that is about the whole cell, and this gateway serves only its --root");
}

static json_t *claim_at(struct http_exchange *exchange, const struct pawl_result *page,
                        size_t index)
{
    const struct sheet *sheet = exchange->state;
    const struct pawl_claim *claim = page->claims[index];
    if (sheet->only_session != 0 && claim->session != sheet->only_session) return NULL;
    json_t *object = claim_json(claim, http_wall_ms(exchange->context));
    http_put_path(exchange, object, text_of(claim->path));
    return object;
}

static void get_locks(struct http_exchange *exchange)
{
    struct sheet sheet = {"locks", claim_at};
    bool is_recursive = false;
    if (!http_flag(exchange, "recursive", &is_recursive) ||
        !http_number(exchange, "session", 1, INT64_MAX, &sheet.only_session))
        return;
    ask_for_page(exchange,
                 &(struct request){.method = METHOD_LOCKS,
                                   .path = exchange->path,
                                   .flags = is_recursive ? PAWL_RECURSIVE : 0},
                 sheet);
}

static json_t *session_at(struct http_exchange *exchange, const struct pawl_result *page,
                          size_t index)
{
    return session_json(page->sessions[index], http_wall_ms(exchange->context));
}

static void get_sessions(struct http_exchange *exchange)
{
    if (!check_whole_cell(exchange)) return;
    ask_for_page(exchange, &(struct request){.method = METHOD_SESSIONS},
                 (struct sheet){"sessions", session_at});
}

static json_t *account_at(struct http_exchange *exchange, const struct pawl_result *page,
                          size_t index)
{
    (void)exchange;
    return account_json(page->accounts[index]);
}

static void get_quotas(struct http_exchange *exchange)
{
    if (!check_whole_cell(exchange)) return;
    ask_for_page(exchange, &(struct request){.method = METHOD_QUOTAS},
                 (struct sheet){"quotas", account_at});
}

static json_t *event_at(struct http_exchange *exchange, const struct pawl_result *page,
                        size_t index)
{
    const struct sheet *sheet = exchange->state;
    const struct pawl_audit_event *event = page->events[index];
    if (sheet->is_exact && !text_equal(text_of(event->path), exchange->path)) return NULL;
    json_t *object = audit_event_json(event);
    http_put_path(exchange, object, text_of(event->path));
    return object;
}

static void get_audit(struct http_exchange *exchange)
{
    struct sheet sheet = {"events", event_at};
    struct request request = {.method = METHOD_AUDIT, .path = exchange->path};
    uint64_t *from = &request.audit.from_revision;
    if (!http_flag(exchange, "exact", &sheet.is_exact) ||
        !http_number(exchange, "from", 0, INT64_MAX, from))
        return;
    /* To the cell, zero is the oldest kept. Here it is the beginning. */
    if (*from == 0 && http_parameter(exchange, "from") != NULL) *from = 1;
    ask_for_page(exchange, &request, sheet);
}

static void answer_whoami(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    struct library_result store = {0};
    library_result_fill(&store, outcome, true);
    json_t *body = store.public.count == 1 ? whoami_json(store.public.accounts[0]) : json_object();
    library_result_free(&store);
    /* The cell has seen only the gateway's certificate. */
    if (exchange->caller.principal.size > 0)
        json_put_text(body, "certificate_expires_at", time_words(exchange->caller.expires_s).text);
    json_put_span(body, "root", exchange->context->settings.root);
    http_answer_json(exchange, 200, body);
}

static void get_whoami(struct http_exchange *exchange)
{
    http_submit(exchange, &(struct request){.method = METHOD_WHOAMI}, answer_whoami);
}

static void answer_eviction(struct http_exchange *exchange, const struct client_outcome *outcome)
{
    if (http_failed(exchange, outcome)) return;
    json_t *body = json_object();
    json_put_number(body, "session", *(const uint64_t *)exchange->state);
    http_answer_json(exchange, 200, body);
}

static void post_eviction(struct http_exchange *exchange)
{
    if (!check_whole_cell(exchange)) return;
    uint64_t *session = exchange->state = http_allocate(exchange, sizeof *session);
    if (number_parse(exchange->name.data, session))
        http_submit(exchange, &(struct request){.method = METHOD_EVICT, .evict.session = *session},
                    answer_eviction);
    else
        http_refuse(exchange, PAWL_INVALID, "give the session's number, as /v1/sessions lists it");
}

const struct http_route http_operations_routes[] = {
    {"GET", "/v1/locks", HTTP_PATH, get_locks, "recursive session after limit"},
    {"GET", "/v1/sessions", HTTP_NOTHING, get_sessions, "after limit"},
    {"GET", "/v1/quotas", HTTP_NOTHING, get_quotas, "after limit"},
    {"GET", "/v1/audit", HTTP_PATH, get_audit, "exact from after limit"},
    {"GET", "/v1/whoami", HTTP_NOTHING, get_whoami},
    {"POST", "/v1/evict", HTTP_NAME, post_eviction},
    {0},
};
