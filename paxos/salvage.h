/* paxos/salvage.h: the log of a cell that has lost its quorum, as far as its survivors hold it.
 *
 * It starts at the newest state that any of them stored. Each later slot takes the entry that one
 * of them knew to be chosen, or else the vote in the highest ballot, as a new master's recovery
 * does. A chosen entry is therefore kept if any survivor voted for it in the ballot that chose it.
 * An entry that was never chosen may be kept too; nobody was told its outcome. The order in which
 * survivors are added makes no difference. No I/O. */
#pragma once

#include "paxos/paxos.h"

struct config_state;
struct salvage;
struct slots;

struct salvage *salvage_create(void);
void salvage_destroy(struct salvage *salvage);
/* What paxos_add_to_salvage calls: copies what it needs from one survivor's stored state and log.
 * The survivor knew the slots up to `chosen` to be chosen. */
bool salvage_add(struct salvage *salvage, const struct config_state *stored,
                 const struct slots *log, uint64_t chosen);
/* After the last survivor has been added, as paxos_next. A value lasts until salvage_destroy. */
bool salvage_next(struct salvage *salvage, struct paxos_chosen *chosen);

/* These three are as of the last slot that was handed out, or of the stored state. */
uint64_t salvage_slot(const struct salvage *salvage);
uint32_t salvage_version(const struct salvage *salvage);
const struct paxos_members *salvage_members(const struct salvage *salvage);
