#include "tools/pawl/locks/eligibility.h"

#include "common/base/clock.h"

#include <sys/param.h>

void eligibility_begin(struct eligibility *eligibility, const struct probe_settings *probes)
{
    eligibility_end(eligibility);
    bool has_line = probes->eligible != NULL;
    /* With no time to become ready, a probe runs its line just once. */
    *eligibility = (struct eligibility){
        .verdict = has_line ? ELIGIBILITY_UNKNOWN : ELIGIBILITY_PASSED,
        .settings = {.ready = probes->eligible,
                     .every_ms = probes->every_ms,
                     .timeout_ms = probes->timeout_ms,
                     .ready_within_ms = 0,
                     .failures = 1},
        .next_ms = has_line ? 0 : NEVER,
    };
}

/* True if a probe has just ended. */
static bool step(struct eligibility *eligibility)
{
    if (!eligibility->is_probing) {
        if (clock_now_ms() < eligibility->next_ms) return false;
        eligibility->probe = probe_begin(&eligibility->settings, NULL);
        eligibility->is_probing = true;
    }
    enum probe_verdict verdict = probe_step(&eligibility->probe);
    if (verdict == PROBE_STARTING) return false;
    eligibility->verdict = verdict == PROBE_READY ? ELIGIBILITY_PASSED : ELIGIBILITY_FAILED;
    eligibility->is_probing = false;
    eligibility->next_ms = later_by(clock_now_ms(), eligibility->settings.every_ms);
    return true;
}

void eligibility_sleep(struct eligibility *eligibility, uint64_t until_ms)
{
    if (step(eligibility)) return;
    int descriptor = probe_descriptor(&eligibility->probe);
    uint64_t wake_ms =
        eligibility->is_probing ? probe_wake_ms(&eligibility->probe) : eligibility->next_ms;
    signals_sleep(&descriptor, 1, MIN(wake_ms, until_ms));
}

void eligibility_end(struct eligibility *eligibility)
{
    probe_end(&eligibility->probe);
    eligibility->is_probing = false;
}
