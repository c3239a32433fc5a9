#include "tools/pawl/operations/operations.h"

#include "common/base/clock.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/report.h"

#include <poll.h>

#define ASK_AGAIN_MS 100

void cell_roster(const struct pawl_cell *cell, struct roster *roster)
{
    roster->lineage = cell->lineage;
    for (size_t i = 0; i < cell->count; i++) {
        const char *address = cell->replicas[i]->address;
        if (!roster_has(roster, address)) roster_add(roster, address);
    }
}

int cell_ask(struct invocation *call, struct pawl_call **answer)
{
    struct pawl_client *client;
    *answer = NULL;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    /* The library gives up as soon as every dial has failed, but the cell may be restarting. */
    uint64_t start_ms = clock_now_ms();
    enum pawl_status asked;
    while ((asked = pawl_cell_status(client, NULL, answer)) == PAWL_NOT_SENT &&
           clock_now_ms() - start_ms + ASK_AGAIN_MS < call->timeout_ms) {
        pawl_call_free(*answer);
        poll(NULL, 0, ASK_AGAIN_MS);
    }
    return report_status(asked);
}
