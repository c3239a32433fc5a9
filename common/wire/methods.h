/* common/wire/methods.h: which fields each method's request and result carry, in what order, and
 * the encoding of client messages. Both ends use this table, so they cannot disagree. The log holds
 * requests and sessions hold results in this encoding, so fields are only ever appended. */
#pragma once

#include "common/api/methods.h"
#include "common/wire/rpc.h"

struct method_schema {
    struct schema parameters; /* Of struct request. */
    struct schema result;     /* Of struct result. */
};

extern const struct method_schema method_schemas[METHOD_COUNT];
extern const struct schema failure_schema;
extern const struct schema stat_schema;
extern const struct schema quota_schema;
extern const struct schema origin_schema;
extern const struct schema acl_schema;
extern const struct schema acl_entry_schema;
extern const struct schema credential_schema;

/* Whether the method carries a field from the top of struct request. Not for those in the union. */
#define METHOD_TAKES(method, field) method_takes(method, offsetof(struct request, field))
bool method_takes(enum method method, size_t offset);

void request_write(struct buffer *out, uint32_t id, const struct request *request);
/* PAWL_UNSUPPORTED for an unknown method; PAWL_INVALID for fields that do not fit it. It does not
 * check their meaning: see request_validate. */
enum pawl_status request_read(struct decoder *decoder, const struct rpc_message *message,
                              struct request *request);

/* Whole responses. */
void result_write(struct buffer *out, uint32_t id, enum method method, const struct result *result);
void failure_write(struct buffer *out, uint32_t id, const struct failure *failure);
/* Fills `failure`, whose status is PAWL_OK if `result` was filled. False if it is malformed. */
bool response_read(struct decoder *decoder, const struct rpc_message *message, enum method method,
                   struct result *result, struct failure *failure);

void notice_write(struct buffer *out, const struct notice *notice);
/* PAWL_UNSUPPORTED for one from a later release, which a client ignores; or PAWL_INVALID. */
enum pawl_status notice_read(struct decoder *decoder, const struct rpc_message *message,
                             struct notice *notice);
