/* common/net/fork_order.h: the priorities of the constructors that add fork handlers.
 *
 * Before a fork, handlers run from the last added to the first, so from the bottom of this list to
 * its top. Each may wait for threads that need the locks above it. They are added as the library
 * loads, so that the program's own handlers, which may wait for a call to the cell, run earlier. */
#pragma once

#define FORK_ORDER_RESERVE 101
#define FORK_ORDER_CRYPTO 102
#define FORK_ORDER_NAMES 103
#define FORK_ORDER_JOBS 104
