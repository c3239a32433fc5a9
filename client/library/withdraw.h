/* client/library/withdraw.h: ends a leadership and keeps its lock, as `pawl elect` needs while its
 * command stops. This is not part of the library's public interface. */
#pragma once

#include <pawl.h>

/* The session may be any of the holder's principal. PAWL_UNSUPPORTED on a cell of version 1. */
enum pawl_status shell_withdraw(struct pawl_session *session, const char *sequencer,
                                const struct pawl_options *options, struct pawl_call **call);
