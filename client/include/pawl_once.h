/* pawl_once.h: a job that many hosts start and one runs, and the record of its runs. These are
 * recipes: pawl_recipes.h has their rules, and docs/use/once.md their nodes. Include pawl.h.
 *
 * Take the job's lock with pawl_lock, call pawl_once_begin, do the work if that says to, call
 * pawl_once_end, and release the lock. A crash between the work and pawl_once_end means a second
 * run. All times are since 1970, by the master's clock. */
#ifndef PAWL_ONCE_H
#define PAWL_ONCE_H

#include "pawl_recipes.h"

#ifdef __cplusplus
extern "C" {
#endif

enum pawl_once_limit {
    PAWL_MAX_KEY = 256,
    PAWL_KEPT_RUNS = 100,
    /* A key's success is forgotten only once it is this old, and this many keys are newer. */
    PAWL_KEY_KEPT_MS = 24 * 60 * 60 * 1000,
    PAWL_KEPT_KEYS = 10000,
    /* With this many keys that may not be forgotten, a new one is PAWL_OVER_LIMIT. */
    PAWL_MAX_KEYS = 100000
};

enum pawl_run_state {
    PAWL_RUN_RUNNING = 0,
    PAWL_RUN_SUCCEEDED = 1,
    PAWL_RUN_FAILED = 2,
    PAWL_RUN_LOST = 3 /* Its lock ended before its end was recorded. */
};

/* Made by the library, which may append to it. No string is NULL. */
struct pawl_run {
    const char *key; /* Empty for a run that was begun with a gap. */
    const char *principal;
    const char *host;
    uint64_t pid;
    uint64_t token; /* Of its grant. */
    uint64_t began_ms;
    uint64_t ended_ms; /* Zero unless it succeeded or failed, as is `status`. */
    uint32_t state;    /* enum pawl_run_state */
    uint32_t status;
};

/* Made by the library, which may append to it. */
struct pawl_run_list {
    size_t count;
    const struct pawl_run *const *runs;
};

/* Decides whether the job is due, and if so records that a run has begun. The option `sequencer` is
 * required, and must name an exclusive grant of `path`. Give a key, of printable UTF-8, and zero;
 * or NULL and a gap. PAWL_OK gives a run in one of two states:
 *
 *   PAWL_RUN_RUNNING    yours: do the work
 *   PAWL_RUN_SUCCEEDED  skip the work: this one had that key, or began less than the gap ago
 *
 * After a failure, PAWL_OUTCOME_UNKNOWN included, it is safe to call it again. */
PAWL_API enum pawl_status pawl_once_begin(struct pawl_agent *agent, const char *path,
                                          const char *key, uint64_t min_gap_ms,
                                          const struct pawl_options *options,
                                          struct pawl_run **run);
/* Records the end of a run that pawl_once_begin said was yours. A `status` of zero is a success.
 * PAWL_STALE_SEQUENCER if its grant has ended, and then nothing is recorded. After a failure it is
 * safe to call it again, with the same status. `run` is not changed. */
PAWL_API enum pawl_status pawl_once_end(struct pawl_agent *agent, const struct pawl_run *run,
                                        uint32_t status, const struct pawl_options *options);
/* The run that succeeded with that key, or PAWL_NOT_FOUND. It needs no lock, so a late host can ask
 * before it queues behind another key's run. */
PAWL_API enum pawl_status pawl_once_find(struct pawl_agent *agent, const char *path,
                                         const char *key, const struct pawl_options *options,
                                         struct pawl_run **run);
/* For the run of either call above. Frees only the memory. Accepts NULL. */
PAWL_API void pawl_run_free(struct pawl_run *run);

/* The last PAWL_KEPT_RUNS runs, newest first; none if the job has never run. */
PAWL_API enum pawl_status pawl_runs(struct pawl_agent *agent, const char *path,
                                    const struct pawl_options *options,
                                    struct pawl_run_list **list);
/* Frees its runs too. Accepts NULL. */
PAWL_API void pawl_run_list_free(struct pawl_run_list *list);

#ifdef __cplusplus
}
#endif
#endif
