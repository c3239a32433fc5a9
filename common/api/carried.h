/* common/api/carried.h: what both ends know of requests for a carried session. */
#pragma once

#include "common/api/validate.h"

#define MAX_KEY_BYTES 255
/* A session keeps the outcomes of this many keys, the newest, or of as many as fit these bytes. */
#define KEPT_KEYS 1024
#define KEPT_KEY_BYTES ((size_t)8 * 1024 * 1024)

static inline bool request_is_carried(const struct request *request)
{
    const struct carried *carried = &request->carried;
    return carried->session != 0 || carried->secret.size > 0 || carried->key.size > 0 ||
           carried->provisional;
}

/* The number of a carried session's handle on that path. It follows from the path, so that any
 * carrier finds the handle, even once its node has gone. */
uint64_t carried_handle(struct text path);

/* For any request that must be carried; for one that is also about a path; and for two methods. */
request_validator validate_carried, validate_carried_path, validate_begin, validate_lock;
