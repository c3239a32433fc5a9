/* common/api/backup_part.h: the part of a backup that has no contents. A client asks for it once it
 * has stored all the others, and the cell then counts a backup as taken. */
#pragma once

#include <stdint.h>

#define BACKUP_PART_STORED UINT64_MAX
