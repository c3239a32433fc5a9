/* tools/pawl/frame/report.h: adds the outcomes of libpawl's calls to common/command/report.h. */
#pragma once

#include "common/command/report.h"

/* For the libpawl call that this thread made last: EXIT_DONE and silence for PAWL_OK; else the
 * library's message, a remedy, and the exit status that goes with `status`. */
int report_status(enum pawl_status status);
