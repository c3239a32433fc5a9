#include "common/api/lineage.h"

#include "common/base/hash.h"

#include <endian.h>

#define CHECK_BITS 24
#define MAX_RANK (UINT64_MAX >> CHECK_BITS)
#define US_PER_RANK 10000 /* So the ranks last until the year 2318. */
/* More revisions than a cell uses in half a year at full speed. */
#define REVISION_MARGIN (UINT64_C(1) << 40)
#define MAX_FIRST_REVISION ((uint64_t)INT64_MAX - REVISION_MARGIN)

static uint64_t cell_of_rank(uint64_t lineage, uint64_t rank)
{
    uint64_t parts[] = {htobe64(lineage), htobe64(rank)};
    return rank << CHECK_BITS | hash_checksum(bytes_of(parts, sizeof parts)) >> (64 - CHECK_BITS);
}

uint64_t lineage_rank(uint64_t lineage, uint64_t cell)
{
    uint64_t rank = cell >> CHECK_BITS;
    return cell != lineage && cell == cell_of_rank(lineage, rank) ? rank : 0;
}

/* An id without a rank may have been made at any time, unless it is the first cell's. */
bool lineage_is_later(uint64_t lineage, uint64_t cell, uint64_t other)
{
    uint64_t other_rank = lineage_rank(lineage, other);
    return (other_rank != 0 || other == lineage) && lineage_rank(lineage, cell) > other_rank;
}

uint64_t lineage_next_cell(uint64_t lineage, uint64_t highest_rank, uint64_t wall_us)
{
    uint64_t rank = wall_us / US_PER_RANK;
    if (rank <= highest_rank) rank = highest_rank + 1;
    return rank <= MAX_RANK ? cell_of_rank(lineage, rank) : 0;
}

uint64_t lineage_rank_time_us(uint64_t rank)
{
    return rank * US_PER_RANK;
}

/* A cell uses far less than one revision a microsecond, so `base + wall_us` is above every revision
 * that it can have given out. If `known` is higher still, this clock or an earlier restore's is
 * wrong, so start a margin above `known`. Add the time in that case too, or two restores from one
 * backup would start at the same revision. */
uint64_t lineage_next_revision(uint64_t base, uint64_t known, uint64_t wall_us)
{
    if (base > known || known > MAX_FIRST_REVISION || wall_us > MAX_FIRST_REVISION) return 0;
    uint64_t revision = base + wall_us > known ? base + wall_us : known + REVISION_MARGIN + wall_us;
    return revision <= MAX_FIRST_REVISION ? revision : 0;
}

/* Only half of the time counts, so the clock at the restore may be years behind this one. */
uint64_t lineage_highest_jump(uint64_t base, uint64_t wall_us)
{
    return base + wall_us / 2;
}
