/* cell/core/master/reports.h: the parts of diagnostic reads that only the master knows. What they
 * put in a result lasts until the service's decoder is cleared or the state changes. */
#pragma once

#include "cell/core/master/state.h"

/* An administrator sees every session; anyone else, those of its own principal. */
enum pawl_status reports_list_sessions(struct service *service, const struct session *caller,
                                       const struct request *request, struct result *result,
                                       struct refusal *refusal);
void reports_complete_claims(struct service *service, struct result *result);
void reports_complete_quotas(struct service *service, struct result *result);
/* The fullest quota, of those that the master counts, of any connected principal. */
uint64_t reports_quota_use_percent(const struct service *service);
