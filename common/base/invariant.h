/* common/base/invariant.h: checks for what only a bug of ours can cause. They stay on in releases,
 * because a replica that goes on with a broken state does more harm than one that stops. Never use
 * one on what a client, a peer or a disk can cause. */
#pragma once

_Noreturn void invariant_failed(const char *condition, const char *file, int line);

#define INVARIANT(condition)                                                                       \
    (__builtin_expect(!!(condition), 1) ? (void)0                                                  \
                                        : invariant_failed(#condition, __FILE__, __LINE__))
