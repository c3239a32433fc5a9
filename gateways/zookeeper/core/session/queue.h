/* gateways/zookeeper/core/session/queue.h: a connection's requests, from when they are read until
 * their replies are written. The one place that decides the order of a client's output:
 *
 *   1. Replies go in the order of the requests.
 *   2. A reply goes after the events of all changes up to its revision, and before any later ones.
 *
 * For the second, both wait until the session's watches are known to have reported that far. */
#pragma once

#include "gateways/zookeeper/core/session/watches.h"

/* One operation of a request. */
struct zk_step {
    enum zk_opcode opcode;
    enum zk_error error;                  /* Found without asking the cell. */
    struct zk_subscription *subscription; /* If it asks for a watch. */
    /* What happens to that as the reply goes. Either may be zero. */
    enum zk_watch_kind arms;
    enum zk_event_type tells;
};

struct zk_request {
    struct zk_call call;
    STAILQ_ENTRY(zk_request) link;
    struct zk_queue *queue; /* NULL once the connection has gone. */
    int32_t xid;
    enum zk_opcode opcode;
    uint64_t arrived_ms;
    size_t frame_bytes;
    size_t charged_bytes;
    bool is_read;
    bool awaits_cell;
    bool is_silent; /* A part of a large request, whose last part gives the reply. */
    bool is_final;  /* The connection closes after the reply. */
    /* Optional. It runs when the request's turn comes, and may answer it or call the cell. */
    void (*at_turn)(struct zk_request *request);
    struct text path; /* With `argument`, what that function or the answer needs of the request. */
    uint64_t argument;

    enum zk_error error;
    uint64_t revision; /* Zero if the reply shows nothing of the tree. */
    struct bytes body;

    size_t step_count;
    struct zk_step steps[];
};

struct zk_queue {
    struct zk_outlet *outlet;
    struct client_session *session; /* NULL once it has been closed. */
    struct zk_watches watches;
    STAILQ_HEAD(, zk_request) requests;
    size_t count;
    size_t reads;
    size_t frame_bytes;
    bool is_sealed; /* A final request has been read. */
    /* The client has heard of every change up to this revision that its watches cover. After it
     * reconnects, it asks for what came later. */
    uint64_t zxid;
};

struct zk_header {
    int32_t xid;
    enum zk_opcode opcode;
    size_t frame_bytes;
};

void zk_queue_init(struct zk_queue *queue, struct zk_outlet *outlet, struct client_session *session,
                   uint64_t zxid);
/* Once the session has been closed or abandoned. */
void zk_queue_free(struct zk_queue *queue);
bool zk_queue_has_room(const struct zk_queue *queue);
/* Copies `path`. Left as it is, the request gets an empty reply in its turn. */
struct zk_request *zk_queue_add(struct zk_queue *queue, struct zk_header header, size_t step_count,
                                struct text path);
/* Writes the replies and events that may go, until the outlet is full. */
void zk_queue_release(struct zk_queue *queue);

/* Returns the call to give the client core. `complete` must begin with zk_request_on_outcome. */
struct zk_call *zk_request_await(struct zk_request *request, bool is_read,
                                 void (*complete)(struct zk_call *, const struct client_outcome *));
/* The call's request, or NULL if nobody waits for it any more. */
struct zk_request *zk_request_on_outcome(struct zk_call *call);
/* The reply's body is what has been written to the context's `reply`, which this empties. */
void zk_request_answer(struct zk_request *request, enum zk_error error, uint64_t revision);
/* No request is read after this one. */
void zk_request_make_final(struct zk_request *request);
