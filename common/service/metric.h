/* common/service/metric.h: appends metrics to a page in Prometheus's text format. */
#pragma once

#include "common/base/buffer.h"

/* Each bucket is twice as wide as the one before, and the last takes the rest. */
struct histogram {
    const uint64_t *counts;
    size_t bucket_count;
    uint64_t first_bound_us;
    uint64_t sum_us;
};

/* Only the heading, for a caller that writes the samples. */
void metric_describe(struct buffer *page, const char *name, const char *type, const char *help);
void metric_gauge(struct buffer *page, const char *name, uint64_t value, const char *help);
void metric_counter(struct buffer *page, const char *name, uint64_t value, const char *help);
void metric_histogram(struct buffer *page, const char *name, struct histogram values,
                      const char *help);
/* What every server reports: its CPU time, its memory and the lines that its log has dropped. */
void metric_process(struct buffer *page);
