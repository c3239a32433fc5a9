/* client/json/reports.h: the entries of the reports on locks, sessions, quotas and the audit trail.
 * Each call returns a new object. Ages are counted up to `wall_ms`. */
#pragma once

#include "client/json/json.h"

#include <pawl.h>

bool claim_is_freeze(const struct pawl_claim *claim);
json_t *claim_json(const struct pawl_claim *claim, uint64_t wall_ms);
json_t *session_json(const struct pawl_session_entry *entry, uint64_t wall_ms);
/* With "principal", "used" and "limit". */
json_t *account_json(const struct pawl_account *account);
json_t *whoami_json(const struct pawl_account *account);
json_t *audit_event_json(const struct pawl_audit_event *event);
