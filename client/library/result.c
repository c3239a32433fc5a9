/* Copies an outcome into its call, in the public form. A small one fits inside the call itself. */
#include "client/library/shell.h"
#include "common/api/status.h"
#include "common/base/escape.h"

#include <stdlib.h>

#define CHUNK_BYTES ((size_t)16 * 1024)

struct result_chunk {
    struct result_chunk *next;
    _Alignas(uint64_t) char data[];
};

static const struct pawl_stat no_stat;

const struct pawl_result shell_pending_result = {
    .status = PAWL_PENDING,
    .message = "the cell has not answered yet, and the request may still take effect",
    .path = "",
    .contents = "",
    .stat = &no_stat,
    .sequencer = "",
    .next = "",
};

static void *allocate(struct pawl_call *call, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > call->spare_size) {
        size_t chunk_size = call->result.count > 0 && size < CHUNK_BYTES ? CHUNK_BYTES : size;
        struct result_chunk *chunk = memory_allocate(sizeof *chunk + chunk_size);
        chunk->next = call->chunks;
        call->chunks = chunk;
        if (chunk_size == size) return chunk->data;
        call->spare = chunk->data;
        call->spare_size = chunk_size;
    }
    call->spare += size;
    call->spare_size -= size;
    return call->spare - size;
}

void shell_result_free(struct pawl_call *call)
{
    while (call->chunks != NULL) {
        struct result_chunk *chunk = call->chunks;
        call->chunks = chunk->next;
        free(chunk);
    }
}

