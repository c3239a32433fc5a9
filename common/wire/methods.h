/* common/wire/methods.h: each method's name and fields, and the encoding of client messages. Both
 * ends use these tables, so they cannot disagree. */
#pragma once

#include "common/api/cell_version.h"
#include "common/api/messages.h"
#include "common/wire/rpc.h"

enum method_class {
    CLASS_CALL,
    CLASS_LEASE,
    CLASS_CHANGE,
    CLASS_READ,
};

struct method_info {
    struct text name;
    enum method_class class;
    uint32_t flags;           /* Those that it accepts. */
    struct schema parameters; /* Of struct request. */
    struct schema result;     /* Of struct result. */
    uint32_t least_version;   /* The cell version that brought it; zero for the first. */
    uint32_t version_2_flags; /* Those among `flags` that version 1 lacks. */
};

extern const struct method_info methods[METHOD_COUNT];
extern const struct schema failure_schema;
extern const struct schema stat_schema;
extern const struct schema quota_schema;
extern const struct schema origin_schema;
extern const struct schema acl_schema;

/* The lowest cell version that has the request's method and all its flags. */
uint32_t request_least_version(const struct request *request);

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
