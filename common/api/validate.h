/* common/api/validate.h: the checks of paths, flags, enums, names and sizes that the rows in
 * methods.c choose from. To check a request, call request_validate in methods.h. A refusal is a
 * result that replicas store, so these rules and their words are part of the cell version. */
#pragma once

#include "common/api/status.h"

#define NEW_NODE_FLAGS                                                                             \
    (PAWL_CREATE | PAWL_MUST_CREATE | PAWL_DIRECTORY | PAWL_PARENTS | PAWL_SEQUENTIAL)
/* Flags that cell version 2 brought: for opening a node, creating one, writing one, and all. */
#define VERSION_2_OPEN_FLAGS (PAWL_TEN_DIGITS | PAWL_FOR_ITEMS)
#define VERSION_2_CREATE_FLAGS (PAWL_TEN_DIGITS | PAWL_WITH_STAT | PAWL_NULL_CONTENTS)
#define VERSION_2_SET_FLAGS (PAWL_WITH_STAT | PAWL_NULL_CONTENTS | PAWL_IF_GENERATION)
#define VERSION_2_FLAGS                                                                            \
    (VERSION_2_OPEN_FLAGS | VERSION_2_CREATE_FLAGS | VERSION_2_SET_FLAGS | PAWL_IN_ORDER)

/* A node keeps its generations and times in this many bits. An import may use half their range. */
#define NODE_COUNTER_BITS 48
#define MAX_TTL_MS (((uint64_t)1 << 40) - 1)
#define MAX_ACL_LIST_BYTES ((size_t)16 * 1024) /* Of its schemes and ids. */

/* Whether the master ends such a node when its time is up. */
static inline bool lifetime_lapses(enum pawl_lifetime lifetime)
{
    return lifetime == PAWL_CONTAINER || lifetime == PAWL_WITH_TTL;
}

/* A principal's or an ACL's name is 1 to 64 of [A-Za-z0-9._@-], the first not "." or "-". */
bool name_is_valid(struct text name);

/* Checks the parameters that methods share. It runs before the method's own validator. */
enum pawl_status validate_shared(const struct request *request, uint32_t accepted_flags,
                                 uint32_t cell_version, struct refusal *refusal);

typedef enum pawl_status request_validator(const struct request *request, uint32_t cell_version,
                                           struct refusal *refusal);

/* For any method that is about a path; a handle or a path; a grant; a principal. */
request_validator validate_path, validate_node, validate_grant, validate_principal;
/* For the method of that name. */
request_validator validate_watch, validate_create_session, validate_open, validate_acquire,
    validate_set_acl, validate_edit_acls, validate_transact, validate_set_quota, validate_quotas,
    validate_create, validate_read, validate_identify, validate_set_counters;
