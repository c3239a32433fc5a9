/* tests/simulation/model/model.h: what a cell should answer, said as plainly as it can be. It
 * shares no code with the product's state machine, and has another shape: every path keeps every
 * version that it ever had, nothing is saved or trimmed, and whatever can be counted afresh is.
 *
 * A request can be wrong in several ways at once, and the protocol does not say which is reported;
 * so answers are sets of refusals. The empty set means success, with the result filled in. Requests
 * must be well formed. The quotas that it knows are those on nodes, handles and sessions, and
 * the memory budget. */
#pragma once

#include "common/base/hash.h"
#include "common/wire/methods.h"
#include "tests/simulation/world/world.h"

#define REFUSAL(status) ((uint64_t)1 << (status))

struct model_account {
    struct text principal;
    struct pawl_quota limit; /* Zero for none. */
};

struct model_version {
    uint64_t from; /* The revision. */
    bool exists;
    struct pawl_stat stat;
    struct bytes contents;
    struct acl_names acl;
    acl_entry_array list; /* Empty for none. */
    uint64_t emptied_ms;  /* When it last lost a child, by the log and in true time. */
    uint64_t emptied;
    bool was_overdue; /* When its counters were set, which does not call a lapse back. */
    const struct model_account *creator;
    const struct model_account *writer;
};

struct model_delay {
    struct model_path *path;
    uint64_t token;
    uint64_t session;
    enum pawl_lock_mode mode;
    uint32_t length_ms;
    uint64_t began; /* In true time. */
    bool charged;
};

typedef VECTOR_OF(struct model_handle *) model_handles;

/* A name, whether or not a node has it now. */
struct model_path {
    UT_hash_handle hh;
    struct text text;
    struct model_path *parent;
    VECTOR_OF(struct model_path *) children; /* By name. */
    VECTOR_OF(struct model_version) versions;
    model_handles open;
    model_handles untold; /* Stale, and not yet told so. They still pay for their claims. */
    model_handles holders;
    model_handles waiters;
    VECTOR_OF(struct model_delay *) delays;
    bool ever_hidden;
};

struct model_handle {
    struct model_session *session;
    uint64_t number;
    struct model_path *path;
    bool stale;
    uint32_t flags;
    uint32_t lock_delay_ms;
    struct text sequencer; /* That it was told to depend on. */

    enum {
        MODEL_UNCLAIMED,
        MODEL_WAITING,
        MODEL_HOLDING
    } claim;
    enum pawl_lock_mode mode;
    uint32_t limit;
    uint64_t token;
    uint64_t ask;    /* The revision of a carried session's latest `lock` for it. */
    bool was_denied; /* Ever, at its turn in a queue. */
    bool warned;
    bool pays_for_wait; /* It was waiting when its node went, and is untold. */
    bool publishes;
    struct bytes value;
    void *owner;
};

/* A session's credentials from one revision on. */
struct model_identity {
    uint64_t from;
    credential_array credentials;
};

/* One that a carried session has used. */
struct model_key {
    struct bytes key;
    uint64_t refusals;
    struct model_key *next;
};

struct model_session {
    uint64_t id;
    enum {
        MODEL_LIVE,
        MODEL_ENDED,
        MODEL_GONE
    } state;
    bool evicted;
    bool expired;
    struct model_account *account;
    struct text gateway; /* Empty unless one holds it for the account's principal. */
    bool was_barred;     /* At some time its gateway could not act for that principal. */
    uint32_t lease_ms;
    uint64_t nonce;  /* A checksum of it. */
    uint64_t number; /* Of its last change. */
    struct bytes secret;
    bool is_carried;
    struct model_key *keys;
    uint64_t tenancy;
    uint64_t resumed_number;                     /* What `number` became at the last resume. */
    VECTOR_OF(struct model_identity) identities; /* None until it has identified. */
    model_handles handles;
    VECTOR_OF(struct model_path *) nodes; /* At least those that go with it. */
    void *owner;
};

struct model_change {
    struct change_entry entry;
    struct model_path *path;
    struct text readers; /* The name of the ACL at the time. */
    const struct model_account *creator;
    size_t version; /* The places of the path's version at the time, and of its parent's. */
    size_t parent_version;
};

struct model_actor {
    struct text principal;
    uint64_t session;
};

struct model_event {
    struct audit_entry entry;
    const struct model_path *path; /* NULL if it is about a principal. */
    size_t version;                /* The place of the path's version at the time. */
    bool had_own_acl;              /* Of a deletion. */
};

enum model_sight {
    MODEL_NEVER,
    MODEL_PERHAPS,
    MODEL_ALWAYS
};

struct model_totals {
    uint64_t revision;
    uint64_t nodes;
    uint64_t handles;
    uint64_t waiters;
    uint64_t sessions;
    uint64_t last_backup_ms;
};

