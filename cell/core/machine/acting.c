#include "cell/core/machine/acting.h"

#include "common/api/methods.h"
#include "common/api/path.h"

/* Whether acting for this caller can give the gateway no power that it lacks. */
static bool gains_nothing(const struct handles *handles, const struct origin *origin)
{
    return text_equal(origin->gateway, origin->principal) ||
           handles_is_administrator(handles, origin->gateway);
}

enum pawl_status acting_check(const struct handles *handles, const struct origin *origin,
                              struct refusal *refusal)
{
    struct text gateway = origin->gateway, caller = origin->principal;
    if (gateway.size == 0) return PAWL_OK;
    if (!text_equal(gateway, caller) && !handles_has_role(handles, ROLE_GATEWAY, gateway))
        return refuse(refusal, PAWL_DENIED,
                      "%.*s may not act for others; an administrator can allow it with \"pawl role "
                      "grant %.*s gateway\"",
                      TEXT_ARGUMENTS(gateway), TEXT_ARGUMENTS(gateway));
    if (handles_is_revoked(handles, caller, origin->issued_us))
        return refuse(refusal, PAWL_DENIED,
                      "this certificate of %.*s was revoked: ask for a new one",
                      TEXT_ARGUMENTS(caller));
    if (handles_may_act_as(handles, ROLE_GATEWAY, caller) && !gains_nothing(handles, origin))
        return refuse(refusal, PAWL_DENIED,
                      "%.*s may not act for %.*s, which is an administrator or a gateway: use "
                      "another certificate, or connect to the cell itself",
                      TEXT_ARGUMENTS(gateway), TEXT_ARGUMENTS(caller));
    return PAWL_OK;
}

static bool is_reserved(struct text path)
{
    return path.size > 0 && path_is_within(path, TEXT(RESERVED_DIRECTORY));
}

static bool branch_names_reserved(operation_array branch)
{
    for (size_t i = 0; i < branch.count; i++)
        if (is_reserved(branch.items[i].path)) return true;
    return false;
}

/* An open counts, so that no change through a handle can reach such a node either. */
static bool names_reserved(const struct request *request)
{
    /* Grants pass over the reserved nodes, but a setting of names from the root does not. */
    if (request->method == METHOD_EDIT_ACLS && request->edit_acls.edit == ACL_EDIT_SET &&
        text_equal(request->path, TEXT("/")))
        return true;
    if (request->method != METHOD_TRANSACT) return is_reserved(request->path);
    return branch_names_reserved(request->transact.then) ||
           branch_names_reserved(request->transact.otherwise);
}

enum pawl_status acting_check_change(const struct handles *handles, const struct origin *origin,
                                     const struct request *request, struct refusal *refusal)
{
    if (origin->gateway.size == 0 || methods[request->method].lets_go) return PAWL_OK;
    RETURN_IF_FAILED(acting_check(handles, origin, refusal));
    /* A caller who may edit the ACL files could make the gateway an administrator. */
    if (names_reserved(request) && !gains_nothing(handles, origin))
        return refuse(refusal, PAWL_DENIED,
                      "nothing in " RESERVED_DIRECTORY " can be changed through the gateway %.*s: "
                      "connect to the cell itself",
                      TEXT_ARGUMENTS(origin->gateway));
    return PAWL_OK;
}
