/* tests/simulation/cell/client.h: the shell around one client's core, and the caller's side of its
 * sessions, handles, watches and calls. The referee hears of every call and every outcome. These
 * objects last as long as the simulation, so they can be looked at after they have ended. */
#pragma once

#include "client/core/client.h"
#include "tests/simulation/world/network.h"

struct sim;
struct sim_call;

/* A program that calls its client's core by itself, as a gateway does. The referee sees its
 * sessions only in the log. The sockets that its host accepts are the program's to serve. */
struct sim_program {
    struct client_effects effects;  /* The shell supplies the context, dial, send and close. */
    void (*flushed)(void *context); /* At the end of each turn. */
    void (*dies)(void *context);    /* Before the core is destroyed. */
};

struct sim_client {
    struct host host;
    struct sim *sim;
    struct client *core; /* NULL once it is dead. */
    const char *principal;
    const struct sim_program *program; /* Usually NULL. */
    size_t servers_known;              /* How many there were when it was configured. */
    bool in_turn;
    bool sheltered; /* No fault is aimed at it, so its sessions must never expire. */
    VECTOR_OF(struct sim_session *) sessions; /* Those not closed. */
    VECTOR_OF(struct sim_call *) finished;    /* Whose `then` is still to run. */
    VECTOR_OF(struct sim_handle *) eventful;
    /* Optional. Runs in each turn, and returns the true time at which it wants the next. */
    uint64_t (*act)(void *context);
    void *context;
};

struct sim_session {
    struct sim_client *client;
    struct client_session *core; /* NULL once closed. */
    struct sim_call *opening;
    uint32_t lease_ms;
    uint32_t grace_ms;
    struct bytes secret;
    struct text caller; /* Empty unless its client acts for another principal. */
    bool renews_on_request;
    uint64_t handles_opened;
    bool poisoned;
    enum pawl_event_type state; /* The last of safe, jeopardy and expired; zero at first. */
    uint64_t events;            /* Every type that has come. */
    VECTOR_OF(struct sim_handle *) handles; /* Those not closed; and so with watches. */
    VECTOR_OF(struct sim_watch *) watches;

    /* The referee's. */
    struct model_session *model; /* The one that it opened. */
    uint64_t lease_end_ms;
    bool has_had_it;          /* The log has given it the session that it resumes. */
    bool displaced;           /* Its own client has asked to resume its session. */
    bool moved;               /* The log has since given its session to another. */
    uint64_t watched;         /* The most that client_session_watched_revision has promised. */
    uint64_t watched_owed;    /* What that must soon reach. */
    unsigned spare_stand_ins; /* Each was matched with a call that may never have been sent. */
    bool reading;
    VECTOR_OF(struct sim_call *) calls; /* Changes not yet applied and reads not yet ended. */
};

/* Where a follower of changes stands in the model's list of them. */
struct cursor {
    struct text path;
    uint32_t flags;
    uint64_t revision; /* It has had every change up to this. */
    size_t index;
    bool placed;
};

struct sim_handle {
    struct sim_session *session;
    struct client_handle *core; /* NULL once closed. */
    uint64_t number;            /* The core counts them from one. */
    struct sim_call *opening;
    struct sim_call *acquiring; /* The latest. */
    uint64_t token;             /* Of the grant that the caller has had and not given up. */
    uint64_t yielded;           /* The latest call that gives a lock up. */
    uint64_t released;          /* The latest release. */
    bool poisoned;
    uint64_t wanted_events;
    uint64_t events;

    /* The referee's. */
    uint64_t last_token;
    struct sim_call *asking; /* The last acquire in the log. */
    struct cursor cursor;
};

struct sim_watch {
    struct sim_session *session;
    struct client_watch *core; /* NULL once closed. */
    struct sim_call *opening;
    struct sim_call *reading; /* The latest. */
    bool lazy;                /* Its caller lets changes pile up, so it may not be caught up. */
    bool in_order;
    /* The referee's. */
    struct cursor cursor;
    enum pawl_status end;
};

struct sim_call {
    struct sim_client *client;
    struct sim_session *session; /* NULL for one that operates the cell. */
    struct sim_handle *handle;
    struct sim_watch *watch;
    struct request request;
    struct client_call *core;
    uint64_t serial;
    /* Optional. Runs after it has ended, in the client's turn, and may make further calls. */
    void (*then)(struct sim_call *call);
    void *context;

    bool impatient; /* It has a deadline, or was cancelled. */
    bool overdue;
    bool done;
    enum pawl_status status;
    /* Of arrays, a copy has only `nodes`; and after a verify, `succeeded` says that all agreed. */
    struct result result;
    ARRAY_OF(struct change_entry) changes;

    /* The referee's. */
    bool listed; /* Among its session's calls. */
    bool applied;
    bool too_new; /* The cell's version lacked it when it was made. */
    uint64_t began;
    struct answer *answers; /* Those that would be right. */
};

struct sim_client *sim_client_start(struct sim *sim, const char *principal);
struct sim_client *sim_program_start(struct sim *sim, const char *principal,
                                     const struct sim_program *program);
void sim_client_kill(struct sim_client *client, bool power_cut);
void sim_client_destroy(struct sim_client *client);

/* These only start their calls. A zero lease, grace or timeout means the default, or none. */

struct sim_session *sim_session_open(struct sim_client *client, uint32_t lease_ms,
                                     uint32_t grace_ms);
/* The context, label and number are filled in. */
struct sim_session *sim_session_start(struct sim_client *client, struct session_settings settings);
void sim_session_renew(struct sim_session *session);
void sim_session_abandon(struct sim_session *session);
struct sim_call *sim_session_close(struct sim_session *session);
/* By path if `handle` is NULL. */
struct sim_call *sim_submit(struct sim_session *session, struct sim_handle *handle,
                            struct request request, uint64_t timeout_ms);
struct sim_handle *sim_handle_open(struct sim_session *session, struct request request,
                                   uint64_t events);
/* With PAWL_IN_ORDER its changes go to the referee as they come. */
struct sim_watch *sim_watch_open(struct sim_session *session, struct request request);
struct sim_call *sim_watch_next(struct sim_watch *watch);
void sim_watch_close(struct sim_watch *watch);
struct sim_call *sim_operate(struct sim_client *client, struct request request,
                             uint64_t timeout_ms);
void sim_session_poison(struct sim_session *session);
void sim_handle_poison(struct sim_handle *handle);
void sim_cancel(struct sim_call *call);
