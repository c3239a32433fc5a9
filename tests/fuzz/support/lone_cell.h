/* tests/fuzz/support/lone_cell.h: a cell of one replica, for a real client core to talk to. It
 * hides the unit tests' rig, which has a `struct client` of its own. */
#pragma once

#include "common/base/buffer.h"

struct rig;
struct end;

struct rig *lone_cell_start(void);
/* Checks the replica's state first. */
void lone_cell_stop(struct rig *rig);
/* Lets that much time pass in one turn of the replica, and returns the time. */
uint64_t lone_cell_step(struct rig *rig, uint64_t length_ms);

/* A connection as the principal "admin". */
struct end *lone_cell_dial(struct rig *rig);
void lone_cell_send(struct end *end, struct bytes bytes);
/* What has come, for the caller to consume. NULL once the replica has closed the connection. */
struct buffer *lone_cell_input(struct end *end);
void lone_cell_close(struct end *end);
