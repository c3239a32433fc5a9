/* tools/pawl/files/script.h: a transaction written as JSON; docs/use/commands.md has the format. */
#pragma once

#include "common/base/bytes.h"

#include <jansson.h>
#include <pawl.h>

struct script {
    const char *source; /* What messages call it. */
    json_t *document;
    struct pawl_transaction *transaction;
    const char *first_written; /* The first path that "then" changes; NULL if it changes none. */
};

/* Fills all but `source`. Returns an exit status, having named the place of anything wrong. The
 * caller ends with script_free either way. */
int script_parse(struct script *script, struct bytes text);
void script_free(struct script *script);
/* A revision of zero means that the node must be absent. */
void script_require_revision(struct script *script, const char *path, uint64_t revision);
