/* cell/core/runtime/runtime.h: what every part of a replica needs around it: the time, a way to ask
 * for another turn, the log, counters, and the shell's effects. It knows none of the parts. */
#pragma once

#include "cell/core/runtime/audit.h"
#include "cell/core/runtime/effects.h"
#include "common/base/rate_limit.h"
#include "common/wire/rpc.h"

/* How often this process did each of these things. */
enum replica_counter {
    REPLICA_COUNT_WRITE,
    REPLICA_COUNT_SAVE,
    REPLICA_COUNT_LOG_HELD,
    REPLICA_COUNT_HISTORY_DEFERRED,
    REPLICA_COUNT_STALL,
    REPLICA_COUNT_BAD_FRAME,
    REPLICA_COUNT_CONNECTION_REFUSED,
    REPLICA_COUNT_INPUT_PAUSED,
    REPLICA_COUNT_NOT_MASTER,
    REPLICA_COUNT_DIALS_CROSSED,
    REPLICA_COUNT_LINK_SILENT,
    REPLICA_COUNT_SNAPSHOT_SENT,
    REPLICA_COUNT_SNAPSHOT_INSTALLED,
    REPLICA_COUNT_SNAPSHOT_ABANDONED,
    REPLICA_COUNT_GARBAGE_ERASED,
    REPLICA_COUNT_CHECKSUM,
    REPLICA_COUNT_BACKUP,
    REPLICA_COUNTERS,
};

struct runtime {
    struct replica_effects effects;
    uint64_t stall_ms; /* A turn this late means that the process did not run. */

    uint64_t now_ms;
    uint64_t wall_ms;          /* Since 1970, as of the last turn. It may jump. */
    uint64_t turn_ms;          /* When the last turn began, or the last stall ended. */
    uint64_t due_ms;           /* When the next turn is due. */
    uint64_t excused_until_ms; /* After a stall, nobody is timed out before this. */
    bool stopped;              /* The `stop` effect has happened: send and write nothing more. */

    struct decoder decoder; /* Holds the message being handled. It is cleared after each. */
    struct audit audit;
    struct rate_limit sparing;
    uint64_t refusals; /* Of clients, for want of permission or for passing a limit. */
    uint64_t counters[REPLICA_COUNTERS];
};

void runtime_init(struct runtime *runtime, const struct replica_effects *effects,
                  uint64_t stall_ms);
void runtime_free(struct runtime *runtime);

/* Moves the clock on. Returns for how long the process was stalled, or zero if it was not. */
uint64_t runtime_set_time(struct runtime *runtime, uint64_t now_ms);
/* Forgets the requests for this turn. Each part asks again for the next one that it needs. */
void runtime_begin_turn(struct runtime *runtime, uint64_t wall_ms);
/* Asks for a turn at that time or sooner. */
void runtime_wake_by(struct runtime *runtime, uint64_t time_ms);
/* Whether `deadline_ms` has passed. If not, it asks for a turn then. A deadline that passed while
 * this process was stalled gets a little longer, since the awaited input may be waiting unread. */
bool runtime_overdue(struct runtime *runtime, uint64_t deadline_ms);

__attribute__((format(printf, 2, 3))) void runtime_log(struct runtime *runtime, const char *format,
                                                       ...);
/* The same for an event that an outsider can cause at will. It logs one a second at most. */
__attribute__((format(printf, 2, 3))) void runtime_log_sparingly(struct runtime *runtime,
                                                                 const char *format, ...);
/* Ends the process with this cause and remedy. Only the first call counts. */
void runtime_stop(struct runtime *runtime, const char *message);

const char *replica_counter_name(enum replica_counter counter); /* In lower_case. */
