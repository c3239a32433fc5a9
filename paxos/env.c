#include "paxos/env.h"

#include "common/base/splitmix.h"

#include <stdarg.h>
#include <stdio.h>

static uint64_t or_default(uint64_t value, uint64_t fallback)
{
    return value != 0 ? value : MAX(fallback, 1);
}

static struct paxos_settings with_defaults(struct paxos_settings settings)
{
    settings.suspect_ms = or_default(settings.suspect_ms, 400);
    settings.heartbeat_ms = or_default(settings.heartbeat_ms, settings.suspect_ms / 8);
    settings.stagger_ms = or_default(settings.stagger_ms, settings.suspect_ms / 20);
    settings.hedge_ms = or_default(settings.hedge_ms, 3);
    settings.stall_ms = or_default(settings.stall_ms, 3000);
    settings.flight_bytes = or_default(settings.flight_bytes, 8 << 20);
    settings.flight_slots = or_default(settings.flight_slots, 256);
    settings.message_bytes = or_default(settings.message_bytes, 1 << 20);
    settings.message_bytes = MIN(settings.message_bytes, PAXOS_MAX_VALUE_BYTES);
    settings.keep_bytes = or_default(settings.keep_bytes, 2 << 20);
    settings.retain_bytes = or_default(settings.retain_bytes, 64 << 20);
    settings.pace_bytes = or_default(settings.pace_bytes, 2 << 20);
    settings.trim_slots = or_default(settings.trim_slots, 1024);
    settings.version = (uint32_t)or_default(settings.version, 1);
    return settings;
}

void env_init(struct paxos_env *env, const struct paxos_options *options)
{
    INVARIANT(options->number != 0 && options->incarnation != 0);
    *env = (struct paxos_env){
        .number = options->number,
        .incarnation = options->incarnation,
        .settings = with_defaults(options->settings),
        .effects = options->effects,
        .random = options->seed,
    };
    env->most_flight_bytes = env->settings.flight_bytes;
}

void env_limit_flight(struct paxos_env *env, size_t bytes)
{
    env->settings.flight_bytes = MIN(env->most_flight_bytes, bytes);
}

void env_tick(struct paxos_env *env, uint64_t now_ms)
{
    if (now_ms <= env->now_ms) return;
    const struct paxos_settings *settings = &env->settings;
    bool paused = now_ms - env->now_ms > settings->heartbeat_ms + settings->suspect_ms / 2;
    /* A pause that begins during the grace earns no new grace. Otherwise a replica whose every turn
     * is slow would never suspect anyone. */
    if (paused && env->now_ms >= env->grace_until_ms) {
        env->grace_until_ms = now_ms + settings->suspect_ms / 2;
        env->counts[PAXOS_COUNT_OWN_STALL]++;
    }
    env->now_ms = now_ms;
}

bool env_due(struct paxos_env *env, uint64_t time_ms)
{
    if (env->now_ms >= time_ms) return true;
    env->wake_ms = MIN(env->wake_ms, time_ms);
    return false;
}

bool env_just_resumed(struct paxos_env *env)
{
    return !env_due(env, env->grace_until_ms);
}

uint64_t env_jitter(struct paxos_env *env, uint64_t bound)
{
    return splitmix_next(&env->random) % bound;
}

void env_log(struct paxos_env *env, const char *format, ...)
{
    if (env->effects.log == NULL) return;
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    env->effects.log(env->effects.context, line);
}
