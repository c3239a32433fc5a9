/* handles/access/quota.h: the limits that are in force for a principal. Each is its own, or else
 * the cell's default, or else the built-in one. The cell's default spares administrators, or a low
 * one could keep them from raising it again. operations/limits.c refuses. */
#pragma once

#include "handles/access/account.h"
#include "handles/access/acl.h"

/* `account` is the principal's, or NULL if it has none. */
struct pawl_quota quota_in_force(const struct accounts *accounts, const struct acls *acls,
                                 struct text principal, const struct account *account);
/* A limit of zero in `quota` leaves that limit as it is, or with `resets` takes it away. */
void quota_set(struct accounts *accounts, struct text principal, const struct pawl_quota *quota,
               bool resets);
/* How full the fullest quota or share is. */
uint64_t quota_use_percent(const struct accounts *accounts, const struct acls *acls);
