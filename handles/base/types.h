/* handles/base/types.h: the plain values that pass through handles.h, which includes this. They are
 * here so that the parts can use them without including the folder above. */
#pragma once

#include "common/api/cell_version.h"
#include "common/api/status.h"
#include "common/wire/codec.h"

/* Who makes a change or a read. */
struct caller {
    uint64_t session;
    struct text principal;
    uint64_t time_ms;     /* The master's wall clock, from the log; for stats and ages only. */
    size_t result_budget; /* A transaction whose result would be larger is refused. */
};

/* A lock-delay that has begun. The master times it and proposes its end. */
struct delay {
    struct text path; /* Empty for the freeze on all grants that follows a restore. */
    uint64_t token;   /* Of the expired grant; no two delays share one. */
    uint32_t length_ms;
};

/* What a change did besides its result. */
struct consequences {
    ARRAY_OF(const struct notice) notices; /* About handles, in order. */
    ARRAY_OF(const struct delay) delays;
    ARRAY_OF(const struct text) backlogs; /* Paths that each need a handles_go_on. */
};

struct watch_filter {
    struct text principal;
    struct text path;
    uint32_t flags;
    uint64_t session; /* Whose credentials count for ACL lists. */
};

/* A container or a node with a time to live, whose time is up. */
struct lapse {
    struct text path;
    /* The later of the node's revision and its children's revision. So it differs once the node has
     * been written, has had a child, or was replaced. */
    uint64_t stamp;
};

#define MAX_PREFETCHED_PATHS 16

typedef void path_visitor(void *context, struct text path);

/* A change's write set is the paths whose cached copies it could make stale. */
enum write_set {
    WRITE_SET_VISITED,
    WRITE_SET_UNKNOWN,    /* The change goes through a handle that is not open, or not yet. */
    WRITE_SET_EVERYTHING, /* The change could alter an ACL file or a subtree's ACLs. */
};

#define MAX_VOTER_BUDGETS 8

/* How much state one voter has the memory for. */
struct voter_budget {
    uint32_t replica;
    uint64_t bytes;
};

typedef ARRAY_OF(struct voter_budget) voter_budget_array;

extern const struct schema voter_budget_schema;

struct budget_report {
    uint64_t limit_bytes; /* Zero if there is no budget. */
    uint64_t used_bytes;
    uint32_t replica; /* The voter that can hold least. */
};

/* A limit on memory that the budget does not count. Without a budget both are UINT64_MAX. */
struct allowance {
    uint64_t cell_bytes;
    uint64_t principal_bytes;
};
