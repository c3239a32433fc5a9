/* tools/pawl/data/published.h: what an import owes a directory of "pawl publish". Fetchers take the
 * version whose seal was written last, and an import writes seals in batches, by their names. */
#pragma once

#include "tools/pawl/data/entry.h"

#include <pawl.h>

/* Whether the entry's parent looks like such a directory. */
bool published_names_current(const struct import_entry *entry);
/* Gives each imported version a revision of its own, and the current one the last. It writes
 * nothing if they have those already. */
enum pawl_status published_put_in_order(struct pawl_session *session, const char *directory);
