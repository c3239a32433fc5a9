/* client/recipes/hosts.h: the records in which hosts say what they did with published versions;
 * docs/use/rollouts.md has the format. A host has one record for each place, and only that host
 * writes it. */
#pragma once

#include "client/recipes/recipe_call.h"

#define HOSTS_ALL "hosts"

enum {
    /* On the versions that are kept, and on an older one that is still in place. */
    HOST_MAX_VERDICTS = PAWL_KEPT_VERSIONS + 1
};

struct host_verdict {
    uint64_t revision;
    enum pawl_verdict verdict;
    struct text reason;
};

/* Its texts are borrowed. */
struct host_record {
    struct text host;
    struct text place;
    uint64_t in_place; /* The revision that it has, or zero. */
    size_t count;
    struct host_verdict verdicts[HOST_MAX_VERDICTS]; /* The last given comes first. */
};

/* `contents` must be terminated. What is not a record reads as one with no verdicts. */
struct host_record hosts_parse(const char *contents);
/* Calls `visit` for each record's node, as it is when its page is read. */
enum pawl_status hosts_walk(struct recipe_call *recipe,
                            bool (*visit)(void *context, const struct pawl_node *node),
                            void *context);
/* Deletes the records that were last written before that revision, as far as it can. */
void hosts_forget(struct recipe_call *recipe, uint64_t revision);
