/* common/wire/validate.h: everything about a request that can be checked without the cell's state:
 * paths, flags, enums, names and sizes. The library checks before it sends. The cell checks each
 * change as it applies it, so a refused one still uses its number up; that makes these rules part
 * of the cell version. */
#pragma once

#include "common/api/status.h"

/* PAWL_OK, PAWL_INVALID or PAWL_OVER_LIMIT. */
enum pawl_status request_validate(const struct request *request, struct refusal *refusal);
/* Whether it can name a principal or an ACL: 1 to 64 of [A-Za-z0-9._@-], the first no "." or "-".
 */
bool name_is_valid(struct text name);
/* The same by the rules of that cell version, word for word. */
enum pawl_status request_validate_at(const struct request *request, uint32_t cell_version,
                                     struct refusal *refusal);
