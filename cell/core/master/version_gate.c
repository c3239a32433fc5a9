#include "cell/core/master/version_gate.h"

#include <stdio.h>

void version_gate_set(struct version_gate *gate, uint32_t cell_version, const char *outdated)
{
    gate->cell_version = cell_version;
    if (strcmp(gate->outdated, outdated) != 0)
        (void)snprintf(gate->outdated, sizeof gate->outdated, "%s", outdated);
}

bool version_gate_admits(const struct version_gate *gate, const struct request *request)
{
    return request_least_version(request) <= gate->cell_version;
}

enum pawl_status version_gate_refuse(const struct version_gate *gate, struct refusal *refusal)
{
    if (gate->outdated[0] == '\0')
        return refuse(refusal, PAWL_UNSUPPORTED, "the cell is finishing its upgrade: try again");
    return refuse(refusal, PAWL_UNSUPPORTED,
                  "the cell still runs at version %u, which cannot do this: upgrade and start "
                  "replica %s",
                  gate->cell_version, gate->outdated);
}

void version_gate_write_stand_in(struct buffer *out, const struct request *request)
{
    /* No handle has the number zero. */
    request_write(out, 0,
                  &(struct request){METHOD_CLOSE, .session = request->session,
                                    .epoch = request->epoch, .number = request->number,
                                    .confirmed = request->confirmed});
}
