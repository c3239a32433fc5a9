#include "tools/bench/meter.h"

#include "tools/bench/cluster.h"

#include <time.h>

#define STEP_BITS 6

static double own_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static double server_cpu_seconds(const struct bench *bench)
{
    return bench->cluster != NULL ? cluster_cpu_seconds(bench->cluster) : 0;
}

static double master_cpu_seconds(const struct bench *bench, uint32_t master)
{
    if (bench->cluster == NULL || master == 0) return 0;
    return cluster_replica_cpu_seconds(bench->cluster, master);
}

/* Only its numbers. */
static struct pawl_cell status_of(const struct bench *bench)
{
    struct pawl_call *call = NULL;
    bench_expect(pawl_cell_status(pawl_session_client(bench->session), NULL, &call), PAWL_OK,
                 "asking for the cell's status");
    struct pawl_cell cell = *pawl_call_result(call)->cell;
    pawl_call_free(call);
    return cell;
}

void meter_run(struct meter *meter, const struct bench *bench)
{
    struct pawl_cell cell = status_of(bench);
    bench_sleep_ms(bench->warmup_ms);
    double master_before = master_cpu_seconds(bench, cell.master);
    double server_before = server_cpu_seconds(bench);
    double own_before = own_cpu_seconds();
    uint64_t began_ns = bench_now_ns();
    meter->phase = PHASE_MEASURING;
    bench_sleep_ms(bench->measure_ms);
    meter->phase = PHASE_OVER;
    meter->seconds = (double)(bench_now_ns() - began_ns) / 1e9;
    meter->server_cores = (server_cpu_seconds(bench) - server_before) / meter->seconds;
    meter->master_cores = (master_cpu_seconds(bench, cell.master) - master_before) / meter->seconds;
    meter->generator_cores = (own_cpu_seconds() - own_before) / meter->seconds;
    if (bench->cluster != NULL) meter->resident_mib = cluster_resident_mib(bench->cluster);
    meter->elections = status_of(bench).epoch - cell.epoch;
}

static size_t bucket_of(uint64_t duration_ns)
{
    if (duration_ns < SAMPLE_STEPS) return duration_ns;
    size_t shift = (size_t)(63 - STEP_BITS - __builtin_clzll(duration_ns));
    size_t bucket = shift * SAMPLE_STEPS + (duration_ns >> shift);
    return bucket < SAMPLE_BUCKETS ? bucket : SAMPLE_BUCKETS - 1;
}

static double middle_ms(size_t bucket)
{
    size_t shift = bucket < SAMPLE_STEPS ? 0 : bucket / SAMPLE_STEPS - 1;
    return ((double)(bucket - shift * SAMPLE_STEPS) + 0.5) * (double)((uint64_t)1 << shift) / 1e6;
}

bool meter_note(struct meter *meter, struct samples *samples, uint64_t *began_ns)
{
    enum phase phase = atomic_load_explicit(&meter->phase, memory_order_relaxed);
    uint64_t now_ns = bench_now_ns();
    if (phase == PHASE_MEASURING) samples->counts[bucket_of(now_ns - *began_ns)]++;
    *began_ns = now_ns;
    return phase != PHASE_OVER;
}

void samples_add(struct samples *sum, const struct samples *samples)
{
    for (size_t i = 0; i < SAMPLE_BUCKETS; i++) sum->counts[i] += samples->counts[i];
}

/* Of the sample with this many below it. */
static double duration_at_ms(const struct samples *samples, uint64_t rank)
{
    size_t bucket = 0;
    for (uint64_t passed = samples->counts[0]; passed <= rank; passed += samples->counts[bucket])
        bucket++;
    return middle_ms(bucket);
}

static void report_rate(json_t *line, const struct meter *meter, const struct samples *samples)
{
    uint64_t count = 0;
    for (size_t i = 0; i < SAMPLE_BUCKETS; i++) count += samples->counts[i];
    if (count == 0) bench_fail("no operation ended within the measurement: raise --seconds");
    double rate = (double)count / meter->seconds;
    json_object_set_new(line, "ops_per_s", json_integer((json_int_t)(rate + 0.5)));
    json_object_set_new(line, "p50_ms", json_real(duration_at_ms(samples, count / 2)));
    json_object_set_new(line, "p99_ms", json_real(duration_at_ms(samples, count * 99 / 100)));
    if (meter->server_cores > 0)
        json_object_set_new(line, "server_us_per_op", json_real(meter->server_cores * 1e6 / rate));
    if (meter->master_cores > 0)
        json_object_set_new(line, "master_us_per_op", json_real(meter->master_cores * 1e6 / rate));
}

json_t *meter_report(const struct meter *meter, const struct bench *bench,
                     const struct samples *samples)
{
    json_t *line = json_object();
    if (samples != NULL) report_rate(line, meter, samples);
    json_object_set_new(line, "generator_cores", json_real(meter->generator_cores));
    if (bench->cluster != NULL) {
        json_object_set_new(line, "server_cores", json_real(meter->server_cores));
        json_object_set_new(line, "rss_mib", json_integer((json_int_t)meter->resident_mib));
    }
    json_object_set_new(line, "elections", json_integer((json_int_t)meter->elections));
    json_object_set_new(line, "warmup_s", json_real((double)bench->warmup_ms / 1e3));
    return line;
}
