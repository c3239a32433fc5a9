/* common/api/sequencer.h: the text that names a grant:
 *
 *     pawl1:CELL:INSTANCE:MODE:TOKEN:PATH
 *
 * CELL is 16 hex digits, MODE is "exclusive" or "shared", and the numbers are decimal. In PATH each
 * byte outside [A-Za-z0-9/._-] is written %XX, so the whole is safe in a shell, a header or a log.
 * A grant has exactly one spelling. */
#pragma once

#include "common/base/buffer.h"

#include <pawl_types.h>

struct sequencer {
    uint64_t cell;
    uint64_t instance;
    enum pawl_lock_mode mode;
    uint64_t token;
    struct text path;
};

/* Appends it, with a terminator just past the buffer's size. */
void sequencer_write(struct buffer *out, const struct sequencer *sequencer);
/* False if it is not a sequencer. Its path, which is then valid, points into `path`. */
bool sequencer_parse(struct text text, struct sequencer *sequencer, char path[PAWL_MAX_PATH]);
