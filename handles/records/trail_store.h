/* handles/records/trail_store.h: the audit trail on disk, a record for each block. Every save
 * brings it up to the present, even in a flood, so a restart or a snapshot loses no event. */
#pragma once

#include "common/base/records.h"
#include "handles/history/trail.h"
#include "handles/tree/tree.h"

/* `value` is scratch space. */
void trail_store_save(struct trail *trail, struct record_sink *sink, struct buffer *value);
size_t trail_store_unsaved_records(const struct trail *trail);
/* Blocks come in order, after the cell's record. False if this one is damaged. */
bool trail_store_load(struct trail *trail, const struct tree *tree, struct decoder *decoder,
                      uint64_t number, struct bytes value);
