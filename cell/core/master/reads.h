/* cell/core/master/reads.h: each session's queue of reads, and how a read is answered from the
 * state as it then is. Setting and cancelling a watch are reads too. order.c says when. */
#pragma once

#include "cell/core/master/carriers.h"
#include "cell/core/master/read_barrier.h"
#include "cell/core/master/reports.h"
#include "cell/core/master/watches.h"

struct reads {
    const struct master_context *context;
    struct read_barrier *barrier;
    const struct batches *batches;
    struct cache *cache;
    struct watches *watches;
    struct reports *reports;
    struct carriers *carriers;
};

struct session_reads {
    struct mailbox *mailbox;
    struct watch_set *watches;
    struct session_copies *copies;
    TAILQ_HEAD(, waiting_read) waiting;
    uint32_t count;
};

struct waiting_read {
    TAILQ_ENTRY(waiting_read) in_session;
    struct request request; /* What it borrows follows this struct. */
    uint64_t barrier;       /* The one that it waits for. */
    uint64_t arrived_ms;
    uint32_t id;
    uint32_t size; /* Of this struct and what follows it. */
};

void session_reads_init(struct session_reads *own, struct mailbox *mailbox,
                        struct watch_set *watches, struct session_copies *copies);
/* Queues it and asks for a barrier; or closes the connection if the session has too many. */
void reads_add(struct reads *reads, struct session_reads *own, const struct rpc_message *message,
               const struct request *request);
/* Answers the first. Returns the effort that it took, in the units of watches.h. */
size_t reads_answer_first(struct reads *reads, struct session_reads *own);
/* Refuses an attached session's with `status`, or with PAWL_OK forgets them. */
void reads_drop(struct session_reads *own, enum pawl_status status);
