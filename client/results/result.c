#include "client/results/result.h"

#include "client/results/writers.h"
#include "common/api/advice.h"
#include "common/api/status.h"
#include "common/base/escape.h"

#include <stdlib.h>

#define CHUNK_BYTES ((size_t)16 * 1024)

struct result_chunk {
    struct result_chunk *next;
    _Alignas(uint64_t) char data[];
};

static const struct pawl_stat no_stat = {.writer = ""};

const struct pawl_result library_pending_result = {
    .status = PAWL_PENDING,
    .message = "the cell has not answered yet, and the request may still take effect",
    .path = "",
    .contents = "",
    .stat = &no_stat,
    .sequencer = "",
    .next = "",
};

static void *allocate(struct library_result *store, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > store->spare_size) {
        size_t chunk_size = store->public.count > 0 && size < CHUNK_BYTES ? CHUNK_BYTES : size;
        struct result_chunk *chunk = memory_allocate(sizeof *chunk + chunk_size);
        chunk->next = store->chunks;
        store->chunks = chunk;
        if (chunk_size == size) return chunk->data;
        store->spare = chunk->data;
        store->spare_size = chunk_size;
    }
    store->spare += size;
    store->spare_size -= size;
    return store->spare - size;
}

void library_result_free(struct library_result *store)
{
    while (store->chunks != NULL) {
        struct result_chunk *chunk = store->chunks;
        store->chunks = chunk->next;
        free(chunk);
    }
}