struct model_weight {
    uint64_t bytes;
    uint64_t nodes;
    uint64_t handles; /* With lock-delays. */
    uint64_t sessions;
};

struct model_hooks {
    void *context;
    void (*on_grant)(void *context, const struct model_handle *handle);
    void (*on_grant_end)(void *context, const struct model_handle *handle);
};

/* Anyone may read all of it; the owner sets the two times, and raises the cell version. */
struct model {
    uint64_t time_ms;
    uint64_t true_time;
    uint32_t cell_version;
    uint64_t cell;
    uint32_t batch_steps; /* The owner sets this too. */
    uint32_t steps_left;
    struct model_totals totals;
    struct model_hooks hooks;
    struct model_path *paths;
    VECTOR_OF(struct model_session *) sessions; /* By id. */
    VECTOR_OF(struct model_account *) accounts;
    VECTOR_OF(struct model_change) changes;
    VECTOR_OF(struct model_event) events; /* The audit trail. */
    uint64_t unaudited_revision;          /* The last at cell version 1. The owner sets it. */
    struct pawl_quota default_limit;
    bool restricted; /* Some ACL or quota has been set. */
    bool has_had_lists;
    uint64_t refused_at; /* The operation, from 1, for which the latest change was refused. */
    uint64_t budget;     /* Zero for none. */
    uint64_t reserve_end;
    uint64_t budget_refusals;
    uint64_t reserve_uses;
    uint64_t repeated_keys;
    struct model_weight own_before; /* The change in hand. */
    struct model_weight cell_before;
    const struct model_account *writer;
    struct model_actor actor;

    VECTOR_OF(struct model_path *) edited; /* One for each version that is not yet committed. */
    size_t committed_changes;
    size_t committed_events;
    VECTOR_OF(struct audit_entry) events_read;
    struct acl_names source; /* What the transaction in hand is restricted to, if anything. */
    acl_entry_array source_list;
    VECTOR_OF(struct node_entry) nodes; /* These three back the latest result. */
    VECTOR_OF(struct claim_entry) claims;
    struct buffer text;
    struct decoder memory;
};

struct model *model_create(uint32_t cell_version, uint64_t cell, uint64_t revision,
                           struct model_hooks hooks);
void model_destroy(struct model *model);

/* Each gives NULL if there is none. */
struct model_session *model_session(const struct model *model, uint64_t id);
struct model_handle *model_handle(const struct model_session *session, uint64_t number);
struct model_handle *model_handle_at(const struct model_session *session, struct text path);
struct model_delay *model_delay(const struct model *model, struct text path, uint64_t token);

/* NULL if the principal's quota is full. */
struct model_session *model_open_session(struct model *model, struct text principal,
                                         uint32_t lease_ms, uint64_t last_number);
void model_resume(struct model *model, struct model_session *session, uint64_t tenancy,
                  uint32_t lease_ms);
/* True for an empty gateway. */
bool model_may_act(const struct model *model, struct text gateway, struct text caller);
bool model_is_barred(const struct model *model, const struct model_session *session);
/* A result lasts until the next call. */
uint64_t model_change(struct model *model, struct model_session *session,
                      const struct request *request, struct result *result);
/* As if the session had not been evicted: one that has not heard so still reads from its cache. */
uint64_t model_read(struct model *model, const struct model_session *session,
                    const struct request *request, struct result *result);
/* Each gives steps: for waiters served, holders warned and handles told that they are stale. */
void model_begin_batch(struct model *model);
void model_begin_entry(struct model *model);
void model_go_on(struct model *model, struct text text);
void model_expire(struct model *model, struct model_session *session);
void model_sweep(struct model *model, struct model_session *session, uint32_t budget);
void model_end_delay(struct model *model, struct model_delay *delay);
/* The log's time from which the node may lapse; NEVER if it is not to, or something keeps it. */
uint64_t model_due_ms(const struct model_path *path);
/* The node that a lapse with this stamp deletes, or NULL. */
struct model_path *model_lapsing(const struct model *model, struct text path, uint64_t stamp);
void model_lapse(struct model *model, struct model_path *path);
void model_set_budget(struct model *model, uint64_t bytes);
/* Of one principal, or with NULL of the cell. All zero while there is no budget. */
struct model_weight model_weigh(const struct model *model, const struct model_account *whose);

struct text model_sequencer(struct model *model, const struct model_handle *holder);
struct bytes model_keep(struct model *model, struct bytes bytes);
/* Nodes that should go with a handle or a session or be gone by that time, and lock-delays. */
size_t model_count_transients(const struct model *model, uint64_t by_ms);
/* Whether the first waiter of some lock could have it. */
bool model_keeps_waiter(const struct model *model);
/* Whether a watcher is shown the change; `as_a_name`, to one that watches the parent's children. */
enum model_sight model_sight(const struct model *model, const struct model_session *session,
                             const struct model_change *change, bool as_a_name);
bool model_needs_version_2(const struct request *request);
