#include "handles/operations/lists.h"

#include "handles/operations/handlers.h"
#include "handles/operations/limits.h"

/* Inheritance and `auth` put far more in records than the request held. */
#define MAX_LIST_BYTES_PER_CHANGE ((size_t)16 << 20)

enum pawl_status lists_draft(const struct change *change, const struct operation *operation,
                             struct list_draft *draft)
{
    const struct asker *asker = &change->asker;
    return acl_list_draft(draft, operation->acl_list, asker->credentials,
                          acl_is_believed(change->tree->acls, asker->principal), change->refusal);
}

enum pawl_status lists_check_node(struct change *change, const struct node *node)
{
    size_t bytes = acl_list_bytes(node->now.acl);
    if (bytes == 0) return PAWL_OK;
    if (path_is_within(node_path(node), TEXT(RESERVED_DIRECTORY)))
        return refuse(change->refusal, PAWL_INVALID,
                      "ACL lists do not apply under " RESERVED_DIRECTORY
                      ", which decides who is an administrator: choose another path");
    change->list_bytes += bytes;
    if (change->list_bytes <= MAX_LIST_BYTES_PER_CHANGE) return PAWL_OK;
    return refuse(
        change->refusal, PAWL_OVER_LIMIT,
        "the ACL lists of the transaction's nodes are over the limit of 16 MiB: split it");
}

/* A grant gives no right to change an ACL's names, so the right to write stands in for it here. */
enum pawl_status lists_set(struct change *change, const struct operation *operation,
                           struct node **found)
{
    struct list_draft draft;
    RETURN_IF_FAILED(lists_draft(change, operation, &draft));
    struct node *node = *found = tree_find(change->tree, operation->path);
    if (node == NULL)
        return change_refuse_absent(change, RIGHT_WRITE, operation->path, operation->path);
    RETURN_IF_FAILED(change_require(change, node, RIGHT_WRITE));
    RETURN_IF_FAILED(change_require_listed(change, node, PAWL_MAY_ADMINISTER));
    RETURN_IF_FAILED(change_check_generation(change, node, operation, node->now.acl_generation));
    size_t bytes_before = acl_list_bytes(node->now.acl);
    struct acl *inherited = node->parent != NULL ? node->parent->now.acl : NULL;
    editor_set_acl(&change->editor, node,
                   acl_share_or_make(change->tree->acls, inherited, acl_names_of(node->now.acl),
                                     draft.entries));
    struct account *creator = tree_creator(change->tree, node);
    if (acl_list_bytes(node->now.acl) > bytes_before && creator != change->account)
        RETURN_IF_FAILED(limits_check_share(change, creator));
    return lists_check_node(change, node);
}

enum pawl_status apply_identify(struct change *change)
{
    credential_array given = change->request->identify.credentials;
    if (!credentials_are_valid(given))
        return refuse(change->refusal, PAWL_INVALID,
                      "an ip credential is one IPv4 or IPv6 address, with no port or zone");
    struct credentials *credentials = credentials_make(given);
    /* When they shrink this wraps round, and so does the sum that it is added to. */
    uint64_t growth =
        credentials_weight(credentials) - credentials_weight(change->asker.credentials);
    if (limits_check(change, (struct usage){.list_bytes = growth}) != PAWL_OK) {
        free(credentials);
        return change->refusal->failure.status;
    }
    struct handle_table *table = change->locks->table;
    struct session_resources *owner = handle_table_get_session(table, change->caller->session);
    if (owner->account == NULL) owner->account = change->account;
    handle_table_set_credentials(table, owner, credentials);
    change->result->succeeded = acl_is_believed(change->tree->acls, change->caller->principal);
    return PAWL_OK;
}
