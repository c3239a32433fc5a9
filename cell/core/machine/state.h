/* cell/core/machine/state.h: the machine's layout, shared by the code that applies entries and the
 * code that stores it. Private to those two. */
#pragma once

#include "cell/core/machine/machine.h"
#include "common/wire/codec.h"

struct machine {
    struct handles *handles;
    struct sessions *sessions;
    uint64_t last_backup_ms;
    bool last_backup_is_unsaved;
    struct decoder decoder; /* Holds the entries that are being applied, */
    struct buffer outcome;  /* and this the last one's encoded result or failure. */
};
