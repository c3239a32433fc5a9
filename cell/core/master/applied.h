/* cell/core/master/applied.h: the service as the state machine's observer. It hands each event to
 * the part that answers it; on a replica that is not master, only revocations matter. */
#pragma once

#include "cell/core/machine/observer.h"

extern const struct machine_observer service_observer;
