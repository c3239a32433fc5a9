/* gateways/zookeeper/core/session/admission.h: what each client address may have. All clients share
 * the gateway's descriptors, and its principal's quota of sessions. */
#pragma once

#include "gateways/zookeeper/core/base/context.h"

/* Of those that an address has made and then left without closing, within the longest lease. */
#define ZK_MAX_LEFT_SESSIONS 10000

struct zk_admission {
    struct zk_context *context;
    struct zk_address *addresses;
    STAILQ_HEAD(, zk_left_session) left; /* Oldest first. */
};

void zk_admission_init(struct zk_admission *admission, struct zk_context *context);
/* Every connection has ended. */
void zk_admission_free(struct zk_admission *admission);
/* Counts a new connection. NULL, with a log line, if it would pass a limit. */
struct zk_address *zk_admission_begin(struct zk_admission *admission, struct text name);
void zk_admission_end(struct zk_admission *admission, struct zk_address *address,
                      bool leaves_new_session);
bool zk_address_may_make_session(const struct zk_address *address);
