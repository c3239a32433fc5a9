#include "tools/pawl/run/probe.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_EVERY_MS = 1000,
    DEFAULT_TIMEOUT_MS = 3000,
    DEFAULT_FAILURES = 3,
    FIRST_RETRY_MS = 50
};

static bool is_blank(const char *line)
{
    return line != NULL && line[strspn(line, " \t\r\n")] == '\0';
}

int probe_settings_read(const struct invocation *call, struct probe_settings *settings)
{
    *settings = (struct probe_settings){
        .ready = option_text(call, "ready"),
        .health = option_text(call, "health"),
        .every_ms = option_number(call, "probe-every", DEFAULT_EVERY_MS),
        .timeout_ms = option_number(call, "probe-timeout", DEFAULT_TIMEOUT_MS),
        .ready_within_ms = option_number(call, "ready-within", NEVER),
        .failures = option_number(call, "health-failures", DEFAULT_FAILURES),
        .eligible = option_text(call, "eligible"),
    };
    static const char *const lines[] = {"ready", "health", "eligible"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (is_blank(option_text(call, lines[i])))
            return report_usage(call, "--%s is empty, so it would always succeed", lines[i]);
    bool polls = settings->health != NULL || settings->eligible != NULL;
    bool probes = settings->ready != NULL || polls;
    const struct {
        const char *option, *needs;
        bool has;
    } dependents[] = {
        {"ready-within", "--ready", settings->ready != NULL},
        {"health-failures", "--health", polls},
        {"probe-every", "a probe, such as --ready", probes},
        {"probe-timeout", "a probe, such as --ready", probes},
    };
    for (size_t i = 0; i < COUNT_OF(dependents); i++)
        if (option_given(call, dependents[i].option) && !dependents[i].has)
            return report_usage(call, "--%s does nothing without %s", dependents[i].option,
                                dependents[i].needs);
    return EXIT_DONE;
}

static void schedule_health(struct probe *probe)
{
    probe->next_ms = probe->settings->health != NULL && probe->verdict == PROBE_READY
                         ? later_by(clock_now_ms(), probe->settings->every_ms)
                         : NEVER;
}

struct probe probe_begin(const struct probe_settings *settings, char *const *environment)
{
    struct probe probe = {.settings = settings, .environment = environment};
    probe.started_ms = probe.next_ms = clock_now_ms();
    probe.has_started = settings->ready == NULL;
    if (probe.has_started && !(settings->recovers && settings->health != NULL)) {
        probe.verdict = PROBE_READY;
        schedule_health(&probe);
    }
    return probe;
}

static void launch(struct probe *probe)
{
    const struct probe_settings *settings = probe->settings;
    const char *line = probe->has_started ? settings->health : settings->ready;
    char *const program[] = {"/bin/sh", "-c", (char *)line, NULL};
    struct child_plan plan = {program, probe->environment, .kind = CHILD_PROBE};
    uint64_t end_ms = later_by(clock_now_ms(), settings->timeout_ms);
    probe->running = child_start(&plan, NEVER, (struct child_deadline){end_ms, end_ms, NEVER});
}

static void judge(struct probe *probe, bool passed)
{
    const struct probe_settings *settings = probe->settings;
    if (probe->verdict == PROBE_STARTING && !passed) {
        /* Often at first, so that a quick starter is not kept waiting. */
        uint64_t now_ms = clock_now_ms(), waited_ms = now_ms - probe->started_ms;
        if (waited_ms >= settings->ready_within_ms) probe->verdict = PROBE_NEVER_READY;
        uint64_t pause_ms = MIN(FIRST_RETRY_MS + waited_ms / 4, settings->every_ms);
        probe->next_ms = probe->verdict == PROBE_STARTING ? now_ms + pause_ms : NEVER;
        return;
    }
    bool awaits_health = settings->recovers && !probe->has_started;
    probe->has_started = true;
    if (awaits_health) return;
    probe->failures = passed ? 0 : probe->failures + 1;
    probe->verdict = probe->failures >= settings->failures ? PROBE_UNHEALTHY : PROBE_READY;
    if (probe->verdict != PROBE_UNHEALTHY || !settings->recovers) {
        schedule_health(probe);
        return;
    }
    probe->verdict = PROBE_STARTING;
    probe->next_ms = later_by(clock_now_ms(), settings->every_ms);
}

enum probe_verdict probe_step(struct probe *probe)
{
    struct child_outcome outcome;
    if (probe->running == NULL && clock_now_ms() >= probe->next_ms) launch(probe);
    if (probe->running != NULL && child_finish(probe->running, &outcome)) {
        probe->running = NULL;
        judge(probe, outcome.ending == CHILD_EXITED && outcome.status == 0);
    }
    return probe->verdict;
}

int probe_descriptor(const struct probe *probe)
{
    return probe->running != NULL ? child_descriptor(probe->running) : -1;
}

uint64_t probe_wake_ms(const struct probe *probe)
{
    return probe->running != NULL ? child_wake_ms(probe->running) : probe->next_ms;
}

void probe_end(struct probe *probe)
{
    probe->next_ms = NEVER;
    if (probe->running != NULL) child_abandon(probe->running);
    probe->running = NULL;
}
