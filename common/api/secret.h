/* common/api/secret.h: the secret with which a session can be resumed. */
#pragma once

#include "common/api/status.h"

/* Takes as long wherever they differ. */
bool secrets_are_equal(struct bytes left, struct bytes right);
/* As request_validate, for METHOD_CREATE_SESSION or METHOD_RESUME with its secret. */
enum pawl_status secret_validate_request(const struct request *request, struct refusal *refusal);
