/* cell/core/runtime/audit.h: log lines about clients, at a bounded rate. Each topic has an
 * allowance of its own, so that a flood of refusals cannot hide an administrator's act. */
#pragma once

#include "common/base/rate_limit.h"

enum audit_topic {
    AUDIT_ADMINISTRATION,
    AUDIT_REFUSAL,
    AUDIT_EXPIRY,
    AUDIT_TOPICS,
};

struct audit {
    void (*log)(void *context, const char *line); /* May be NULL. */
    void *context;
    struct rate_limit topics[AUDIT_TOPICS];
};

__attribute__((format(printf, 4, 5))) void audit_log(struct audit *audit, enum audit_topic topic,
                                                     uint64_t now_ms, const char *format, ...);
