/* client/library/request.h: from a public function's arguments to a request for the core. An
 * option that the method would ignore is refused with PAWL_INVALID. */
#pragma once

#include "client/library/public_call.h"

/* Adds the options to the request. */
enum pawl_status library_apply_options(struct request *request, const struct pawl_options *options);
/* For a call that sends no request of the program's, and so honours only those flags. */
enum pawl_status library_refuse_options(struct pawl_options options, uint32_t honoured_flags);

/* The whole of a plain call: on a handle, on a session, or for an operator on a client. */
enum pawl_status library_ask_handle(struct pawl_handle *handle, struct request *request,
                                    const struct pawl_options *options, struct pawl_call **call);
enum pawl_status library_ask_session(struct pawl_session *session, struct request *request,
                                     const struct pawl_options *options, struct pawl_call **call);
enum pawl_status library_ask_cell(struct pawl_client *client, struct request *request,
                                  const struct pawl_options *options, struct pawl_call **call);
/* Accepts NULL. */
struct acl_names library_acl_names(const struct pawl_acl *acl);
