#include "common/service/metric.h"

#include "common/base/file.h"
#include "common/base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

void metric_describe(struct buffer *page, const char *name, const char *type, const char *help)
{
    buffer_format(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metric_gauge(struct buffer *page, const char *name, uint64_t value, const char *help)
{
    metric_describe(page, name, "gauge", help);
    buffer_format(page, "%s %" PRIu64 "\n", name, value);
}

void metric_counter(struct buffer *page, const char *name, uint64_t value, const char *help)
{
    metric_describe(page, name, "counter", help);
    buffer_format(page, "%s %" PRIu64 "\n", name, value);
}

void metric_histogram(struct buffer *page, const char *name, struct histogram values,
                      const char *help)
{
    metric_describe(page, name, "histogram", help);
    uint64_t total = 0;
    for (size_t i = 0; i < values.bucket_count; i++) {
        total += values.counts[i];
        if (i + 1 < values.bucket_count)
            buffer_format(page, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                          (double)(values.first_bound_us << i) / 1e6, total);
    }
    buffer_format(page, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, total);
    buffer_format(page, "%s_sum %.6f\n%s_count %" PRIu64 "\n", name, (double)values.sum_us / 1e6,
                  name, total);
}

void metric_process(struct buffer *page)
{
    metric_counter(page, "pawl_log_lines_dropped_total", log_dropped_count(),
                   "Lines not logged because standard error was not being read.");

    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    metric_describe(page, "process_cpu_seconds_total", "counter", "CPU time used.");
    buffer_format(page, "process_cpu_seconds_total %.3f\n",
                  (double)used.tv_sec + (double)used.tv_nsec / 1e9);

    struct buffer pages = {0};
    if (file_read("/proc/self/statm", 1024, &pages) == 0) {
        const char *resident = strchrnul((const char *)pages.data, ' ');
        metric_gauge(page, "process_resident_memory_bytes",
                     strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE),
                     "Memory in use.");
    }
    buffer_free(&pages);
}
