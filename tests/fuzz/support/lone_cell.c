#include "tests/fuzz/support/lone_cell.h"

#include "cell/core/machine/machine.h"
#include "tests/unit/cell/rig.h"

struct rig *lone_cell_start(void)
{
    return rig_start(1);
}

void lone_cell_stop(struct rig *rig)
{
    const struct replica *replica = rig->nodes[1].replica;
    cr_assert_null(handles_check(machine_handles(replica_machine(replica))));
    cr_assert_eq(node_statistics(&rig->nodes[1]).counters[REPLICA_COUNT_BAD_FRAME], 0);
    rig_destroy(rig);
}

uint64_t lone_cell_step(struct rig *rig, uint64_t length_ms)
{
    rig->now_ms += length_ms - 1;
    rig_step(rig);
    cr_assert_null(rig->nodes[1].stopped);
    return rig->now_ms;
}

struct end *lone_cell_dial(struct rig *rig)
{
    return client_open(&rig->nodes[1], (struct identity){.name = "admin", .issued_us = 1}).end;
}

void lone_cell_send(struct end *end, struct bytes bytes)
{
    buffer_append(&end->other->input, bytes.data, bytes.size);
}

struct buffer *lone_cell_input(struct end *end)
{
    return end->other->closed ? NULL : &end->input;
}

void lone_cell_close(struct end *end)
{
    end->closed = true;
}
