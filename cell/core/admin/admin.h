/* cell/core/admin/admin.h: the requests that need no session. Any client may say hello, locate the
 * master and ask for status. An administrator may also change the members, hand over, verify and
 * take backups. No I/O; one thread only. */
#pragma once

#include "cell/core/admin/backup.h"
#include "cell/core/admin/budgets.h"
#include "cell/core/admin/checksum.h"
#include "cell/core/admin/locates.h"
#include "cell/core/master/master.h"
#include "cell/core/peers/peers.h"

struct admin {
    struct view_source view;
    struct locates locates;
    struct checksums checksums;
    struct backups backups;
    struct budgets budgets;
    struct waiting_call_list operator_calls;
    const struct master_statistics *served;
    uint64_t suspect_ms;          /* The setting of Paxos. */
    struct replica_report report; /* The fields of a status that the state does not have. */
};

void admin_init(struct admin *admin, const struct peers *peers, struct scans *scans,
                const struct paxos_settings *paxos, const struct master_statistics *served);
/* A request of CLASS_CALL. */
void admin_on_request(struct admin *admin, const struct master *master,
                      struct client_connection *client, uint32_t id, const struct request *request);
/* Once a turn: takes each administrator's call a step further. */
void admin_advance(struct admin *admin);
