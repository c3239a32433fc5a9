/* common/api/lineage.h: how a restored cell comes after the cells that it replaces, in its id and
 * in its revisions. A lineage is a first cell and all that were restored from it, and is named by
 * the first cell's id.
 *
 * A restored cell's id holds its rank: 40 bits that rise with each restore, followed by 24 bits of
 * a checksum that ties the rank to the lineage. The CA signs the id into each replica's
 * certificate, so a handshake is enough to prove which of two cells is the later. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* No replica has this number. A certificate with this number and a cell's id is the CA's statement
 * that a restore has replaced that cell. */
#define LINEAGE_SUCCESSOR_NUMBER UINT32_MAX

/* What a restore leaves beside each replica's certificate, and how much that may list. */
#define LINEAGE_FORMER_FOLDER "former"
#define LINEAGE_FORMER_FILE "cells.conf"
#define LINEAGE_MAX_CELLS 32
#define LINEAGE_MAX_ADDRESSES 64

/* Zero for the first cell, and for an id that was not made by lineage_next_cell. */
uint64_t lineage_rank(uint64_t lineage, uint64_t cell);
/* Whether `cell` was restored later than `other` was made. */
bool lineage_is_later(uint64_t lineage, uint64_t cell, uint64_t other);
/* An id whose rank is above `highest_rank`, and above that of any id made at an earlier time. Zero
 * if no rank is left. */
uint64_t lineage_next_cell(uint64_t lineage, uint64_t highest_rank, uint64_t wall_us);
/* The time at which an id of that rank was made, or later. */
uint64_t lineage_rank_time_us(uint64_t rank);

/* The revision at which a restored cell starts. The first cell counted from `base`, and the highest
 * revision that the lineage is known to have reached is `known`. Zero if too few are left. */
uint64_t lineage_next_revision(uint64_t base, uint64_t known, uint64_t wall_us);
/* The highest revision to which a cell may jump at that time. Any later restore starts above it,
 * even from a backup that was taken before the jump. */
uint64_t lineage_highest_jump(uint64_t base, uint64_t wall_us);
