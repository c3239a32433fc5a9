/* tests/fuzz/support/sample.h: a cell with a little of everything in it, for inputs to act on. */
#pragma once

#include "tests/unit/cell/rig.h"

/* The records of replica 1 after a crash, with some of the log unsaved. Made once for each size. */
struct bytes sample_records(uint32_t founders);
/* A rig whose replica 1 has these records, and has not been started. */
struct rig *sample_rig(struct bytes records);
/* Copies a record list, changing or dropping a few records. Their checksums are made to fit. */
void take_changed_records(struct bytes *input, struct bytes records, struct buffer *changed);
