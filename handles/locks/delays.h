/* handles/locks/delays.h: lock-delays. Each belongs to a path, not to a node, which it may outlive.
 * The pause after a restore is a delay with an empty path. */
#pragma once

#include "handles/state.h"

/* Adds a copy of `plan`, taking over its ACL. NULL if that delay exists. */
struct running_delay *delay_add(struct handles *handles, const struct running_delay *plan);
/* For the grant of a handle whose session expired. */
void delay_begin(struct handles *handles, const struct handle *holder);
/* Replaces any earlier pause; with zero, there is none. */
void delay_pause_all(struct handles *handles, uint32_t length_ms);
/* NULL unless it is running. */
const struct running_delay *delay_pause(const struct handles *handles);
/* The first delay at or after that path and token. */
struct running_delay *delay_from(const struct handles *handles, struct text path, uint64_t token);
bool delay_blocks(const struct handles *handles, struct text path);
void delay_free_all(struct handles *handles);
