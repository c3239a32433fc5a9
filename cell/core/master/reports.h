/* cell/core/master/reports.h: the parts of diagnostic reads that only the master knows. What they
 * put in a result lasts until the next call, or until the state changes. */
#pragma once

#include "cell/core/master/delay_timers.h"
#include "cell/core/master/leases.h"

struct reports {
    const struct master_context *context;
    const struct leases *leases;
    const struct delay_timers *delays;
    struct buffer page;                         /* The last list of sessions, */
    char cursor[sizeof "18446744073709551615"]; /* and where it ended. */
};

/* An administrator sees every session; anyone else, those of its own principal. */
enum pawl_status reports_list_sessions(struct reports *reports, const struct session *caller,
                                       const struct request *request, struct result *result,
                                       struct refusal *refusal);
void reports_complete_claims(const struct reports *reports, struct result *result);
void reports_complete_quotas(const struct reports *reports, struct result *result);
/* The fullest quota of any principal. This one works on any replica. */
uint64_t reports_quota_use_percent(const struct machine *machine,
                                   const struct admission *admission);
