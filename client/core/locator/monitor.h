/* client/core/locator/monitor.h: watches the link to the master. It keeps the client's view of the
 * cell current, says when the master is late, and fails the link when that seems dead. Call these
 * only while there is a master. */
#pragma once

#include "client/core/locator/contacts.h"

struct master_monitor {
    struct contacts *contacts;
    uint32_t member_changes; /* As the master last counted them on this link. */
    bool wants_view;         /* The members or the heir may have changed. */
    bool may_be_slow; /* The last link was given up before a slow line could have carried it all. */
};

void master_monitor_on_new_link(struct master_monitor *monitor);
void master_monitor_on_result(struct master_monitor *monitor, const struct result *result);
/* When the master counts as late, unless it answers first; CLIENT_NEVER if it owes nothing. */
uint64_t master_monitor_late_ms(const struct master_monitor *monitor);
/* May fail the master's link. Returns when it is next needed. */
uint64_t master_monitor_step(struct master_monitor *monitor);
