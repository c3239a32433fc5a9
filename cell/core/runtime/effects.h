/* cell/core/runtime/effects.h: all that a replica asks of its shell. */
#pragma once

#include "common/base/bytes.h"

struct paxos_chosen;

/* None may call back into the replica. `stream` is the shell's own name for a connection. */
struct replica_effects {
    void *context;

    /* At most once a connection a turn. The shell copies what it cannot send now, and returns how
     * many bytes it then holds for this stream. It reports a failure later, as a close. */
    size_t (*send)(void *context, void *stream, struct bytes bytes);
    /* Only within replica_flush. The connection has been freed: report nothing more of it. Make a
     * last try at sending what is held. */
    void (*close)(void *context, void *stream);
    /* While paused, read nothing. On resuming, offer again the input that was not consumed, even if
     * no more has come; the replica_flush that resumes asks for another turn at once. */
    void (*pause)(void *context, void *stream, bool paused);

    /* One event. It may quote clients' text, so the shell escapes it. */
    void (*log)(void *context, const char *line);
    /* The replica must not go on: end the process with this cause and remedy. Called once. Events
     * are still harmless afterwards, and nothing more is sent or written. */
    void (*stop)(void *context, const char *message);

    /* Storage has two queues. Each applies a record list atomically and in order, and syncs it.
     * Each has one list in flight at a time, whose bytes stay valid until it is reported, or until
     * replica_destroy. */

    /* The log's queue, for the records for which key_is_journaled (see layout.h). Calls
     * replica_on_written. It never waits for the other queue. */
    void (*write)(void *context, struct bytes batch);

    /* The state's queue carries out these four in the order of the calls. */

    /* For all other records. It begins only once the `write` before it is durable, and later ones
     * may overtake it. Calls replica_on_saved. Unless `may_spool`, the first release must be able
     * to read what it leaves. */
    void (*save)(void *context, struct bytes batch, bool may_spool);
    /* Fixes a view of the state's records whose keys start with `prefix`: it holds every earlier
     * save, the one in flight too, and no later one. `scan` is never reused. */
    void (*scan_open)(void *context, uint64_t scan, struct bytes prefix);
    /* Calls replica_on_page with its next records, in key order, ending once they pass `bytes`. A
     * scan has one read in flight at a time, and none after its last page. */
    void (*scan_read)(void *context, uint64_t scan, size_t bytes);
    /* Once for each that was opened. A page that still arrives is ignored. */
    void (*scan_close)(void *context, uint64_t scan);

    /* Optional, for checkers. After each slot has applied, replays included; `batch` is what the
     * machine was given, or empty. It may use the functions that take a const replica. */
    void (*applied)(void *context, const struct paxos_chosen *chosen, struct bytes batch);

    /* Only under an external CA: whether the stream's certificate names the host of `address`. */
    bool (*names_address)(void *context, void *stream, const char *address);
};
