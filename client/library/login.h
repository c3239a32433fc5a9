/* client/library/login.h: the user names and passwords that a client's sessions show to ACL lists.
 * No message quotes them. */
#pragma once

#include "common/api/messages.h"
#include "common/base/buffer.h"

struct login {
    struct buffer text; /* What the credentials point into. */
    struct credential credentials[PAWL_MAX_IDENTITIES];
    size_t count;
};

/* Takes a zeroed login, and the client's option. The caller ends with login_free either way. */
enum pawl_status login_read(struct login *login, const char *given);
void login_free(struct login *login);
