#include "cell/core/sizing.h"

#include <sys/param.h>

#define MEBIBYTE ((uint64_t)1 << 20)
/* Its TLS state, and the buffers that no other limit counts. */
#define CONNECTION_BYTES ((uint64_t)24 << 10)

/* That fraction of the memory, but no more than a large host needs. */
static uint64_t part_of(uint64_t memory_bytes, uint64_t divisor, uint64_t most_mib)
{
    return MIN(memory_bytes / divisor, most_mib * MEBIBYTE);
}

static void fit(size_t *setting, uint64_t bytes)
{
    if (*setting == 0) *setting = bytes;
}

/* Returns how much the setting takes beyond a thirty-second of the memory. */
static uint64_t fit_or_cut(size_t *setting, uint64_t memory_bytes, uint64_t most_mib)
{
    fit(setting, part_of(memory_bytes, 32, most_mib));
    *setting = MIN(*setting, memory_bytes / 8);
    return *setting - MIN(*setting, memory_bytes / 32);
}

/* The state, with its reserve, must fit twice while a snapshot arrives, and the rest is for
 * buffers. The largest request needs as much on a small host as on a large one, hence the 12 MiB.
 */
static uint64_t budget_of(uint64_t memory_bytes)
{
    uint64_t quarter = memory_bytes / 4;
    return quarter - MIN(12 * MEBIBYTE, quarter / 2);
}

void sizing_fit(struct replica_settings *settings)
{
    uint64_t memory = settings->memory_bytes != 0 ? settings->memory_bytes : UINT64_MAX;
    fit(&settings->machine.audit_bytes, part_of(memory, 64, DEFAULT_AUDIT_BYTES / MEBIBYTE));
    uint64_t excess =
        fit_or_cut(&settings->machine.audit_bytes, memory, DEFAULT_AUDIT_BYTES / MEBIBYTE) +
        fit_or_cut(&settings->machine.history_bytes, memory, DEFAULT_HISTORY_BYTES / MEBIBYTE) +
        fit_or_cut(&settings->paxos.retain_bytes, memory, 64);
    fit(&settings->paxos.keep_bytes, part_of(memory, 128, 2));
    fit(&settings->storage.save_log_bytes, part_of(memory, 128, 4));
    settings->paxos.keep_bytes = MIN(settings->paxos.keep_bytes, memory / 32);
    settings->storage.save_log_bytes = MIN(settings->storage.save_log_bytes, memory / 32);
    fit(&settings->storage.save_bytes, part_of(memory, 128, 4));
    fit(&settings->apply_bytes, part_of(memory, 256, 2));
    fit(&settings->frontend.buffer_bytes, part_of(memory, 16, 128));
    fit(&settings->frontend.total_buffer_bytes, memory / 8);
    if (settings->peers.budget_bytes != 0 || settings->memory_bytes == 0) return;
    uint64_t budget = budget_of(memory);
    /* In whole MiB, so that a few pages more or less at a restart change nothing. */
    settings->peers.budget_bytes =
        MAX((budget - MIN(excess, budget / 4 * 3)) / MEBIBYTE, 1) * MEBIBYTE;
}

uint64_t sizing_connections(uint64_t memory_bytes)
{
    return MIN(memory_bytes / 8 / CONNECTION_BYTES, 50000);
}
