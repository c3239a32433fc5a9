/* cell/daemon/process_memory.h: how much memory pawld has, and keeping the C library within it. */
#pragma once

#include <stdint.h>

/* Call it before any thread starts. */
void process_memory_prepare(void);
/* The least of `configured_bytes` and what the kernel allows. Logs which it is. */
uint64_t process_memory_find(uint64_t configured_bytes);
