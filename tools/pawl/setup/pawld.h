/* tools/pawl/setup/pawld.h: runs the pawld that is beside this program, or else on PATH. Only pawld
 * knows the stored formats, so a client's host needs no LevelDB. A pawld started here is killed
 * when this process ends, however it ends. Arguments leave out the program and end with NULL. */
#pragma once

#include "common/base/buffer.h"

#include <sys/types.h>

/* Starts it in a process group of its own, out of reach of Ctrl-C. Returns an exit status. */
int pawld_start(const char *const *arguments, int output, int errors, pid_t *pid);
/* The same for pawl-gateway. */
int gateway_start(const char *const *arguments, int output, pid_t *pid);
/* Replaces this process with pawl-gateway. Returns an exit status if it cannot. */
int gateway_become(const char *const *arguments);
/* Runs pawld to its end and returns an exit status; pawld has said what failed. What it prints on
 * standard output is appended to `output`, unless that is NULL. */
int pawld_run(const char *const *arguments, struct buffer *output);

#define PAWLD_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})
