#include "handles/tree/denial.h"

#include "common/api/advice.h"
#include "common/api/cell_version.h"
#include "handles/access/acl.h"
#include "handles/tree/tree.h"

static enum pawl_status require(const struct handles *handles, const struct node *node,
                                enum right right, struct text principal, struct text path,
                                struct text granted_path, struct refusal *refusal)
{
    static const char *const deeds[RIGHT_COUNT] = {"read", "write", "change the ACL of"};
    if (acl_allows(handles, node->now.acl, right, principal)) return PAWL_OK;
    if (handles->cell_version < CELL_VERSION_2) {
        struct acl_names names = acl_names_of(node->now.acl);
        const struct text by_right[RIGHT_COUNT] = {names.read, names.write, names.change};
        return refuse(refusal, PAWL_DENIED,
                      "%.*s may not %s %.*s: ask to be listed in " ACL_DIRECTORY "/%.*s",
                      TEXT_ARGUMENTS(principal), deeds[right], TEXT_ARGUMENTS(node->path),
                      TEXT_ARGUMENTS(by_right[right]));
    }
    struct buffer message = {0};
    buffer_format(&message, "%.*s may not %s %.*s", TEXT_ARGUMENTS(principal), deeds[right],
                  TEXT_ARGUMENTS(path));
    if (right == RIGHT_CHANGE || path_is_within(path, TEXT(RESERVED_DIRECTORY)))
        buffer_format(&message, ": ask an administrator");
    else
        advice_append_grant(&message, principal, granted_path, right == RIGHT_READ);
    refuse(refusal, PAWL_DENIED, "%s", (const char *)message.data);
    buffer_free(&message);
    return PAWL_DENIED;
}

enum pawl_status denial_require(const struct handles *handles, const struct node *node,
                                enum right right, struct text principal, struct text path,
                                struct refusal *refusal)
{
    return require(handles, node, right, principal, path, path, refusal);
}

enum pawl_status denial_require_write(const struct change *change, const struct node *node,
                                      struct text path, struct text granted_path)
{
    return require(change->handles, node, RIGHT_WRITE, change->caller->principal, path,
                   granted_path, change->refusal);
}

enum pawl_status denial_or_missing(const struct change *change, enum right right, struct text path,
                                   struct text granted_path)
{
    const struct handles *handles = change->handles;
    struct text principal = change->caller->principal;
    const struct node *nearest = tree_nearest(handles, path);
    if (handles->cell_version >= CELL_VERSION_2 &&
        !acl_allows(handles, nearest->now.acl, RIGHT_READ, principal) &&
        !acl_allows(handles, nearest->now.acl, RIGHT_WRITE, principal))
        RETURN_IF_REFUSED(
            require(handles, nearest, right, principal, path, granted_path, change->refusal));
    return tree_refuse_missing(path, change->refusal);
}

struct text denial_directory_to_grant(struct text path)
{
    if (path.size == 1) return path;
    struct text directory = path_parent(path);
    return directory.size > 1 ? directory : path;
}
