#include "tools/pawl/frame/pipeline.h"

#include "tools/pawl/frame/report.h"

static void collect_oldest(struct pipeline *pipeline)
{
    struct pawl_call *call = pipeline->calls[pipeline->collected++ % PIPELINE_DEPTH];
    enum pawl_status status = pipeline->exit_status == EXIT_DONE
                                  ? pawl_call_wait(call, pipeline->timeout_ms)
                                  : pawl_call_cancel(call);
    if (status == PAWL_OK) {
        pipeline->applied++;
        pipeline->revision = pawl_call_result(call)->revision;
    } else if (status != pipeline->tolerated && pipeline->exit_status == EXIT_DONE) {
        pipeline->exit_status = report_status(status);
    } else if (status == PAWL_PENDING || status == PAWL_OUTCOME_UNKNOWN) {
        pipeline->exit_status = exit_status_midway(pipeline->exit_status);
    }
    pawl_call_free(call);
}

void pipeline_add(struct pipeline *pipeline, struct pawl_call *call)
{
    if (pipeline->added - pipeline->collected == PIPELINE_DEPTH) collect_oldest(pipeline);
    pipeline->calls[pipeline->added++ % PIPELINE_DEPTH] = call;
}

int pipeline_finish(struct pipeline *pipeline)
{
    while (pipeline->collected < pipeline->added) collect_oldest(pipeline);
    if (pipeline->applied > 0) pipeline->exit_status = exit_status_midway(pipeline->exit_status);
    return pipeline->exit_status;
}
