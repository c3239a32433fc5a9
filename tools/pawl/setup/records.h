/* tools/pawl/setup/records.h: what a CA's folder remembers.
 *
 *   issued:     when each principal last got a new key
 *   revoked:    the time before which each principal's certificates are revoked
 *   former.crt: the CAs that finished rotations have dropped
 *
 * Each is absent until it has an entry. Calls that return `char *` return NULL, or a message for
 * the caller to free. */
#pragma once

#include "common/command/command.h"
#include "common/net/name_times.h"

#define FILE_ISSUED "issued"
#define FILE_REVOKED "revoked"
#define FILE_FORMER "former.crt"

/* The caller ends with name_times_free whatever the result. */
char *records_read(const char *folder, const char *file, struct name_times *list);
char *records_raise(const char *folder, const char *file, const char *principal, uint64_t time_us);
/* The folder that --ca names, or else ca/ beside client.conf, for the caller to free. Also says
 * whether that client.conf is for a cell with an external CA. */
char *records_find_folder(const struct invocation *call, bool *is_external);
/* Whether `folder` is the CA of the cell that the call's client.conf leads to. A drill has the
 * live cell's lineage, so this is judged by the client's certificate. */
char *records_check_cell(const struct invocation *call, const char *folder);
/* Copies them to a restored cell's CA folder. Returns an exit status, and has reported failure. */
int records_carry(const char *old_folder, const char *new_folder);
