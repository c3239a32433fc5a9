/* tools/pawl/setup/ancestry.h: the restores that were made under one CA. The CA's folder keeps them
 * in restores.conf, so that the next restore comes after all of them whatever its clock says, and
 * so that each replica can be told which cells to look for and stop.
 *
 * Calls that return an int give an exit status, and have reported any failure. */
#pragma once

#include "tools/pawl/setup/layout.h"

/* Zeroed, it is empty and ready. A list that is full forgets its oldest item. */
struct ancestry {
    uint64_t revision;         /* The highest at which a restored cell started. */
    struct ini_list cells;     /* Ids in hex, the present cell's among them. */
    struct ini_list addresses; /* Where their replicas have been. */
};

/* A folder with no record gives an empty one. Either way the caller ends with ancestry_free. */
int ancestry_read(const char *ca_folder, struct ancestry *ancestry);
int ancestry_write(const char *ca_folder, const struct ancestry *ancestry);
void ancestry_free(struct ancestry *ancestry);

void ancestry_add_cell(struct ancestry *ancestry, uint64_t cell);
void ancestry_add_address(struct ancestry *ancestry, const char *address);
uint64_t ancestry_highest_rank(const struct ancestry *ancestry, uint64_t lineage);

/* Writes former/ in the folder of a replica of `cell`, if that cell replaced any; see
 * cell/daemon/succession.h. */
int ancestry_layout(const char *folder, const struct authority *authority, uint64_t cell);
/* The same under an external CA, which has no folder and signs no successor's certificate. */
int ancestry_layout_external(const char *folder, const struct ancestry *ancestry, uint64_t lineage,
                             uint64_t cell);
