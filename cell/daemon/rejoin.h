/* cell/daemon/rejoin.h: what pawld does while its volume is blank. It asks the members to take it
 * back, and watches for the founding step; it never founds a cell by itself. */
#pragma once

#include "cell/daemon/config.h"

#include <ev.h>

/* Runs the loop until the volume has a data folder, or until `*is_over`. Meanwhile health checks
 * find the replica alive and not ready. Returns NULL, or a message to free. */
char *rejoin_await_data(struct ev_loop *loop, const struct config *config, const bool *is_over);
