/* client/json/script.h: a transaction written as JSON, and its result. docs/use/commands.md has the
 * format. */
#pragma once

#include "client/json/json.h"
#include "common/api/messages.h"
#include "common/wire/codec.h"

#include <pawl.h>

/* Zero all but `source`. The texts of its conditions and operations have terminators. */
struct script {
    const char *source; /* What messages call it. */
    char *problem;      /* After a failure: what is wrong, and where. */
    json_t *document;
    struct buffer conditions; /* Of struct condition. */
    struct buffer then;       /* Of struct operation, as is the next. */
    struct buffer otherwise;
    const char *first_written; /* The first path that "then" changes; NULL if it changes none. */
    struct decoder memory;
};

/* Returns PAWL_OK, PAWL_INVALID or PAWL_OVER_LIMIT. The caller then ends with script_free. */
enum pawl_status script_parse(struct script *script, struct bytes text);
void script_free(struct script *script);
/* A revision of zero means that the node must be absent. */
void script_require_revision(struct script *script, const char *path, uint64_t revision);
/* A METHOD_TRANSACT, which borrows from the script. */
struct request script_request(const struct script *script);
/* A new object. It reads only the types and paths of the request's operations. Paths are shown
 * without their first `hidden` bytes. */
json_t *script_result_json(const struct request *request, const struct pawl_result *result,
                           size_t hidden);
