/* client/library/reserve.h: what the library does when the host program's heap is full.
 *
 * The link redirects the library's malloc, calloc, realloc and free to reserve.c, which serves a
 * request from a private reserve if the heap cannot. So work that has begun always finishes. To
 * keep the reserve from running dry, the library does less as more of the reserve is in use:
 *
 *   short      new calls and the results of reads fail, but leases are renewed and closes work;
 *   critical   connections are closed too, so sessions go into jeopardy as if cut off. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define OUT_OF_MEMORY_MESSAGE "this process is out of memory; free some, or raise its limit"

/* `wanted` is how many bytes the caller is about to copy, if that may be many. */
bool reserve_is_short(size_t wanted);
bool reserve_is_critical(void);
