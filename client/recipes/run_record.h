/* client/recipes/run_record.h: one run of a job, in memory and as the contents of a node. The
 * contents are lines of a name, a space and a value. Lines with other names are skipped. */
#pragma once

#include <pawl.h>
#include <stdbool.h>

/* It owns all its strings, and pawl_run_free frees it. */
struct run_record {
    struct pawl_run run;
    char *node; /* Its path beneath the job's, or NULL. */
    /* The rest are NULL unless this process began the run. */
    char *job; /* The lock's path. */
    char *sequencer;
};

struct run_record *run_record_begin(const char *key, const struct pawl_claim *holder,
                                    uint64_t now_ms);
/* NULL unless the node holds a record. One that has no end reads as PAWL_RUN_LOST. */
struct run_record *run_record_read(const struct pawl_node *node);
/* For the caller to free. `status` is NULL for a run that has not ended. */
char *run_record_write(const struct pawl_run *run, const uint32_t *status);
/* Accepts NULL. */
void run_record_free(struct run_record *record);
