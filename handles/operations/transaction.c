/* The change transact: conditions, and then one of two lists of operations, at one revision. */
#include "handles/operations/files.h"
#include "handles/operations/handlers.h"
#include "handles/operations/limits.h"
#include "handles/operations/lists.h"
#include "handles/tree/denial.h"
#include "handles/tree/items.h"

#include <stdio.h>

/* The most that an entry of the result takes on the wire beyond its path and contents. */
#define EMPTY_ENTRY_BYTES 24
#define STAT_BYTES 112
#define WRITER_BYTES 8 /* Beyond the name, with the optional fields that then come before it. */
/* A queue's claim holds a session's id, in decimal. */
#define MAX_CLAIM_BYTES 20

/* Finds the node or NULL. Only those who may read the directory above it learn of an absence. */
static enum pawl_status look_up(const struct change *change, struct text path, struct node **node)
{
    struct node *nearest = tree_nearest(change->tree, path);
    *node = nearest->path_size == path.size ? nearest : NULL;
    return denial_require_read(change->tree, nearest, &change->asker, path, change->refusal);
}

static enum pawl_status test(const struct change *change, const struct condition *condition,
                             bool *holds)
{
    if (condition->type == PAWL_IF_SEQUENCER) {
        *holds = locks_find_grant(change->tree, condition->sequencer) != NULL;
        return PAWL_OK;
    }
    struct node *node;
    RETURN_IF_FAILED(look_up(change, condition->path, &node));
    if (node == NULL)
        *holds = condition->type == PAWL_IF_ABSENT;
    else if (condition->type == PAWL_IF_REVISION)
        *holds = node->now.revision == condition->revision;
    else if (condition->type == PAWL_IF_CONTENTS)
        *holds = bytes_equal(contents_bytes(node->now.contents), condition->contents);
    else
        *holds = condition->type == PAWL_IF_EXISTS;
    return PAWL_OK;
}

/* It looks at no item but the first that is free, so its time does not grow with the queue. */
static enum pawl_status take(struct change *change, struct text path, struct node_entry *entry)
{
    struct node *items;
    RETURN_IF_FAILED(look_up(change, path, &items));
    struct node *item = items_first_free(items);
    if (item == NULL) return PAWL_OK;
    if (!change_allows(change, item, RIGHT_READ) ||
        !tree_list_allows(change->tree, item, PAWL_MAY_READ, &change->asker))
        return refuse(change->refusal, PAWL_DENIED,
                      "%.*s may not read the first free item of %.*s: list the others, and claim "
                      "one by its name",
                      TEXT_ARGUMENTS(change->caller->principal), TEXT_ARGUMENTS(path));
    char claim_path[PAWL_MAX_PATH + 1], owner[MAX_CLAIM_BYTES + 1];
    snprintf(claim_path, sizeof claim_path, "%.*s/" QUEUE_CLAIM, TEXT_ARGUMENTS(node_path(item)));
    snprintf(owner, sizeof owner, "%" PRIu64, change->caller->session);
    struct operation creation = {PAWL_DO_CREATE, text_of(claim_path), .lifetime = PAWL_WITH_SESSION,
                                 .contents = text_bytes(text_of(owner))};
    struct node *claim;
    RETURN_IF_FAILED(files_create(change, &creation, 0, &claim));
    *entry = (struct node_entry){node_path(item), node_stat(change->tree, item),
                                 contents_bytes(item->now.contents)};
    return PAWL_OK;
}

