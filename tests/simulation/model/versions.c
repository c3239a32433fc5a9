/* What a replica of cell version 1 could not read, or would refuse in other words. */
#include "tests/simulation/model/parts.h"

#define NEW_FLAGS                                                                                  \
    (PAWL_TEN_DIGITS | PAWL_WITH_STAT | PAWL_NULL_CONTENTS | PAWL_IF_GENERATION | PAWL_IN_ORDER |  \
     PAWL_FOR_ITEMS | PAWL_RESET)

static bool any_is_new(operation_array operations)
{
    for (size_t i = 0; i < operations.count; i++) {
        const struct operation *operation = &operations.items[i];
        if (operation->type > PAWL_DO_RESTRICT || (operation->flags & NEW_FLAGS) != 0 ||
            operation->lifetime > PAWL_WITH_SESSION || operation->generation != 0 ||
            operation->ttl_ms != 0 || operation->acl_list.count > 0)
            return true;
    }
    return false;
}

bool model_needs_version_2(const struct request *request)
{
    enum method method = request->method;
    return method >= METHOD_EDIT_ACLS || (request->flags & NEW_FLAGS) != 0 ||
           request->lifetime > PAWL_WITH_SESSION || request->generation != 0 ||
           request->carried.session != 0 ||
           (method == METHOD_WATCH && (request->flags & PAWL_CACHE) != 0) ||
           (method == METHOD_SET_QUOTA && text_equal(request->principal, TEXT("*"))) ||
           (method == METHOD_CREATE_SESSION && request->create_session.secret.size > 0) ||
           (method == METHOD_CREATE_SESSION && request->create_session.origin.principal.size > 0) ||
           (method == METHOD_CREATE &&
            (request->create.ttl_ms != 0 || request->create.acl_list.count > 0)) ||
           (method == METHOD_TRANSACT &&
            (any_is_new(request->transact.then) || any_is_new(request->transact.otherwise)));
}
