/* cell/core/master/version_gate.h: keeps requests that the cell version lacks out of the log,
 * where a replica of the earlier release could not read them. */
#pragma once

#include "common/api/status.h"
#include "common/wire/methods.h"

struct version_gate {
    uint32_t cell_version;
    char outdated[128]; /* The numbers of the replicas that keep the version from rising. */
};

void version_gate_set(struct version_gate *gate, uint32_t cell_version, const char *outdated);
bool version_gate_admits(const struct version_gate *gate, const struct request *request);
enum pawl_status version_gate_refuse(const struct version_gate *gate, struct refusal *refusal);
/* A refused change must still use up its number, or the session's later changes could never apply.
 * This writes a change with the same number that every version refuses, to be logged in its place.
 */
void version_gate_write_stand_in(struct buffer *out, const struct request *request);
