/* cell/core/sizing.h: how a replica divides its memory among the state and its buffers.
 * docs/operate/memory.md has the resulting figures. */
#pragma once

#include "cell/core/replica.h"

/* Fills in the buffer sizes and the budget that `settings` leaves zero, to fit its `memory_bytes`.
 * A history or log size that is given is cut to an eighth of the memory, and what it takes beyond
 * the default comes out of the budget. */
void sizing_fit(struct replica_settings *settings);
/* How many client connections fit. */
uint64_t sizing_connections(uint64_t memory_bytes);
