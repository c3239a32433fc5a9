/* handles/operations/result_storage.h: memory that a result borrows, besides the state's own. The
 * next change, read or notice uses it again, so that none of them need allocate. */
#pragma once

#include "common/base/buffer.h"

struct result_storage {
    struct buffer rows; /* An array of nodes, claims, quotas, events or a watch's changes. */
    struct buffer text; /* A sequencer, a cursor or a name. */
};
