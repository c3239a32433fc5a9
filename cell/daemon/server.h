/* cell/daemon/server.h: one running replica: the core, joined to its disk, sockets and signals. */
#pragma once

enum server_exit {
    SERVER_STOPPED = 0, /* By SIGTERM or SIGINT. */
    SERVER_FAILED = 1,  /* The disk or the system failed; starting again may help. */
    SERVER_REFUSED = 2, /* Starting again will not help until someone acts on the log. */
};

/* Logs to standard error. Once in a process. */
enum server_exit server_run(const char *config_path);
