/* cell/core/storage/format.h: the records of a new data folder: a founder's, a joiner's, or one
 * restored from a backup. They go to a sink, where a later put or erase overrides an earlier one.
 * Equal inputs give every founder the same state. No I/O. */
#pragma once

#include "paxos/paxos.h"

struct format_plan {
    uint64_t cell;
    uint64_t lineage; /* Zero for the cell's own id, or in a restore for the source's. */
    uint32_t replica;
    /* All founders, this one among them; for a joiner, some members to dial at first. */
    const struct paxos_founder *members;
    size_t member_count;
    bool join;
    uint64_t revision;     /* Revisions start above this; in a restore, the time in us. */
    uint32_t cell_version; /* Zero for the highest supported. A restore keeps the source's. */
    const char *admin;     /* If not NULL, the only principal that /pawl/acl/admin lists. */
    uint64_t incarnation; /* If the cell has recorded one already; else the first start draws it. */
};

/* What is wrong with it, as a phrase; NULL if nothing is. The functions below need a sound one. */
const char *format_plan_problem(const struct format_plan *plan);
void format_new(const struct format_plan *plan, struct record_sink *sink);

/* What a backup holds. */
struct backup_header {
    uint32_t format;
    uint32_t cell_version;
    uint64_t cell;
    uint64_t lineage;
    uint64_t revision;
    uint64_t nodes;
    uint64_t taken_ms; /* Since 1970; zero if it was merged from replicas' data. */
    ARRAY_OF(struct paxos_founder) members; /* None in the first release's backups. */
};

/* A restore reads one backup and then finishes. Both steps return NULL, or what is wrong as a
 * constant phrase; then discard all that the sink was given. */
struct restore;
struct machine;

/* With a NULL sink it only checks the backup, and cannot finish. */
struct restore *restore_create(struct record_sink *sink);
void restore_destroy(struct restore *restore);
const char *restore_read_backup(struct restore *restore, struct bytes file);
/* Its members last as long as both the restore and the file. */
struct backup_header restore_source(const struct restore *restore);
/* The state that was read, which lasts as long as the restore. */
struct machine *restore_machine(const struct restore *restore);
/* What the lineage's first cell counted its revisions from. */
uint64_t restore_base_revision(const struct restore *restore);
/* Adds a revocation that the backup may lack. */
void restore_revoke(struct restore *restore, struct text principal, uint64_t before_us);
/* The new cell starts at lineage_next_revision. With `wait`, it grants no lock until the old one's
 * must have lapsed. */
const char *restore_finish(struct restore *restore, const struct format_plan *plan, bool wait);