static const char *string(struct library_result *store, struct text text)
{
    if (text.size == 0) return "";
    char *copy = memcpy(allocate(store, text.size + 1), text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

static const char *message_of(struct library_result *store, const struct failure *failure)
{
    if (failure->status == PAWL_OK) return "";
    if (failure->message.size == 0) return status_description(failure->status);
    struct buffer text = {0};
    buffer_append(&text, failure->message.data, failure->message.size);
    buffer_format(&text, "%s", "");
    if (failure->status == PAWL_DENIED) advice_withhold_root(&text);
    char *escaped = escape_copy(bytes_text(buffer_bytes(&text)));
    buffer_free(&text);
    const char *message = string(store, text_of(escaped));
    free(escaped);
    return message;
}

#define KEEP(store, type, ...)                                                                     \
    memcpy(allocate(store, sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

static const struct pawl_acl_entry *copy_acl_list(struct library_result *store,
                                                  acl_entry_array list)
{
    if (list.count == 0) return NULL;
    struct pawl_acl_entry *copy = allocate(store, list.count * sizeof *copy);
    for (size_t i = 0; i < list.count; i++)
        copy[i] = (struct pawl_acl_entry){string(store, list.items[i].scheme),
                                          string(store, list.items[i].id), list.items[i].rights};
    return copy;
}

static void keep_writer(struct pawl_stat *stat)
{
    stat->writer = library_keep_writer((struct text){stat->writer, stat->writer_size});
}

static const struct pawl_stat *copy_stat(struct library_result *store, const struct pawl_stat *stat)
{
    struct pawl_stat *copy = memcpy(allocate(store, sizeof *stat), stat, sizeof *stat);
    keep_writer(copy);
    return copy;
}

static const void *copy_node(struct library_result *store, const void *entry)
{
    const struct node_entry *node = entry;
    const char *path = string(store, node->path);
    const char *slash = strrchr(path, '/');
    struct pawl_node *copy =
        KEEP(store, struct pawl_node, path, slash != NULL ? slash + 1 : path,
             string(store, bytes_text(node->contents)), node->contents.size, node->stat,
             node->status, node->count, copy_acl_list(store, node->acl_list), node->acl_list.count);
    keep_writer(&copy->stat);
    return copy;
}

static const void *copy_change(struct library_result *store, const void *entry)
{
    const struct change_entry *change = entry;
    return KEEP(store, struct pawl_change, change->revision, change->type, change->kind,
                string(store, change->path), string(store, bytes_text(change->contents)),
                change->contents.size, change->token, string(store, change->writer));
}

#define ORIGIN(store, origin)                                                                      \
    .principal = string(store, (origin).principal), .host = string(store, (origin).host),          \
    .label = string(store, (origin).label), .pid = (origin).pid

static const void *copy_claim(struct library_result *store, const void *entry)
{
    const struct claim_entry *claim = entry;
    return KEEP(store, struct pawl_claim, string(store, claim->path), claim->state, claim->mode,
                claim->limit, claim->delay_left_ms, claim->token, claim->session, claim->since_ms,
                ORIGIN(store, claim->origin));
}

static const void *copy_session(struct library_result *store, const void *entry)
{
    const struct session_entry *session = entry;
    return KEEP(store, struct pawl_session_entry, session->session, session->since_ms,
                session->lease_ms, session->lease_left_ms, session->handles,
                ORIGIN(store, session->origin), .evicted = session->evicted,
                .gateway = string(store, session->origin.gateway));
}

static const void *copy_account(struct library_result *store, const void *entry)
{
    const struct quota_entry *quota = entry;
    return KEEP(store, struct pawl_account, string(store, quota->principal), quota->limit,
                quota->used, string(store, quota->roles), quota->certificate_expires_s);
}

static const struct pawl_acl *copy_acl(struct library_result *store, const struct acl_names *acl)
{
    return KEEP(store, struct pawl_acl, string(store, acl->read), string(store, acl->write),
                string(store, acl->change));
}

static const void *copy_event(struct library_result *store, const void *entry)
{
    const struct audit_entry *event = entry;
    return KEEP(store, struct pawl_audit_event, event->revision, event->type, event->mode,
                string(store, event->path), string(store, event->principal), event->session,
                event->time_ms, event->token, string(store, event->subject), event->subject_session,
                event->type == PAWL_AUDIT_ACL ? copy_acl(store, &event->acl) : NULL);
}

static bool is_behind(const struct replica_answer *answer)
{
    const member_array *members = &answer->result.view.members;
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].id == answer->member.id && members->items[i].behind) return true;
    return answer->member.behind;
}

static const void *copy_replica(struct library_result *store, const void *entry)
{
    const struct replica_answer *answer = entry;
    const struct member_entry *member = &answer->member;
    const struct replica_report *report = &answer->result.report;
    return KEEP(
        store, struct pawl_replica, .id = member->id, .status = answer->failure.status,
        .address = string(store, member->address), .message = message_of(store, &answer->failure),
        .voting = member->voting, .replaces = member->replaces, .linked = member->linked,
        .role = report->role, .epoch = answer->result.view.epoch,
        .slot = report->slot != 0 ? report->slot : member->slot,
        .revision = report->revision != 0 ? report->revision : answer->result.revision,
        .sessions = report->sessions, .nodes = report->nodes, .cell_version = report->cell_version,
        .supported_version = report->supported_version, .release = string(store, report->release),
        .certificate_expires_s = report->certificate_expires_s,
        .authority_expires_s = report->authority_expires_s, .checksum = answer->result.checksum,
        .master = answer->result.view.master, .behind = is_behind(answer),
        .certificate_due_s = report->certificate_due_s);
}

static const void *copy_member(struct library_result *store, const void *entry)
{
    return copy_replica(store,
                        &(struct replica_answer){.member = *(const struct member_entry *)entry});
}

static void *copy_list(struct library_result *store, const void *items, size_t count,
                       size_t item_size, const void *(*copy)(struct library_result *, const void *))
{
    store->public.count = count;
    const void **list = (const void **)allocate(store, count * sizeof *list);
    for (size_t i = 0; i < count; i++) list[i] = copy(store, (const char *)items + i * item_size);
    return (void *)list;
}

#define COPY_LIST(store, array, copy)                                                              \
    copy_list(store, (array).items, (array).count, sizeof *(array).items, copy)

static const struct pawl_cell *copy_cell(struct library_result *store,
                                         const struct client_outcome *outcome)
{
    const struct cell_view *view = &outcome->result.view;
    void *replicas = outcome->replicas.count > 0 ? COPY_LIST(store, outcome->replicas, copy_replica)
                                                 : COPY_LIST(store, view->members, copy_member);
    return KEEP(store, struct pawl_cell, view->cell, view->lineage, view->epoch, view->master,
                outcome->result.report.changing, store->public.count, replicas,
                .freeze_left_ms = outcome->result.report.freeze_left_ms,
                .root_openness = outcome->result.report.root_openness,
                .budget_replica = outcome->result.report.budget_replica,
                .budget_bytes = outcome->result.report.budget_bytes,
                .budget_used_bytes = outcome->result.report.budget_used_bytes);
}

static void copy_fields_of_method(struct library_result *store,
                                  const struct client_outcome *outcome)
{
    const struct result *from = &outcome->result;
    struct pawl_result *to = &store->public;
    switch (outcome->method) {
    case METHOD_OPEN:
    case METHOD_GET:
    case METHOD_STAT:
        to->stat = copy_stat(store, &from->stat);
        break;
    case METHOD_CREATE:
    case METHOD_SET:
    case METHOD_LIST:
        if (from->stat.instance != 0) to->stat = copy_stat(store, &from->stat);
        if (outcome->method == METHOD_LIST) to->nodes = COPY_LIST(store, from->nodes, copy_node);
        break;
    case METHOD_TRANSACT:
    case METHOD_READ:
        to->nodes = COPY_LIST(store, from->nodes, copy_node);
        break;
    case METHOD_WATCH:
        to->changes = COPY_LIST(store, outcome->changes, copy_change);
        break;
    case METHOD_LOCKS:
        to->claims = COPY_LIST(store, from->claims, copy_claim);
        break;
    case METHOD_SESSIONS:
        to->sessions = COPY_LIST(store, from->sessions, copy_session);
        break;
    case METHOD_AUDIT:
        to->events = COPY_LIST(store, from->events, copy_event);
        break;
    case METHOD_QUOTAS:
    case METHOD_WHOAMI:
        to->accounts = COPY_LIST(store, from->quotas, copy_account);
        break;
    case METHOD_GET_ACL:
        to->acl = copy_acl(store, &from->acl);
        break;
    case METHOD_ADD_MEMBER:
        to->position = from->replica;
        to->cell = copy_cell(store, outcome);
        break;
    case METHOD_REMOVE_MEMBER:
    case METHOD_HANDOVER:
    case METHOD_STATUS:
    case METHOD_VERIFY:
        to->cell = copy_cell(store, outcome);
        break;
    default:
        break;
    }
}

void library_result_fill(struct library_result *store, const struct client_outcome *outcome,
                         bool is_wanted)
{
    const struct result *from = &outcome->result;
    struct pawl_result *to = &store->public;
    store->spare = store->storage;
    store->spare_size = sizeof store->storage;
    *to = library_pending_result;
    to->status = outcome->failure.status;
    to->message = message_of(store, &outcome->failure);
    to->detail = outcome->failure.detail;
    /* On the wire a vacancy is a result, so that it can carry its revision. */
    if (outcome->method == METHOD_LEADER && to->status == PAWL_OK && from->token == 0) {
        to->status = PAWL_NO_LEADER;
        to->message = status_description(PAWL_NO_LEADER);
        to->revision = from->revision;
    }
    if (!is_wanted || (to->status != PAWL_OK && outcome->replicas.count == 0)) return;
    to->created = from->created;
    to->revision = from->revision;
    to->path = string(store, from->path);
    to->contents = string(store, bytes_text(from->contents));
    to->contents_size = from->contents.size;
    to->token = from->token;
    to->sequencer = string(store, from->sequencer);
    to->position = from->position;
    to->succeeded = from->succeeded;
    to->more = from->more;
    to->next = string(store, from->next);
    copy_fields_of_method(store, outcome);
}
