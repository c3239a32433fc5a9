/* common/base/memory_limit.h: how much memory the kernel lets this process have. Each figure is in
 * bytes, and UINT64_MAX where there is no limit. */
#pragma once

#include <stdint.h>

struct memory_limits {
    uint64_t physical;
    uint64_t cgroup;
    uint64_t data;          /* RLIMIT_DATA */
    uint64_t address_space; /* What RLIMIT_AS leaves, given what is mapped already. */
};

struct memory_limits memory_limits_find(void);
/* The lowest limit of a process's cgroups, version 1 or 2, and of their ancestors. `process` is its
 * folder in /proc. */
uint64_t memory_limit_of_cgroups(const char *process);
