/* tools/pawl/locks/rivals.h: says who is in the way of a lock. */
#pragma once

#include <pawl.h>
#include <stdbool.h>

/* A phrase to follow the path, such as "is held by ...", for the caller to free. It asks the cell,
 * briefly, and says "is busy" if it learns nothing. Sets `is_frozen` if what is in the way is the
 * freeze that follows a restore. */
char *rivals_describe(struct pawl_session *session, const char *path, bool *is_frozen);
/* How long ago, by this host's clock, a time that the master gave was. */
uint64_t age_since(uint64_t since_ms);
