/* Files and directories by path. */
#include "client/library/private.h"
#include "client/library/request.h"

enum pawl_status pawl_node_get(struct pawl_session *session, const char *path,
                               const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_GET, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_node_stat(struct pawl_session *session, const char *path,
                                const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_STAT, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_node_list(struct pawl_session *session, const char *path,
                                const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_LIST, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_node_create(struct pawl_session *session, const char *path,
                                  const void *contents, size_t size,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {
        .method = METHOD_CREATE, .path = text_of(path), .contents = bytes_of(contents, size)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_node_set(struct pawl_session *session, const char *path, const void *contents,
                               size_t size, const struct pawl_options *options,
                               struct pawl_call **call)
{
    struct request request = {
        .method = METHOD_SET, .path = text_of(path), .contents = bytes_of(contents, size)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_node_delete(struct pawl_session *session, const char *path,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_DELETE, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_node_get_acl(struct pawl_session *session, const char *path,
                                   const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_GET_ACL, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_node_set_acl(struct pawl_session *session, const char *path,
                                   const struct pawl_acl *acl, const struct pawl_options *options,
                                   struct pawl_call **call)
{
    struct request request = {
        .method = METHOD_SET_ACL, .path = text_of(path), .set_acl.names = library_acl_names(acl)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status library_edit_acls(struct pawl_session *session, const char *path,
                                   enum acl_edit edit, const struct pawl_acl *acl,
                                   const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_EDIT_ACLS,
                              .path = text_of(path),
                              .edit_acls.edit = edit,
                              .edit_acls.names = library_acl_names(acl)};
    return library_ask_session(session, &request, options, call);
}
