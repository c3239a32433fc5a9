/* common/api/secret.h: the secret with which a session can be resumed. */
#pragma once

#include "common/api/status.h"

/* What the log and the state hold in its place, so that no disk or backup gives a session away.
 * Empty for an empty secret; otherwise it is in `storage`. */
struct bytes secret_hash(struct bytes secret, uint8_t storage[PAWL_SECRET_SIZE]);
/* Takes as long wherever they differ. */
bool secrets_are_equal(struct bytes left, struct bytes right);
/* As request_validate, for METHOD_CREATE_SESSION or METHOD_RESUME with its secret. */
enum pawl_status secret_validate_request(const struct request *request, struct refusal *refusal);
