/* Files and directories by path. */
#include "client/library/private.h"
#include "client/library/request.h"

#include <stdlib.h>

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

enum pawl_status pawl_read(struct pawl_session *session, const struct pawl_query *queries,
                           size_t count, const struct pawl_options *options,
                           struct pawl_call **call)
{
    if (queries == NULL && count > 0)
        return library_refuse_call(
            library_fail_with(PAWL_INVALID, "the queries are NULL, but their count is not zero"),
            call);
    if (count > PAWL_MAX_TRANSACTION_OPERATIONS)
        return library_refuse_call(
            library_fail(PAWL_OVER_LIMIT, "a read of %zu things is over the limit of %d: split it",
                         count, PAWL_MAX_TRANSACTION_OPERATIONS),
            call);
    struct operation *operations = memory_allocate((count + 1) * sizeof *operations);
    for (size_t i = 0; i < count; i++)
        operations[i] = (struct operation){queries[i].type, text_of(queries[i].path)};
    struct request request = {.method = METHOD_READ, .read.operations = {operations, count}};
    enum pawl_status status = library_ask_session(session, &request, options, call);
    free(operations);
    return status;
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

enum pawl_status library_set_children_created(struct pawl_session *session, const char *path,
                                              uint64_t count, const struct pawl_options *options,
                                              struct pawl_call **call)
{
    struct request request = {.method = METHOD_SET_COUNTERS,
                              .path = text_of(path),
                              .set_counters.counters.children_created = count};
    return library_ask_session(session, &request, options, call);
}
