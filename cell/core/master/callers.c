#include "cell/core/master/callers.h"

struct origin callers_origin(const struct client_connection *connection, struct origin asked)
{
    if (asked.principal.size > 0) {
        asked.gateway = client_connection_principal(connection);
    } else {
        asked.principal = client_connection_principal(connection);
        asked.issued_us = 0;
    }
    return asked;
}

static bool must_be_known(const struct client_connection *connection, const struct origin *origin)
{
    return connection->connection.identity.is_external && origin->gateway.size > 0 &&
           !text_equal(origin->gateway, origin->principal);
}

enum pawl_status callers_check(const struct master_context *context,
                               const struct client_connection *connection,
                               const struct origin *origin, struct refusal *refusal)
{
    if (!text_equal(acting_holder(origin), client_connection_principal(connection)))
        return refuse(refusal, PAWL_DENIED, "that session belongs to another principal");
    RETURN_IF_FAILED(acting_check(context->handles, origin, refusal));
    if (!must_be_known(connection, origin) || handles_know(context->handles, origin->principal))
        return PAWL_OK;
    admission_refuse_stranger(&context->frontend->admission, origin->principal, refusal);
    return refusal->failure.status;
}

bool callers_may_stay(const struct mailbox *mailbox)
{
    const struct origin *origin = &mailbox->session->origin;
    struct refusal refusal;
    return acting_check(mailbox->context->handles, origin, &refusal) == PAWL_OK &&
           (mailbox->principal->usage->is_known ||
            !must_be_known(mailbox_connection(mailbox), origin));
}

uint64_t callers_stamp(const struct master_context *context)
{
    return handles_acl_file_changes(context->handles) +
           context->frontend->admission.stranger_checks;
}
