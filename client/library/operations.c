/* The functions of pawl_operations.h. */
#include "client/library/request.h"
#include "common/net/address.h"

enum pawl_status pawl_list_locks(struct pawl_session *session, const char *path,
                                 const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_LOCKS, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_list_sessions(struct pawl_session *session,
                                    const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_SESSIONS};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_list_quotas(struct pawl_session *session, const char *principal,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_QUOTAS, .principal = text_of(principal)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_audit(struct pawl_session *session, const char *path,
                            const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_AUDIT, .path = text_of(path)};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_whoami(struct pawl_session *session, const struct pawl_options *options,
                             struct pawl_call **call)
{
    struct request request = {.method = METHOD_WHOAMI};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_evict(struct pawl_session *session, uint64_t evicted_session,
                            const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_EVICT, .evict.session = evicted_session};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_set_quota(struct pawl_session *session, const char *principal,
                                const struct pawl_quota *quota, const struct pawl_options *options,
                                struct pawl_call **call)
{
    struct request request = {
        .method = METHOD_SET_QUOTA, .principal = text_of(principal), .set_quota.quota = *quota};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_revoke(struct pawl_session *session, const char *principal,
                             uint64_t issued_before_us, const struct pawl_options *options,
                             struct pawl_call **call)
{
    struct request request = {.method = METHOD_REVOKE,
                              .principal = text_of(principal),
                              .revoke.issued_before_us = issued_before_us};
    return library_ask_session(session, &request, options, call);
}

enum pawl_status pawl_cell_status(struct pawl_client *client, const struct pawl_options *options,
                                  struct pawl_call **call)
{
    struct request request = {.method = METHOD_STATUS};
    return library_ask_cell(client, &request, options, call);
}

enum pawl_status pawl_cell_verify(struct pawl_client *client, const struct pawl_options *options,
                                  struct pawl_call **call)
{
    struct request request = {.method = METHOD_VERIFY};
    return library_ask_cell(client, &request, options, call);
}

enum pawl_status pawl_cell_add(struct pawl_client *client, const char *address, uint32_t replaces,
                               const struct pawl_options *options, struct pawl_call **call)
{
    struct address parsed;
    const char *flaw = address_parse_member(address != NULL ? address : "", &parsed);
    if (flaw != NULL)
        return library_refuse_call(library_fail(PAWL_INVALID, "the address \"%.300s\": %s",
                                                address != NULL ? address : "", flaw),
                                   call);
    struct address_text spelling = address_format(&parsed);
    struct request request = {.method = METHOD_ADD_MEMBER,
                              .add_member.address = text_of(spelling.text),
                              .add_member.replaces = replaces};
    return library_ask_cell(client, &request, options, call);
}

enum pawl_status pawl_cell_remove(struct pawl_client *client, uint32_t replica,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_REMOVE_MEMBER, .remove_member.replica = replica};
    return library_ask_cell(client, &request, options, call);
}

enum pawl_status pawl_cell_handover(struct pawl_client *client, uint32_t replica,
                                    const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_HANDOVER, .handover.successor = replica};
    return library_ask_cell(client, &request, options, call);
}

enum pawl_status pawl_cell_backup(struct pawl_client *client, uint64_t part,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct request request = {.method = METHOD_BACKUP, .backup.part = part};
    return library_ask_cell(client, &request, options, call);
}
