#include "handles/tree/denial.h"

#include "common/api/advice.h"

enum pawl_status denial_require_advising(const struct tree *tree, const struct node *node,
                                         enum right right, struct text principal, struct text path,
                                         struct text granted_path, struct refusal *refusal)
{
    static const char *const deeds[RIGHT_COUNT] = {"read", "write", "change the ACL of"};
    if (tree_allows(tree, node, right, principal)) return PAWL_OK;
    if (tree->cell_version < CELL_VERSION_2) {
        struct text name = acl_name_for(node->now.acl, right);
        return refuse(refusal, PAWL_DENIED,
                      "%.*s may not %s %.*s: ask to be listed in " ACL_DIRECTORY "/%.*s",
                      TEXT_ARGUMENTS(principal), deeds[right], TEXT_ARGUMENTS(node_path(node)),
                      TEXT_ARGUMENTS(name));
    }
    struct buffer message = {0};
    buffer_format(&message, "%.*s may not %s %.*s", TEXT_ARGUMENTS(principal), deeds[right],
                  TEXT_ARGUMENTS(path));
    if (right == RIGHT_CHANGE_ACL || path_is_within(path, TEXT(RESERVED_DIRECTORY)))
        buffer_format(&message, ": ask an administrator");
    else
        advice_append_grant(&message, principal, granted_path, right == RIGHT_READ);
    refuse(refusal, PAWL_DENIED, "%s", (const char *)message.data);
    buffer_free(&message);
    return PAWL_DENIED;
}

enum pawl_status denial_require(const struct tree *tree, const struct node *node, enum right right,
                                struct text principal, struct text path, struct refusal *refusal)
{
    return denial_require_advising(tree, node, right, principal, path, path, refusal);
}

enum pawl_status denial_require_listed(const struct tree *tree, const struct node *node,
                                       enum pawl_right right, const struct asker *asker,
                                       struct refusal *refusal)
{
    static const char *const deeds[] = {"read it", "write or lock it", "create its children",
                                        "delete its children", "replace that list"};
    if (tree_list_allows(tree, node, right, asker)) return PAWL_OK;
    return refuse(refusal, PAWL_DENIED,
                  "the ACL list of %.*s does not let this session %s: give a credential that the "
                  "list names, or ask an administrator",
                  TEXT_ARGUMENTS(node_path(node)), deeds[__builtin_ctz(right)]);
}

enum pawl_status denial_require_read(const struct tree *tree, const struct node *nearest,
                                     const struct asker *asker, struct text path,
                                     struct refusal *refusal)
{
    RETURN_IF_FAILED(denial_require(tree, nearest, RIGHT_READ, asker->principal, path, refusal));
    if (nearest->path_size < path.size) return PAWL_OK;
    return denial_require_listed(tree, nearest, PAWL_MAY_READ, asker, refusal);
}

enum pawl_status denial_refuse_missing(struct text path, struct refusal *refusal)
{
    return refuse(refusal, PAWL_NOT_FOUND, "%.*s does not exist", TEXT_ARGUMENTS(path));
}

struct text denial_directory_to_grant(struct text path)
{
    if (path.size == 1) return path;
    struct text directory = path_parent(path);
    return directory.size > 1 ? directory : path;
}
