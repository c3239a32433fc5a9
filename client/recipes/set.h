/* client/recipes/set.h: building a struct pawl_set, for pawl_set_free to free. */
#pragma once

#include "client/include/pawl.h"
#include "common/base/bytes.h"

struct pawl_set *set_create(void);
/* Copies both. It may move `entries`. */
void set_add(struct pawl_set *set, const char *name, struct bytes contents);
/* Copies the name, and the group unless it is empty. It may move `modes`. */
void set_add_mode(struct pawl_set *set, struct text name, uint32_t mode, struct text group);
/* By contents, and then by name. */
void set_sort(struct pawl_set *set);
/* Whether they have the same entries in the same order. */
bool set_equal(const struct pawl_set *left, const struct pawl_set *right);

static inline struct bytes entry_contents(const struct pawl_entry *entry)
{
    return bytes_of(entry->contents, entry->contents_size);
}
