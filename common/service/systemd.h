/* common/service/systemd.h: tells the service manager how the program is doing. That takes one
 * datagram, whereas linking libsystemd would cost every server megabytes of memory. */
#pragma once

/* `state` is such as "READY=1". Does nothing unless NOTIFY_SOCKET is set. A failure is logged. */
void systemd_notify(const char *state);
