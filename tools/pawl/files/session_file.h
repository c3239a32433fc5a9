/* tools/pawl/files/session_file.h: a session that outlives one command. A file, for its owner
 * alone, holds its id and its secret, and each command that uses the session resumes it. Calls
 * return an exit status, and have reported any failure. */
#pragma once

#include "common/command/command.h"

#include <pawl.h>

/* Resumes the session, which renews its lease. The caller ends with pawl_session_abandon. */
int session_file_resume(struct invocation *call, const char *file, struct pawl_session **session);
