/* cell/daemon/succession.h: a restore leaves one cell. The core decides that a replica has been
 * replaced (see replica_is_replaced); this is what makes that happen soon, and last.
 *
 * A restored cell's replica has a folder former/ beside its certificate. That lists the cells that
 * the restore replaced and their addresses, and holds a successor's certificate for each cell (see
 * common/api/lineage.h). The replica keeps dialing those addresses, since an old replica that
 * boots may know none of the new ones. Under an external CA it has no such certificates, and makes
 * the same statement as a claim.
 *
 * An old replica notes in its data folder that it was replaced, and then refuses to start. */
#pragma once

#include "cell/core/replica.h"
#include "cell/daemon/config.h"

#include <ev.h>

struct succession;
struct tls;

/* NULL if this cell replaced none. Unusable files are logged, and do not keep the replica down. */
struct succession *succession_start(struct ev_loop *loop, struct replica *replica,
                                    const struct tls *tls, const struct config *config);
/* Accepts NULL. */
void succession_stop(struct succession *succession);

/* Notes it durably, and logs a failure. */
void succession_note_replaced(const char *data_folder);
/* NULL, or why a replica with this data folder must not start, for the caller to free. */
char *succession_refusal(const char *data_folder);
