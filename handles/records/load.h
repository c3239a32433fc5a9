/* handles/records/load.h: rebuilding the state from its records. Their keys sort so that whatever a
 * record refers to has come before it. */
#pragma once

#include "handles/state.h"

/* Frees what a load, finished or not, was keeping. */
void load_discard(struct handles *handles);
