/* tools/pawl/frame/pipeline.h: many changes in flight at once, a bounded number at a time. */
#pragma once

#include <pawl.h>

enum {
    PIPELINE_DEPTH = 512
};

struct pipeline {
    uint64_t timeout_ms;        /* For each answer. */
    enum pawl_status tolerated; /* A refusal that is no failure, or PAWL_OK. */

    int exit_status; /* Of the first failure, which has been reported. Send no more after it. */
    uint64_t applied;
    uint64_t revision; /* Of the last that applied. */
    struct pawl_call *calls[PIPELINE_DEPTH];
    uint64_t added;
    uint64_t collected;
};

/* Takes over a pipelined call, and waits for the oldest if the pipeline is full. */
void pipeline_add(struct pipeline *pipeline, struct pawl_call *call);
/* Waits for the rest, and returns `exit_status`. */
int pipeline_finish(struct pipeline *pipeline);
