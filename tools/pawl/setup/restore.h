/* tools/pawl/setup/restore.h: what `pawl init --restore` does beyond making a cell. Calls that
 * return an int give an exit status, and have reported any failure. */
#pragma once

#include "tools/pawl/setup/ancestry.h"

/* Zeroed, it may be freed. */
struct restore_inputs {
    char *backup;     /* All the sources as one file, from which every replica is formatted. */
    char *revoked;    /* The old CA's record of revocations; NULL in a drill. */
    bool is_external; /* The new cell has an external CA, and always takes the old one's place. */
    uint64_t lineage;
    uint64_t reached_revision; /* The sources'. */
    uint64_t cell;             /* The new one, like the next. */
    uint64_t first_revision;
    char revision_floor[24];  /* What makes pawld --format start there. */
    struct ancestry ancestry; /* With the new cell in it. */
};

/* Reads the sources into a file in the folder `draft`, and chooses the new cell's id and first
 * revision. `old` is the CA to keep, or NULL. `addresses` are the new replicas'. */
int restore_plan(struct restore_inputs *restore, const struct invocation *call, const char *draft,
                 const struct authority *old, const struct ini_list *addresses);
/* Fails if any replica under this CA answers at an address of the ancestry. `client_folder` holds a
 * client's certificate from that CA, unless that is external. */
int restore_require_silence(const struct restore_inputs *restore, const char *client_folder);
/* Removes the file. */
int restore_finish(const struct restore_inputs *restore);
void restore_free(struct restore_inputs *restore);
