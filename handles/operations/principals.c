/* The methods for administrators and about principals: set_quota, revoke, set_counters, quotas
 * and whoami. */
#include "common/api/lineage.h"
#include "common/api/path.h"
#include "handles/access/quota.h"
#include "handles/operations/handlers.h"
#include "handles/tree/denial.h"

/* How far past the master's clock a revocation of "admin" may go. */
#define CLOCK_SKEW_MS ((uint64_t)5 * 60 * 1000)

static enum pawl_status require_administrator(const struct tree *tree, const struct caller *caller,
                                              const char *deed, struct refusal *refusal)
{
    if (acl_is_administrator(tree->acls, caller->principal)) return PAWL_OK;
    return refuse(refusal, PAWL_DENIED,
                  "%.*s may not %s: ask an administrator, or to be listed in " ACL_DIRECTORY
                  "/" ADMINISTRATOR,
                  TEXT_ARGUMENTS(caller->principal), deed);
}

static void audit_act(struct change *change, enum pawl_audit_type type)
{
    editor_audit(&change->editor, &(struct trail_event){.type = type,
                                                        .actor = change->editor.actor,
                                                        .name = change->request->principal});
}

enum pawl_status apply_set_quota(struct change *change)
{
    const struct request *request = change->request;
    RETURN_IF_FAILED(
        require_administrator(change->tree, change->caller, "set quotas", change->refusal));
    quota_set(change->accounts, request->principal, &request->set_quota.quota,
              (request->flags & PAWL_RESET) != 0);
    audit_act(change, PAWL_AUDIT_QUOTA);
    return PAWL_OK;
}

enum pawl_status apply_revoke(struct change *change)
{
    const struct request *request = change->request;
    RETURN_IF_FAILED(require_administrator(change->tree, change->caller, "revoke certificates",
                                           change->refusal));
    uint64_t now_ms = change->caller->time_ms;
    uint64_t before_us = request->revoke.issued_before_us;
    if (before_us == 0) before_us = now_ms * 1000;
    /* A revocation cannot be taken back. One of "admin" that went far into the future would lock
     * out even whoever holds the CA and can issue a new certificate. */
    if (text_equal(request->principal, TEXT(ADMINISTRATOR)) &&
        before_us / 1000 > now_ms + CLOCK_SKEW_MS)
        return refuse(change->refusal, PAWL_INVALID,
                      "that would revoke certificates of " ADMINISTRATOR " that are not yet "
                      "issued: check this machine's clock against the master's");
    accounts_revoke(change->accounts, request->principal, before_us);
    audit_act(change, PAWL_AUDIT_REVOKED);
    return PAWL_OK;
}

static enum pawl_status check_jump(const struct change *change, uint64_t revision)
{
    const struct tree *tree = change->tree;
    uint64_t highest =
        lineage_highest_jump(tree->root->instance - 1, change->caller->time_ms * 1000);
    if (revision <= MAX(tree->revision, highest)) return PAWL_OK;
    return refuse(change->refusal, PAWL_OVER_LIMIT,
                  "the revision cannot be raised past %" PRIu64 ", or a restore of an earlier "
                  "backup could repeat tokens: make a new cell with \"pawl init --first-revision "
                  "%" PRIu64 "\"",
                  highest, revision);
}

/* This does no more than making and deleting children would, so it takes the right to make one. */
static enum pawl_status skip_numbers(struct change *change, uint64_t next)
{
    struct text path = change->request->path;
    struct node *node = tree_find(change->tree, path);
    if (node == NULL) return change_refuse_absent(change, RIGHT_WRITE, path, path);
    RETURN_IF_FAILED(change_require(change, node, RIGHT_WRITE));
    RETURN_IF_FAILED(change_require_listed(change, node, PAWL_MAY_CREATE));
    if (next > MAX_ORDINARY_COUNTER || !node_takes_children(node))
        RETURN_IF_FAILED(require_administrator(change->tree, change->caller, "set that counter",
                                               change->refusal));
    struct node_counters counters = {.children_created = MAX(next, node_children(node).created)};
    editor_set_counters(&change->editor, node, &counters);
    return PAWL_OK;
}

