#include "paxos/lag.h"

void lag_observe(struct lag *lag, const struct paxos_env *env, uint64_t reached, uint64_t chosen)
{
    uint64_t prompt_ms = env->settings.stall_ms / 3;
    bool first = lag->target_ms == 0;
    if (first || reached >= lag->target) {
        lag->prompt = !first && env->now_ms - lag->target_ms <= prompt_ms;
        lag->target = chosen;
        lag->target_ms = env->now_ms;
    }
    uint64_t waited_ms = env->now_ms - lag->target_ms;
    lag->prompt = reached >= chosen || (lag->prompt && waited_ms <= prompt_ms);
    lag->caught_up = lag->prompt || (lag->caught_up && waited_ms <= env->settings.stall_ms);
}
