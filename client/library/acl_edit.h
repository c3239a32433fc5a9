/* client/library/acl_edit.h: editing the ACLs of a subtree, for `pawl acl`. It is not part of the
 * library's public interface. A cell of version 1 refuses with PAWL_UNSUPPORTED. */
#pragma once

#include "common/api/messages.h"

#include <pawl.h>

/* One page. Options: after, guards. Result: more, next; position, the nodes changed; created; and
 * for a revocation, path, a node where the principal keeps a right, and contents, the ACL file that
 * gives it. */
enum pawl_status shell_edit_acls(struct pawl_session *session, const char *path, enum acl_edit edit,
                                 const struct pawl_acl *acl, const struct pawl_options *options,
                                 struct pawl_call **call);
