/* tools/pawl/run/probe.h: asks a running command how it is, by lines of shell that the user gave.
 * First --ready is tried until it succeeds; from then on --health is polled. Main thread only. */
#pragma once

#include "common/command/command.h"
#include "tools/pawl/run/child.h"

// clang-format off
#define READY_OPTIONS                                                                              \
    {"ready", ARGUMENT_TEXT, "COMMAND", "a line of shell that succeeds once the command is ready"},\
    {"probe-every", ARGUMENT_DURATION, "DUR", "the pause between probes (default 1s)",             \
     .minimum = 10},                                                                               \
    {"probe-timeout", ARGUMENT_DURATION, "DUR", "a probe that takes longer fails (default 3s)",    \
     .minimum = 10}
#define HEALTH_OPTIONS                                                                             \
    {"ready-within", ARGUMENT_DURATION, "DUR",                                                     \
     "give way if --ready has not succeeded by then (default: never)", .minimum = 1},              \
    {"health", ARGUMENT_TEXT, "COMMAND",                                                           \
     "a line of shell, polled once the command is ready; give way if it keeps failing"},           \
    {"health-failures", ARGUMENT_NUMBER, "N", "failures in a row to give way at (default 3)",      \
     .minimum = 1}
// clang-format on

struct probe_settings {
    const char *ready;  /* NULL: it is ready at once. */
    const char *health; /* NULL: it stays healthy. */
    uint64_t every_ms;
    uint64_t timeout_ms;
    uint64_t ready_within_ms;
    uint64_t failures;
    const char *eligible; /* Polled as `health` is, but from the start; or NULL. */
    /* The verdict is PROBE_STARTING until `health` has passed, and again in place of
     * PROBE_UNHEALTHY. */
    bool recovers;
};

/* From the options above. Returns EXIT_DONE, or EXIT_USAGE after a message. */
int probe_settings_read(const struct invocation *call, struct probe_settings *settings);

enum probe_verdict {
    PROBE_STARTING,
    PROBE_READY,
    PROBE_NEVER_READY, /* Final, as is the next. */
    PROBE_UNHEALTHY
};

struct probe {
    const struct probe_settings *settings;
    char *const *environment;
    enum probe_verdict verdict;
    bool has_started; /* --ready has succeeded, or there is none. */
    struct child *running;
    uint64_t started_ms;
    uint64_t next_ms;
    uint64_t failures;
};

struct probe probe_begin(const struct probe_settings *settings, char *const *environment);
/* Never blocks. Call it again when probe_descriptor (maybe -1) is readable, or at probe_wake_ms. */
enum probe_verdict probe_step(struct probe *probe);
int probe_descriptor(const struct probe *probe);
uint64_t probe_wake_ms(const struct probe *probe);
/* Kills a probe that is still running. */
void probe_end(struct probe *probe);
