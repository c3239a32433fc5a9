/* Sessions that gateways hold for callers. No certificate is revoked here, and "admin" is the only
 * administrator. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

static bool has_role(const struct model *model, struct text principal)
{
    return access_lists(model, TEXT("role.gateway"), principal);
}

bool model_may_act(const struct model *model, struct text gateway, struct text caller)
{
    if (gateway.size == 0 || text_equal(gateway, caller)) return true;
    if (!has_role(model, gateway)) return false;
    return text_equal(gateway, TEXT("admin")) ||
           (!text_equal(caller, TEXT("admin")) && !has_role(model, caller));
}

bool model_is_barred(const struct model *model, const struct model_session *session)
{
    return !model_may_act(model, session->gateway, session->account->principal);
}

/* The workload names /pawl in no transaction. */
bool acting_forbids(const struct model *model, const struct model_session *session,
                    const struct request *request)
{
    if (session->gateway.size == 0) return false;
    if (model_is_barred(model, session)) return true;
    bool sets_all = request->method == METHOD_EDIT_ACLS &&
                    request->edit_acls.edit == ACL_EDIT_SET && request->path.size == 1;
    return (sets_all || (request->path.size > 0 && path_is_within(request->path, TEXT("/pawl")))) &&
           !text_equal(session->gateway, TEXT("admin")) &&
           !text_equal(session->gateway, session->account->principal);
}

void acting_note_barred(struct model *model)
{
    for (size_t i = 0; i < model->sessions.count; i++)
        model->sessions.items[i]->was_barred |= model_is_barred(model, model->sessions.items[i]);
}