static const char *string(struct pawl_call *call, struct text text)
{
    if (text.size == 0) return "";
    char *copy = memcpy(allocate(call, text.size + 1), text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

static const char *message_of(struct pawl_call *call, const struct failure *failure)
{
    if (failure->status == PAWL_OK) return "";
    if (failure->message.size == 0) return status_description(failure->status);
    char *escaped = escape_copy(failure->message);
    const char *message = string(call, text_of(escaped));
    free(escaped);
    return message;
}

#define KEEP(call, type, ...)                                                                      \
    memcpy(allocate(call, sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

static const void *copy_node(struct pawl_call *call, const void *entry)
{
    const struct node_entry *node = entry;
    const char *path = string(call, node->path);
    const char *slash = strrchr(path, '/');
    return KEEP(call, struct pawl_node, path, slash != NULL ? slash + 1 : path,
                string(call, bytes_text(node->contents)), node->contents.size, node->stat);
}

static const void *copy_change(struct pawl_call *call, const void *entry)
{
    const struct change_entry *change = entry;
    return KEEP(call, struct pawl_change, change->revision, change->type, change->kind,
                string(call, change->path), string(call, bytes_text(change->contents)),
                change->contents.size, change->token);
}

#define ORIGIN(call, origin)                                                                       \
    .principal = string(call, (origin).principal), .host = string(call, (origin).host),            \
    .label = string(call, (origin).label), .pid = (origin).pid

static const void *copy_claim(struct pawl_call *call, const void *entry)
{
    const struct claim_entry *claim = entry;
    return KEEP(call, struct pawl_claim, string(call, claim->path), claim->state, claim->mode,
                claim->limit, claim->delay_left_ms, claim->token, claim->session, claim->since_ms,
                ORIGIN(call, claim->origin));
}

static const void *copy_session(struct pawl_call *call, const void *entry)
{
    const struct session_entry *session = entry;
    return KEEP(call, struct pawl_session_entry, session->session, session->since_ms,
                session->lease_ms, session->lease_left_ms, session->handles,
                ORIGIN(call, session->origin), .evicted = session->evicted);
}

static const void *copy_account(struct pawl_call *call, const void *entry)
{
    const struct quota_entry *quota = entry;
    return KEEP(call, struct pawl_account, string(call, quota->principal), quota->limit,
                quota->used);
}

static bool is_behind(const struct replica_answer *answer)
{
    const member_array *members = &answer->result.view.members;
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].id == answer->member.id && members->items[i].behind) return true;
    return answer->member.behind;
}

static const void *copy_replica(struct pawl_call *call, const void *entry)
{
    const struct replica_answer *answer = entry;
    const struct member_entry *member = &answer->member;
    const struct replica_report *report = &answer->result.report;
    return KEEP(
        call, struct pawl_replica, .id = member->id, .status = answer->failure.status,
        .address = string(call, member->address), .message = message_of(call, &answer->failure),
        .voting = member->voting, .replaces = member->replaces, .linked = member->linked,
        .role = report->role, .epoch = answer->result.view.epoch,
        .slot = report->slot != 0 ? report->slot : member->slot,
        .revision = report->revision != 0 ? report->revision : answer->result.revision,
        .sessions = report->sessions, .nodes = report->nodes, .cell_version = report->cell_version,
        .supported_version = report->supported_version, .release = string(call, report->release),
        .certificate_expires_s = report->certificate_expires_s,
        .authority_expires_s = report->authority_expires_s, .checksum = answer->result.checksum,
        .master = answer->result.view.master, .behind = is_behind(answer));
}

static const void *copy_member(struct pawl_call *call, const void *entry)
{
    return copy_replica(call,
                        &(struct replica_answer){.member = *(const struct member_entry *)entry});
}

static void *copy_list(struct pawl_call *call, const void *items, size_t count, size_t item_size,
                       const void *(*copy)(struct pawl_call *, const void *))
{
    call->result.count = count;
    const void **list = (const void **)allocate(call, count * sizeof *list);
    for (size_t i = 0; i < count; i++) list[i] = copy(call, (const char *)items + i * item_size);
    return (void *)list;
}

#define COPY_LIST(call, array, copy)                                                               \
    copy_list(call, (array).items, (array).count, sizeof *(array).items, copy)

static const struct pawl_cell *copy_cell(struct pawl_call *call,
                                         const struct client_outcome *outcome)
{
    const struct cell_view *view = &outcome->result.view;
    void *replicas = outcome->replicas.count > 0 ? COPY_LIST(call, outcome->replicas, copy_replica)
                                                 : COPY_LIST(call, view->members, copy_member);
    return KEEP(call, struct pawl_cell, view->cell, view->lineage, view->epoch, view->master,
                outcome->result.report.changing, call->result.count, replicas,
                .freeze_left_ms = outcome->result.report.freeze_left_ms,
                .root_openness = outcome->result.report.root_openness,
                .budget_replica = outcome->result.report.budget_replica,
                .budget_bytes = outcome->result.report.budget_bytes,
                .budget_used_bytes = outcome->result.report.budget_used_bytes);
}

static void copy_particulars(struct pawl_call *call, const struct client_outcome *outcome)
{
    const struct result *from = &outcome->result;
    struct pawl_result *to = &call->result;
    switch (outcome->method) {
    case METHOD_OPEN:
    case METHOD_GET:
    case METHOD_STAT:
        to->stat = memcpy(allocate(call, sizeof from->stat), &from->stat, sizeof from->stat);
        break;
    case METHOD_LIST:
    case METHOD_TRANSACT:
        to->nodes = COPY_LIST(call, from->nodes, copy_node);
        break;
    case METHOD_WATCH:
        to->changes = COPY_LIST(call, outcome->changes, copy_change);
        break;
    case METHOD_LOCKS:
        to->claims = COPY_LIST(call, from->claims, copy_claim);
        break;
    case METHOD_SESSIONS:
        to->sessions = COPY_LIST(call, from->sessions, copy_session);
        break;
    case METHOD_QUOTAS:
        to->accounts = COPY_LIST(call, from->quotas, copy_account);
        break;
    case METHOD_GET_ACL:
        to->acl = KEEP(call, struct pawl_acl, string(call, from->acl.read),
                       string(call, from->acl.write), string(call, from->acl.change));
        break;
    case METHOD_ADD_MEMBER:
        to->position = from->replica;
        to->cell = copy_cell(call, outcome);
        break;
    case METHOD_REMOVE_MEMBER:
    case METHOD_HANDOVER:
    case METHOD_STATUS:
    case METHOD_VERIFY:
        to->cell = copy_cell(call, outcome);
        break;
    default:
        break;
    }
}

void shell_result_fill(struct pawl_call *call, const struct client_outcome *outcome)
{
    const struct result *from = &outcome->result;
    struct pawl_result *to = &call->result;
    call->spare = call->storage;
    call->spare_size = sizeof call->storage;
    *to = shell_pending_result;
    to->status = outcome->failure.status;
    to->message = message_of(call, &outcome->failure);
    to->detail = outcome->failure.detail;
    /* On the wire a vacancy is a result, so that it can carry its revision. */
    if (outcome->method == METHOD_LEADER && to->status == PAWL_OK && from->token == 0) {
        to->status = PAWL_NO_LEADER;
        to->message = status_description(PAWL_NO_LEADER);
        to->revision = from->revision;
    }
    if (!call->wants_result || (to->status != PAWL_OK && outcome->replicas.count == 0)) return;
    to->created = from->created;
    to->revision = from->revision;
    to->path = string(call, from->path);
    to->contents = string(call, bytes_text(from->contents));
    to->contents_size = from->contents.size;
    to->token = from->token;
    to->sequencer = string(call, from->sequencer);
    to->position = from->position;
    to->succeeded = from->succeeded;
    to->more = from->more;
    to->next = string(call, from->next);
    copy_particulars(call, outcome);
}
