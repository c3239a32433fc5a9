#include "client/library/acl_edit.h"

#include "client/library/shell.h"

enum pawl_status shell_edit_acls(struct pawl_session *session, const char *path, enum acl_edit edit,
                                 const struct pawl_acl *acl, const struct pawl_options *options,
                                 struct pawl_call **call)
{
    struct request request = {.method = METHOD_EDIT_ACLS,
                              .path = text_of(path),
                              .edit_acls.edit = edit,
                              .edit_acls.names = shell_acl_names(acl)};
    return shell_ask_session(session, &request, options, call);
}
