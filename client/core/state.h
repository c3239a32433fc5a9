/* client/core/state.h: the core's objects, and what its files ask of each other. Shells include
 * client.h instead.
 *
 *   link     one connection: framing, and matching answers to requests
 *   search   which link is the master's
 *   lease    a session's life: creation, attaching, renewal, jeopardy, the end
 *   queue    a session's calls: numbering, the window, re-sending, order
 *   handle, lock, cache, watch: what those calls mean
 *   operate, survey: calls that need no session */
#pragma once

#include "client/core/client.h"
#include "common/api/status.h"
#include "common/wire/methods.h"

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

/* Addresses that a client keeps track of: those of client.conf, and the members'. */
#define CLIENT_MAX_PEERS 64

static inline uint64_t earlier_ms(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

static inline uint64_t later_ms(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

struct client_timer {
    RB_ENTRY(client_timer) node;
    uint64_t due_ms;
    uint64_t serial; /* Breaks ties in the order of setting; zero while it is not set. */
    void (*fire)(struct client_timer *timer);
};

TAILQ_HEAD(client_calls, client_call);

struct client_call {
    TAILQ_ENTRY(client_call) entry;
    struct client_timer timer;
    struct client *client;
    struct client_session *session;
    struct client_watch *watch;
    struct client_survey *survey;
    struct client_ticket ticket;
    enum method method;
    uint32_t exchange; /* Its id on the master's link, while it awaits an answer there. */
    uint32_t sends;
    bool listed;     /* In its session's queue, which then owns it. */
    bool sent;       /* On the present link, so it counts against the window. */
    bool finished;   /* The caller has been told. */
    bool with_reads; /* A transaction whose result may be large. */
    bool stands_in;  /* For a change that the cell does not know, to use up its number. */
    bool caching;
    uint64_t handle;
    uint64_t number; /* A change's, from its first send. */
    uint64_t target;
    uint64_t stamp;     /* At its last send: the cache's count of drops, or an operation's epoch. */
    struct bytes early; /* An answer that came before its turn. */
    uint32_t operations; /* Of a transaction's two branches. */
    uint32_t field_count;
    uint32_t size;       /* Of the encoded fields that follow a session's four. */
    uint32_t child_size; /* Of the name that follows them, in a cached read. */
    uint8_t fields[];
};

/* A request that awaits its answer. */
struct client_exchange {
    bool used;
    enum method method;
    uint32_t next_free;
    uint32_t size;
    uint64_t sent_ms;
    struct client_call *call;       /* NULL once that has gone. */
    struct client_session *session; /* For a renewal. */
};

struct client_link {
    TAILQ_ENTRY(client_link) entry;
    void *connection;
    struct client_peer *peer; /* One of these two. */
    struct client_probe *probe;
    uint32_t replica;
    bool greeted;
    bool locating;
    bool hears_master; /* By its last view, as a follower. */
    bool closed;
    uint64_t told_epoch;  /* Of the latest master that it has named. */
    uint64_t deadline_ms; /* For the answer to hello or locate. */
    uint64_t heard_ms;    /* Any byte. */
    uint64_t progress_ms; /* Anything but the answer to a locate. */
    uint64_t located_ms;
    size_t waiting; /* Exchanges other than a locate, and their size. */
    size_t waiting_bytes;
    size_t renewals;         /* Among those. */
    uint32_t member_changes; /* As the master last counted them. */
    bool members_are_stale;
    size_t backlog;
    struct buffer output;
    struct buffer input;
    struct frame_scanner scanner;
    ARRAY_OF(struct client_exchange) exchanges; /* An id is an index, from 1. */
    uint32_t first_free;
};

struct client_peer {
    char *address;
    uint32_t replica;   /* Who last answered there. */
    uint32_t listed_as; /* The member whose own address it is. */
    bool configured;
    bool answers; /* Its last hello went well. */
    struct client_link *link;
    uint32_t failures;
    uint32_t timeouts; /* Those of them in which it may only have been busy. */
    uint64_t retry_ms;
    enum pawl_status refusal; /* If its last try ended in one. */
    char *reason;             /* Why its last try ended. */
};

struct client_search {
    struct client_peer *peers[CLIENT_MAX_PEERS];
    size_t peer_count;
    size_t next_peer;
    size_t cell_size;
    uint32_t members[CLIENT_MAX_PEERS]; /* By the master's account; `cell_size` of them. */
    uint32_t highest_member;
    uint64_t former_cell;
    uint64_t latest_cell; /* The last restored of those that have answered, with a master or not. */
    uint32_t hint;        /* The master of the highest epoch heard of, and its address. */
    char *hint_address;
    uint32_t heir;       /* The member most likely to be the next master. */
    uint64_t standby_ms; /* When to dial it. */
    bool had_standby;
    bool active;
    bool troubled;    /* It had found a master before this search began. */
    bool may_be_slow; /* The last link was given up before a slow line could have carried it all. */
    size_t width;     /* How many replicas are asked at once, besides the master. */
    uint64_t widened_ms;
    uint64_t linger_ms;
};

enum session_phase {
    SESSION_OPENING,
    SESSION_SAFE,
    SESSION_JEOPARDY,
    SESSION_ENDED,
};

struct client_session {
    struct client *client;
    TAILQ_ENTRY(client_session) entry;
    RB_ENTRY(client_session) node; /* By id, while it is open. */
    TAILQ_ENTRY(client_session) renewing_entry;
    TAILQ_ENTRY(client_session) sending_entry;
    struct client_timer timer;
    void *context;
    enum session_phase phase;
    bool renewing; /* On those two lists. */
    bool sending;
    bool attached;
    bool evicted;
    bool poisoned;
    bool released; /* Its caller has closed it. */
    char *why_ended;
    struct client_call *opening;
    struct client_call *closing;

    uint64_t id;
    uint64_t epoch;
    uint64_t nonce[2];
    char *label;
    uint32_t lease_ms;
    uint32_t grace_ms;
    uint32_t renewals; /* In flight; each points here. */
    uint64_t attempt;
    uint64_t lease_end_ms;
    uint64_t renew_ms;

    struct client_calls queue; /* Those that are sent, and from `unsent` on the rest. */
    struct client_call *unsent;
    struct client_call *last_upkeep; /* NULL unless it is still unsent. */
    uint64_t numbered; /* The highest number given out, sent on this link, and answered. */
    uint64_t last_sent;
    uint64_t confirmed;
    struct {
        uint32_t calls;
        uint32_t reads;
        uint32_t large_results;
        size_t bytes;
    } window;

    uint64_t last_handle;
    uint64_t last_watch;
    RB_HEAD(client_handles, client_handle) handles;
    RB_HEAD(client_watches, client_watch) watches;
    RB_HEAD(client_caches, client_cache) caches; /* Those that hold something, by path. */
    uint64_t cache_drops;
    uint64_t cache_revision; /* The master has said that the caches hold at least up to it. */
    uint64_t invalidation;
};

struct client_handle {
    RB_ENTRY(client_handle) node;
    struct client_session *session;
    uint64_t id;
    void *context;
    uint64_t events;
    char *path;
    bool caching;
    bool guarded; /* It has a sequencer, which only the cell can judge. */
    bool poisoned;
    enum pawl_status stale;
    char *why_stale; /* If its open failed. */
    struct client_cache *cache;
    struct client_watch *watch; /* Behind the events for its contents and children. */
    uint64_t deletion;          /* The number of the last delete that left through it. */

    struct {
        struct client_call *acquire; /* Until its caller is told. */
        uint64_t number;
        uint64_t token; /* Granted; it is held once there is no `acquire`. */
        char *sequencer;
        bool contested;
        bool denied; /* At its turn in the queue. */
    } lock;
};

struct client_watch {
    RB_ENTRY(client_watch) node;
    struct client_session *session;
    struct client_handle *handle;
    uint64_t id; /* A new one after each pause, so that late notices match nothing. */
    char *path;
    uint32_t flags;
    uint64_t next_revision; /* The first that has not come; zero until the cell says. */
    bool paused;
    bool subscribed; /* The master may know it. */
    bool announced;  /* `events_ready` has been given. */
    struct failure end;
    struct client_call *request;
    struct client_call *waiter;
    STAILQ_HEAD(, client_batch) batches;
    size_t taken; /* Of the first batch's changes. */
    size_t bytes;
};

TAILQ_HEAD(client_sessions, client_session);
TAILQ_HEAD(client_links, client_link);

struct client {
    struct client_effects effects;
    char *host;
    uint32_t pid;
    uint64_t random[2];
    uint64_t now_ms;
    uint64_t deadline_ms;
    bool needs_flush;
    RB_HEAD(client_timers, client_timer) timers;
    uint64_t timer_serial;
    struct decoder decoder;
    struct buffer scratch;

    uint64_t lineage;
    uint64_t cell;
    uint64_t epoch; /* The highest heard of; the master's, if there is one. */
    struct client_link *master;
    struct client_links links;
    struct client_links closed_links; /* Freed at a flush, when nothing is using them. */
    struct client_search search;

    struct client_sessions sessions; /* Those that have not ended. */
    RB_HEAD(client_session_ids, client_session) session_ids;
    struct client_sessions ended; /* And those that have, until their callers close them. */
    struct client_sessions spent; /* Freed at a flush. */
    struct client_sessions renewing;
    struct client_sessions sending;
    uint32_t shortest_lease_ms;
    struct client_calls operations; /* For the master. */
    struct client_calls surveys;
};

RB_PROTOTYPE(client_handles, client_handle, node, compare_handles)

/* client.c */
uint64_t client_random(struct client *client);
void client_timer_set(struct client *client, struct client_timer *timer, uint64_t due_ms);
void client_timer_stop(struct client *client, struct client_timer *timer);

/* call.c. With no request, the call has no fields. */
struct client_call *client_call_create(struct client *client, enum method method,
                                       const struct request *request, struct text child,
                                       struct client_ticket ticket);
/* Tells the caller, if that has not been done, and frees the call unless it is listed. */
void client_call_finish(struct client_call *call, const struct client_outcome *outcome);
void client_call_fail(struct client_call *call, struct failure failure);
/* Ends a call that never began. */
void client_ticket_finish(struct client *client, struct client_ticket ticket,
                          const struct client_outcome *outcome);
void client_ticket_fail(struct client *client, struct client_ticket ticket, struct failure failure);
/* With no message, the status's description. */
struct failure client_failure(enum pawl_status status, const char *message);

/* link.c */
struct client_link *client_link_dial(struct client *client, const char *address);
void client_link_close(struct client *client, struct client_link *link);
/* Closes it, and tells the search or the survey why. */
void client_link_fail(struct client *client, struct client_link *link, enum pawl_status status,
                      struct text reason);
/* The id for a request that the caller is about to write. */
uint32_t client_link_expect(struct client *client, struct client_link *link,
                            struct client_exchange exchange);
void client_link_ask(struct client *client, struct client_link *link, const struct request *request,
                     struct client_session *session);
/* Sends the call to the master, after `header` if it is a session's. */
void client_link_send_call(struct client_call *call, const uint64_t *header, size_t header_count);
/* The call is going, so its answer is for nobody. */
void client_link_forget(struct client_call *call);
bool client_link_is_congested(const struct client_link *link);
void client_links_flush(struct client *client);
/* Decodes a copy of a response that has been decoded before. */
void client_response_read(struct client *client, struct bytes frame,
                          struct client_outcome *outcome);

/* peers.c */
struct client_peer *client_peer_add(struct client *client, struct text address);
void client_peer_dial(struct client *client, struct client_peer *peer);
/* It has just become master, so how it has behaved until now says little. */
void client_peer_hurry(struct client *client, struct client_peer *peer);
/* The most promising way to the heir, or NULL. */
struct client_peer *client_peers_heir(const struct client_search *search);
void client_peers_learn(struct client *client, const struct client_link *link,
                        const struct cell_view *view);
bool client_peers_know_removed(const struct client *client, uint32_t replica);
void client_peer_on_failure(struct client *client, struct client_peer *peer,
                            enum pawl_status status, struct text reason);
/* Why nothing could be sent or answered: a refusal, or else PAWL_NOT_SENT. */
void client_peers_explain(const struct client *client, struct refusal *refusal);
void client_peers_free(struct client *client);

/* search.c. The step returns when it is next needed. */
uint64_t client_search_step(struct client *client);
void client_search_on_view(struct client *client, struct client_link *link,
                           const struct client_outcome *outcome);
/* Asks to hear of a new master, which is told at once: the end of the wait only tests the link. */
void client_search_listen(struct client *client, struct client_link *link, uint64_t wait_ms);
void client_search_on_master_lost(struct client *client);

/* standby.c. The peer is NULL when no standby is wanted; the step returns when it is next needed.
 */
struct client_peer *client_standby_peer(const struct client *client);
uint64_t client_standby_step(struct client *client);

/* lease.c */
void client_lease_judge(struct client_session *session);
void client_lease_renew_soon(struct client_session *session);
void client_leases_send(struct client *client);
void client_lease_on_answer(const struct client_exchange *exchange,
                            const struct client_outcome *outcome);
void client_lease_on_detached(struct client_session *session);
void client_lease_draw_nonce(struct client_session *session);
void client_lease_on_evicted(struct client_session *session);
void client_lease_on_timer(struct client_timer *timer);

/* session.c */
void client_session_emit(struct client_session *session, enum pawl_event_type type,
                         enum pawl_status status);
void client_session_on_opened(struct client_session *session, const struct result *result);
/* `cause` is what the call that opens it gets, and its message says why later calls fail. */
void client_session_end(struct client_session *session, struct failure cause);
/* The deadline for opening or closing it has passed. */
void client_session_give_up(struct client_session *session);
/* Why it takes no calls; PAWL_OK if it does. */
struct failure client_session_obstacle(struct client_session *session);
/* Frees it at the next flush, if nothing needs it. */
void client_session_retire(struct client_session *session);
void client_session_on_notice(struct client *client, const struct notice *notice);
void client_sessions_free(struct client_sessions *sessions);

/* queue.c */
struct client_call *client_queue_add(struct client_session *session, const struct request *request,
                                     struct text child, struct client_ticket ticket);
void client_queue_insert(struct client_session *session, struct client_call *call, bool first);
/* For the library's own watch and unwatch, which may go ahead of the caller's calls. */
void client_queue_insert_upkeep(struct client_session *session, struct client_call *call);
void client_queue_wake(struct client_session *session);
void client_queues_send(struct client *client);
void client_queue_on_answer(struct client_call *call, const struct client_outcome *outcome,
                            struct bytes frame);
void client_queue_rewind(struct client_session *session);
/* Ends the call now. If it can still take effect, the queue keeps it. */
void client_queue_abandon(struct client_call *call, struct failure failure);
void client_queue_on_deadline(struct client_call *call);
/* Abandons every call that someone waits for: of one handle, or with zero of all. */
void client_queue_poison(struct client_session *session, uint64_t handle);
void client_queue_refuse_unsent(struct client_session *session, struct failure failure);
void client_queue_end(struct client_session *session, struct failure failure);

/* handle.c */
struct client_handle *client_handle_find(struct client_session *session, uint64_t id);
/* Only if it was asked for. */
void client_handle_emit(struct client_handle *handle, struct client_event event);
/* Gives a call on a handle its outcome. */
void client_handle_settle(struct client_call *call, const struct client_outcome *outcome);
void client_handle_invalidate(struct client_handle *handle, struct failure cause);
void client_handle_free(struct client_handle *handle);

/* lock.c. `handle` is NULL if it has been closed. */
void client_lock_on_answer(struct client_handle *handle, struct client_call *call,
                           const struct client_outcome *outcome);
void client_lock_on_notice(struct client_handle *handle, const struct notice *notice);
/* Tells the caller of a grant, if there is one and the lease allows. */
void client_lock_deliver(struct client_handle *handle);
/* Ends a wait, and gives up whatever it may bring. */
void client_lock_give_up(struct client_handle *handle, struct failure failure);
/* The lock, or the wait for it, has ended or is about to. */
void client_lock_forget(struct client_handle *handle, struct failure failure);

/* cache.c */
bool client_cache_find(struct client_handle *handle, enum method method, struct text child,
                       struct client_outcome *outcome);
void client_cache_store(struct client_handle *handle, const struct client_call *call,
                        const struct client_outcome *outcome);
void client_cache_drop(struct client_handle *handle);
void client_caches_drop(struct client_session *session);
void client_caches_on_notice(struct client_session *session, const struct notice *notice);

/* watch.c */
void client_watch_for_handle(struct client_handle *handle, uint64_t revision);
void client_watch_send(struct client_call *call, struct request *request);
void client_watch_settle(struct client_call *call, const struct client_outcome *outcome);
void client_watch_on_notice(struct client_session *session, const struct notice *notice);
void client_watch_on_deadline(struct client_call *call);
void client_watches_resume(struct client_session *session);
void client_watches_end(struct client_session *session, struct failure failure);
void client_watches_free(struct client_session *session);

/* operate.c */
void client_operations_send(struct client *client);
void client_operation_on_answer(struct client_call *call, const struct client_outcome *outcome);
void client_operation_on_deadline(struct client_call *call);
void client_operations_on_master(struct client *client, const struct cell_view *view);
void client_operations_on_master_lost(struct client *client);
void client_operations_refuse(struct client *client, struct failure failure);

/* survey.c. `verified` is the master's answer to a verify, or NULL for a status. */
void client_survey_begin(struct client_call *call, const struct result *verified);
void client_survey_on_answer(struct client_probe *probe, const struct client_outcome *outcome,
                             struct bytes frame);
void client_survey_on_failure(struct client_probe *probe, enum pawl_status status,
                              struct text reason);
void client_survey_finish(struct client_call *call);
