/* cell/core/blank/charter.h: the founding step of a cell whose replicas make their own data
 * folders.
 *
 * A blank volume has a *mark*, a number that no other volume has had, and loses it before its
 * replica first runs. A *charter* lists one mark for each founder, and makes a founder only of a
 * volume whose mark is in it. So a charter founds one cell however often it is replayed, and no
 * charter can be drawn up while any member still has its data. No I/O. */
#pragma once

#include "cell/core/storage/format.h"

#define MARK_DIGITS 16

struct charter {
    uint64_t marks[PAXOS_MAX_VOTERS]; /* Rising. */
    size_t count;
};

/* A mark holds the second in which it was made, and 32 random bits. */
uint64_t charter_make_mark(uint64_t wall_us, uint64_t random);
/* Marks in hex, in any order, with commas or white space between them. Returns NULL, or what is
 * wrong as a constant phrase, as does charter_plan. */
const char *charter_parse(const char *text, struct charter *charter);
/* No earlier than the making of any of its marks, by the clocks that made them. */
uint64_t charter_time_us(const struct charter *charter);
/* The id of the cell that it founds. `terms` is whatever else the founders' states are made from:
 * founders that differ in that, or in their members, get different ids and never meet. */
uint64_t charter_cell(const struct charter *charter, const struct format_plan *plan,
                      struct bytes terms);
/* Sets `replica` in a plan that has its members, for the volume with that mark and address. */
const char *charter_plan(const struct charter *charter, uint64_t mark, struct text address,
                         struct format_plan *plan);
