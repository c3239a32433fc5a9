/* client/library/request.h: from a public function's arguments to a request for the core. An
 * option that the method would ignore is refused with PAWL_INVALID. */
#pragma once

#include "client/library/public_call.h"

/* Adds the options to the request, apart from the ACL list of a create. */
enum pawl_status library_apply_options(struct request *request, const struct pawl_options *options);
/* The flags and the lifetime that the options give or imply. */
uint32_t library_flags(const struct pawl_options *options);
enum pawl_lifetime library_lifetime(const struct pawl_options *options);
/* For a call that sends no request of the program's, and so honours only those flags. */
enum pawl_status library_refuse_options(struct pawl_options options, uint32_t honoured_flags);

/* The options' ACL list, which borrows their strings. The caller frees `list->items`. */
enum pawl_status library_acl_list(const struct pawl_options *options, acl_entry_array *list);
/* Ends a call that was found wrong before its options were read, with this thread's message. */
enum pawl_status library_refuse_call(enum pawl_status status, struct pawl_call **call);

/* The whole of a plain call: on a handle, on a session, or for an operator on a client. */
enum pawl_status library_ask_handle(struct pawl_handle *handle, struct request *request,
                                    const struct pawl_options *options, struct pawl_call **call);
enum pawl_status library_ask_session(struct pawl_session *session, struct request *request,
                                     const struct pawl_options *options, struct pawl_call **call);
enum pawl_status library_ask_cell(struct pawl_client *client, struct request *request,
                                  const struct pawl_options *options, struct pawl_call **call);
/* Accepts NULL. */
struct acl_names library_acl_names(const struct pawl_acl *acl);