static enum pawl_status perform(struct change *change, const struct operation *operation,
                                struct node_entry *entry)
{
    struct node *node = NULL;
    bool created = false;
    switch (operation->type) {
    case PAWL_DO_CREATE:
        RETURN_IF_FAILED(files_create(change, operation, 0, &node));
        entry->path = node_path(node);
        break;
    case PAWL_DO_SET:
        RETURN_IF_FAILED(files_set(change, operation, 0, &node, &created));
        break;
    case PAWL_DO_SET_ACL_LIST:
        RETURN_IF_FAILED(lists_set(change, operation, &node));
        break;
    case PAWL_DO_CHECK:
        RETURN_IF_FAILED(look_up(change, operation->path, &node));
        if (node == NULL) return denial_refuse_missing(operation->path, change->refusal);
        return change_check_generation(change, node, operation, node->now.content_generation);
    case PAWL_DO_DELETE:
        return files_delete_path(change, operation, 0);
    case PAWL_DO_TAKE:
        return take(change, operation->path, entry);
    case PAWL_DO_RESTRICT:
        if (change->source != NULL)
            return refuse(change->refusal, PAWL_INVALID, "a branch can be restricted only once");
        change->source = tree_nearest(change->tree, operation->path)->now.acl;
        return PAWL_OK;
    case PAWL_DO_GET:
        RETURN_IF_FAILED(look_up(change, operation->path, &node));
        if (node != NULL)
            *entry = (struct node_entry){node_path(node), node_stat(change->tree, node),
                                         contents_bytes(node->now.contents)};
        return PAWL_OK;
    default:
        return refuse(change->refusal, PAWL_INVALID, "unknown operation %u", operation->type);
    }
    change_report_stat(change, node, operation->flags, &entry->stat);
    return PAWL_OK;
}

static enum pawl_status check_result_size(const struct change *change, size_t payload, size_t total)
{
    if (payload > PAWL_MAX_TRANSACTION_BYTES)
        return refuse(change->refusal, PAWL_OVER_LIMIT,
                      "the transaction's result is over the limit of 4 MiB: read less at once");
    if (total > change->caller->result_budget && change->accounts->budget->least.bytes != 0)
        return refuse(change->refusal, PAWL_OVER_LIMIT,
                      "the session's unconfirmed results would pass their limit of 16 MiB, or its "
                      "principal's share of the cell's memory: collect earlier results before "
                      "sending this transaction");
    if (total > change->caller->result_budget)
        return refuse(
            change->refusal, PAWL_OVER_LIMIT,
            "the session's unconfirmed results would pass their limit of 16 MiB, or its "
            "principal's 256 MiB: collect earlier results before sending this transaction");
    return PAWL_OK;
}

/* Whether the branch is what the queue recipe sends to take an item: a take alone, or a claim node
 * and a read. */
static bool is_queue_claim(operation_array branch)
{
    if (branch.count == 1) return branch.items[0].type == PAWL_DO_TAKE;
    if (branch.count != 2 || branch.items[1].type != PAWL_DO_GET) return false;
    const struct operation *claim = &branch.items[0];
    return claim->type == PAWL_DO_CREATE && claim->flags == 0 && claim->acl_list.count == 0 &&
           claim->lifetime == PAWL_WITH_SESSION && claim->contents.size <= MAX_CLAIM_BYTES &&
           text_equal(path_name(claim->path), TEXT(QUEUE_CLAIM));
}

enum pawl_status apply_transact(struct change *change)
{
    const struct request *request = change->request;
    struct result *result = change->result;
    result->succeeded = true;
    for (size_t i = 0; i < request->transact.conditions.count && result->succeeded; i++) {
        RETURN_IF_FAILED(test(change, &request->transact.conditions.items[i], &result->succeeded));
        if (!result->succeeded) result->position = i + 1;
    }
    operation_array branch =
        result->succeeded ? request->transact.then : request->transact.otherwise;
    struct buffer *rows = &change->storage->rows;
    rows->size = 0;
    size_t payload = 0;
    size_t overhead = 0;
    for (size_t i = 0; i < branch.count; i++) {
        struct node_entry entry = {0};
        enum pawl_status status = perform(change, &branch.items[i], &entry);
        payload += entry.path.size + entry.contents.size;
        overhead += EMPTY_ENTRY_BYTES + (entry.stat.instance != 0 ? STAT_BYTES : 0);
        if (entry.stat.writer_size > 0) overhead += WRITER_BYTES + entry.stat.writer_size;
        if (status == PAWL_OK) status = check_result_size(change, payload, payload + overhead);
        if (status != PAWL_OK) {
            change->refusal->failure.detail = i + 1;
            return status;
        }
        buffer_append(rows, &entry, sizeof entry);
    }
    result->nodes.items = (struct node_entry *)rows->data;
    result->nodes.count = branch.count;
    change->is_queue_claim = change->tree->cell_version >= CELL_VERSION_2 && is_queue_claim(branch);
    return limits_check(change, (struct usage){0});
}