enum pawl_status apply_set_counters(struct change *change)
{
    const struct request *request = change->request;
    struct tree *tree = change->tree;
    const struct node_counters *given = &request->set_counters.counters;
    uint64_t others = given->content_generation | given->acl_generation | given->created_ms |
                      given->modified_ms | request->set_counters.least_revision;
    if (given->children_created != 0 && others == 0)
        return skip_numbers(change, given->children_created);
    RETURN_IF_FAILED(require_administrator(tree, change->caller, "set counters", change->refusal));
    struct node *node = tree_find(tree, request->path);
    if (node == NULL) return denial_refuse_missing(request->path, change->refusal);
    RETURN_IF_FAILED(check_jump(change, request->set_counters.least_revision));
    tree->revision = MAX(tree->revision, request->set_counters.least_revision);
    change->result->revision = tree->revision;
    editor_set_counters(&change->editor, node, given);
    return PAWL_OK;
}

static struct quota_entry *add_row(const struct read *read, struct text principal)
{
    const struct account *account = accounts_find(read->accounts, principal);
    struct quota_entry row = {
        .principal = principal,
        .limit = quota_in_force(read->accounts, read->tree->acls, principal, account)};
    row.limit.bytes = MIN(row.limit.bytes, account_share(account, read->accounts->budget));
    if (account != NULL) {
        row.used.nodes = account->used.nodes;
        row.used.bytes = account->used.bytes;
        row.used.handles = account->used.handles;
    }
    struct buffer *rows = &read->storage->rows;
    buffer_append(rows, &row, sizeof row);
    read->result->quotas.items = (struct quota_entry *)rows->data;
    return &read->result->quotas.items[read->result->quotas.count++];
}

static void add_page(const struct read *read)
{
    size_t room = read_page_limit(read);
    struct account key = {.principal = read->request->after};
    struct text last = {0};
    for (struct account *account = TREE_FROM(account_tree, &read->accounts->all, &key);
         account != NULL; account = RB_NEXT(account_tree, , account)) {
        if (account_is_blank(account) || text_equal(account->principal, key.principal)) continue;
        if (room-- == 0) {
            read->result->more = true;
            read->result->next = last;
            return;
        }
        add_row(read, account->principal);
        last = account->principal;
    }
}

enum pawl_status read_quotas(const struct read *read)
{
    struct result_storage *storage = read->storage;
    struct text own = read->caller->principal, asked = read->request->principal;
    bool sees_all = acl_may_act_as(read->tree->acls, ROLE_MONITOR, own);
    if (asked.size == 0 && sees_all) {
        add_page(read);
    } else {
        struct text whose = asked.size > 0 ? asked : own;
        if (!sees_all && !text_equal(whose, own) && !text_equal(whose, TEXT(PAWL_DEFAULT_QUOTA)))
            RETURN_IF_FAILED(require_administrator(read->tree, read->caller, "read another's quota",
                                                   read->refusal));
        buffer_append(&storage->text, whose.data, whose.size);
        add_row(read, bytes_text(buffer_bytes(&storage->text)));
    }
    return PAWL_OK;
}

enum pawl_status read_whoami(const struct read *read)
{
    struct text principal = read->caller->principal;
    struct buffer *roles = &read->storage->text;
    if (acl_is_administrator(read->tree->acls, principal)) buffer_format(roles, ADMINISTRATOR);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (acl_has_role(read->tree->acls, role, principal))
            buffer_format(roles, "%s%s", roles->size > 0 ? " " : "", role_name(role));
    add_row(read, principal)->roles = bytes_text(buffer_bytes(roles));
    return PAWL_OK;
}
