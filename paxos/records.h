/* paxos/records.h: the records that Paxos stores, how a batch of them is written, and how they are
 * checked when they come back at start-up. In key order:
 *
 *     "f"         the list of founders, as far as this founder has recorded it
 *     "p"         the promise, the extent of the log, and how much of the log is chosen
 *     "v" SLOT    the entry in that slot; SLOT is eight big-endian bytes
 *
 * The functions that load return NULL, or what is wrong with the records. */
#pragma once

#include "paxos/founding.h"

struct paxos_records {
    const struct paxos_env *env;
    struct decoder *decoder;
    struct paxos_disk *disk;
    struct acceptor *acceptor;
    struct founding *founding;

    uint64_t loaded_chosen; /* What the promise record said at start-up, like the next. */
    uint64_t loaded_last;
};

/* Begins a batch, and puts in it everything that has changed since the last. */
void paxos_records_write(struct paxos_records *records, struct record_sink *sink);
/* Takes one record, in key order. */
const char *paxos_records_load(struct paxos_records *records, struct bytes key, struct bytes value);
/* After the last record. `state` is as for paxos_start. This leaves the acceptor's `chosen` at the
 * stored state: the caller goes on to choose the slots up to `loaded_chosen`. */
const char *paxos_records_finish_load(struct paxos_records *records, struct bytes state);
