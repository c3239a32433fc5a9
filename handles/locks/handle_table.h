/* handles/locks/handle_table.h: each session's open handles. A session is only a number here; the
 * table of sessions is in sessions/. This part stores a handle's claim on its node's lock, but only
 * locks.c alters that. */
#pragma once

#include "handles/locks/backlogs.h"

enum claim_state {
    CLAIM_NONE,
    CLAIM_WAITING,
    CLAIM_HOLDING,
};

/* A handle's grant of its node's lock, or its place in the queue. */
struct claim {
    enum claim_state state;
    enum pawl_lock_mode mode;
    uint32_t limit;    /* Of a semaphore's holders; zero for none. */
    bool publishes;    /* The holder is the leader, and `value` is what it published. */
    bool warned;       /* The holder has been told that someone waits. */
    uint64_t revision; /* Of the grant, and so its token; or at which a waiter joined the queue. */
    uint64_t number;   /* Of the acquire. With CLAIM_NONE, of one that was denied at its turn. */
    uint64_t since_ms;
    struct contents *value;
};

/* The grant that a handle's calls depend on, and the handle that holds it. A token of zero means no
 * fence. A session of zero means that the grant had already ended when it was attached. */
struct fence {
    uint64_t token;
    uint64_t session;
    uint64_t handle;
};

struct handle {
    RB_ENTRY(handle) by_number;
    uint64_t number; /* The client chooses it. */
    struct session_resources *owner;
    struct handle_group *group; /* NULL once it has been told that its node is deleted. */
    uint32_t flags;
    uint32_t lock_delay_ms;
    uint64_t opened; /* The revision of the open, which is the key of its record. */
    struct fence fence;
    struct claim claim;
    RB_ENTRY(handle) by_claim; /* Among its lock's holders, or its waiters. */
    RB_ENTRY(handle) by_unwarned;
    TAILQ_ENTRY(handle) in_group;
    struct record_state record;
};

/* NULL once that is deleted: the handle is then stale. Until a stale handle has been told so, it
 * keeps its path and any claim to wait, but only for its record and its account. */
static inline struct node *handle_node(const struct handle *handle)
{
    return handle->group != NULL ? handle->group->node : NULL;
}

static inline struct text handle_path(const struct handle *handle)
{
    const struct handle_group *group = handle->group;
    if (group == NULL) return (struct text){0};
    return group->node != NULL ? node_path(group->node) : group->backlog->path;
}

/* One that has opened nothing, has not identified and is not barred has no record, so a restart
 * loses it. It must therefore behave exactly as one that does not exist. */
struct session_resources {
    RB_ENTRY(session_resources) by_session;
    uint64_t session;
    struct account *account;         /* NULL until it opens a handle or identifies. */
    struct credentials *credentials; /* NULL until it identifies, and never again. */
    uint64_t last_handle;            /* The highest number that it has used. */
    bool barred;  /* It is granted no more locks: it was evicted, or has ended. */
    bool ended;   /* Its sequencers are stale, and sweeps are closing its handles. */
    bool expired; /* It ended by its lease, so its locks get their lock-delays. */
    RB_HEAD(handle_tree, handle) handles;
    uint64_t handle_count;
    uint64_t caching_count; /* Of handles with PAWL_CACHE. */
    struct record_state record;
};

struct handle_table {
    RB_HEAD(resources_tree, session_resources) sessions;
    uint64_t handle_count; /* These two are sums over the sessions. */
    uint64_t caching_count;
    struct unsaved *unsaved;
};

RB_PROTOTYPE(handle_tree, handle, by_number, )
RB_PROTOTYPE(resources_tree, session_resources, by_session, )

void handle_table_free(struct handle_table *table);

struct session_resources *handle_table_find_session(const struct handle_table *table,
                                                    uint64_t session);
/* Makes it if need be. */
struct session_resources *handle_table_get_session(struct handle_table *table, uint64_t session);
struct session_resources *handle_table_bar_session(struct handle_table *table, uint64_t session);
void handle_table_end_session(struct handle_table *table, uint64_t session, bool expired);
/* Takes the credentials over, and charges the session's account for them. */
void handle_table_set_credentials(struct handle_table *table, struct session_resources *resources,
                                  struct credentials *credentials);
struct asker handle_table_asker(const struct handle_table *table, uint64_t session,
                                struct text principal);
/* It has no handles left. */
void handle_table_remove_session(struct handle_table *table, struct session_resources *resources);

/* Adds a copy of `plan`, which has no claim, to its session and its group. */
struct handle *handle_table_add(struct handle_table *table, const struct handle *plan);
/* Frees a handle that has no claim. */
void handle_table_remove(struct handle_table *table, struct handle *handle);
void handle_leave_group(struct handle *handle);
void handle_table_mark_unsaved(struct handle_table *table, struct handle *handle, bool value_too);

struct handle *handle_table_find(const struct handle_table *table, uint64_t session,
                                 uint64_t number);
/* The same, refusing a handle that is closed, and unless `stale_too` one that is stale. */
enum pawl_status handle_table_require(const struct handle_table *table, uint64_t session,
                                      uint64_t number, bool stale_too, struct handle **handle,
                                      struct refusal *refusal);
/* Also refuses a handle that lacks the flag `mode` (zero for none), or whose fence has ended. */
enum pawl_status handle_table_use(const struct handle_table *table, uint64_t session,
                                  uint64_t number, uint32_t mode, struct handle **handle,
                                  struct refusal *refusal);
enum pawl_status refuse_stale_sequencer(struct refusal *refusal);

/* See handles_caching_path and handles_visit_caching. */
struct text handle_table_caching_path(const struct handle_table *table, uint64_t session,
                                      uint64_t number);
void handle_table_visit_caching(const struct handle_table *table, uint64_t session,
                                path_visitor *visit, void *context);
