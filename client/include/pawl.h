/* pawl.h: the C library of Pawl, a replicated lock service. Link with -lpawl.
 *
 *   pawl_calls.h      how every call blocks or is pipelined, its options and its result: read first
 *   pawl_sessions.h   clients, sessions and their events
 *   pawl_handles.h    handles, locks, elections and sequencers
 *   pawl_nodes.h      files by path, transactions and watches
 *   pawl_operations.h reports, access, quotas and the cell's members
 *   pawl_recipes.h    versioned configuration, groups, queues and barriers
 *   pawl_once.h       jobs that many hosts start and one runs
 *   pawl_queues.h     listing a queue, and working it without blocking
 *   pawl_types.h      statuses, flags and limits
 *
 * Every function is thread-safe, but nothing may use an object once its closing has begun.
 * Arguments are copied. The library prints nothing, installs no signal handler, and its threads
 * block every signal. If memory runs out, calls give PAWL_SYSTEM_ERROR. After fork, the child's
 * calls on inherited objects give PAWL_FORKED at once, and closing them there does nothing. */
#ifndef PAWL_H
#define PAWL_H

#include "pawl_calls.h"
#include "pawl_handles.h"
#include "pawl_nodes.h"
#include "pawl_once.h"
#include "pawl_operations.h"
#include "pawl_queues.h"
#include "pawl_recipes.h"
#include "pawl_sessions.h"
#include "pawl_types.h"

#endif
