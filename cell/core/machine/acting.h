/* cell/core/machine/acting.h: the rules for a session that a gateway holds for a caller. Such a
 * session is the caller's in every count and check. These rules say when the gateway may have it,
 * and keep that from being a way to more power over the cell. They depend only on replicated state,
 * and hold at each use, not only when the session is made. All pass an origin with no gateway. */
#pragma once

#include "handles/handles.h"

/* The principal whose connections may use the session. */
static inline struct text acting_holder(const struct origin *origin)
{
    return origin->gateway.size > 0 ? origin->gateway : origin->principal;
}

/* Whether the origin's gateway may act for its principal now. */
enum pawl_status acting_check(const struct handles *handles, const struct origin *origin,
                              struct refusal *refusal);
/* The same, and whether it may make this change for it. It may always give things up. */
enum pawl_status acting_check_change(const struct handles *handles, const struct origin *origin,
                                     const struct request *request, struct refusal *refusal);
