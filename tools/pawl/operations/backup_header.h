/* tools/pawl/operations/backup_header.h: which cell a backup is of. It reads the file's first
 * record (see docs/operate/backup.md), so that taking a backup needs no pawld. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct backup_summary {
    uint32_t format;
    uint32_t cell_version;
    uint64_t cell;
    uint64_t lineage;
};

/* False unless the file starts with a whole header whose checksum is right. */
bool backup_header_read(int descriptor, struct backup_summary *header);
