/* pawl_calls.h: the one way in which the library asks the cell for anything. Include pawl.h.
 *
 * Each such function ends with `options` and `call`, and either may be NULL. It blocks and returns
 * the outcome. If `call` is given it always receives an object, which holds the result and which
 * you free:
 *
 *     struct pawl_call *call;
 *     if (pawl_node_get(session, "/motd", PAWL_OPTIONS(.timeout_ms = 500), &call) == PAWL_OK)
 *         puts(pawl_call_result(call)->contents);
 *     pawl_call_free(call);
 *
 * With `pipelined` or `on_done` it does not block. PAWL_PENDING then says that the call is under
 * way, and `on_done` will run exactly once. Anything else is a refusal, and `on_done` never runs. A
 * session's calls take effect exactly once, and end, in the order in which they were made; only a
 * wait for a lock or for a watch, and a call that times out or is cancelled, can end out of that
 * order.
 *
 * When the timeout passes:
 *   - a read, or a change that has not been sent, ends with PAWL_NOT_SENT and never takes effect;
 *   - a change that has been sent goes on. If you were blocked you get PAWL_PENDING, and can
 *     collect the result with pawl_call_wait;
 *   - a wait for a lock or for a watch ends with PAWL_TIMED_OUT. If the lock is granted afterwards,
 *     the library releases it. */
#ifndef PAWL_CALLS_H
#define PAWL_CALLS_H

#include <pawl_types.h>
#include <stddef.h>

#define PAWL_API __attribute__((visibility("default")))
/* As a timeout. */
#define PAWL_FOREVER UINT64_MAX
/* As a lock_delay_ms, where zero means the default. */
#define PAWL_NO_LOCK_DELAY UINT32_MAX

#ifdef __cplusplus
extern "C" {
#endif

struct pawl_client;
struct pawl_session;
struct pawl_handle;
struct pawl_watch;
struct pawl_call;
struct pawl_event;

/* A client's callbacks run one at a time, in order, on a thread of their own. They may block and
 * may call the library. `call` and `event` last until the callback returns. */
typedef void pawl_done_callback(void *context, struct pawl_call *call);
typedef void pawl_event_callback(void *context, const struct pawl_event *event);

/* An entry of a node's ACL list. This struct never grows. */
struct pawl_acl_entry {
    const char *scheme; /* "world", "auth", "digest", "ip" or "x509". */
    const char *id;     /* Such as "anyone". For "auth", the session's logins, it is empty. */
    uint32_t rights;    /* enum pawl_right */
};

/* Zero always means the default. Fields are only appended. A guard, a revision or a flag that a
 * call cannot honour is refused with PAWL_INVALID. */
struct pawl_options {
    size_t size;         /* sizeof(struct pawl_options), as the caller was compiled. */
    uint64_t timeout_ms; /* Zero for the client's; a wait for a lock or a watch then has none. */
    pawl_done_callback *on_done;
    void *context; /* For on_done. */
    uint32_t pipelined;
    uint32_t flags; /* enum pawl_flag */

    /* Guards. A change happens only if the node (for a create, its parent) was last written at this
     * revision, and only while the grant that this sequencer names still stands. */
    uint64_t if_revision;
    const char *sequencer; /* NULL for none; an empty one is refused. */

    /* Reading. */
    uint64_t revision; /* To read at, or to watch from. */
    const char *after; /* The `next` of the previous page. */
    const char *child; /* Through a caching handle, read its child of this name instead. */
    uint32_t limit;    /* Entries in a page; or holders of a shared lock, making it a semaphore. */

    /* Locking, opening and creating. */
    uint32_t mode;     /* enum pawl_lock_mode */
    uint32_t lifetime; /* enum pawl_lifetime */
    /* How long nobody gets the lock if this session expires holding it. The default is
     * PAWL_DEFAULT_LOCK_DELAY_MS; PAWL_NO_LOCK_DELAY asks for none. */
    uint32_t lock_delay_ms;
    const void *contents; /* Of a node that an open creates; with PAWL_PUBLISH, the value. */
    size_t contents_size;
    uint64_t events;               /* The handle's, as enum pawl_event_type. */
    pawl_event_callback *on_event; /* NULL for the session's. */
    void *event_context;

    /* The rest need cell version 2; an older cell gives PAWL_UNSUPPORTED. */

    /* A guard: the node's content_generation, or to set a list its acl_generation, must be this in
     * its low 32 bits. For a generation of zero, give the flag PAWL_IF_GENERATION too. */
    uint64_t generation;
    uint64_t ttl_ms; /* Of a node that a create makes. It implies the lifetime PAWL_WITH_TTL. */
    const struct pawl_acl_entry *acl_list; /* A create that gives none takes its parent's. */
    size_t acl_list_count;
};

/* For C. In C++, zero a struct and set its `size`. */
#define PAWL_OPTIONS(...) (&(struct pawl_options){.size = sizeof(struct pawl_options), __VA_ARGS__})

/* The library makes the structs below and may append to them, so lists are arrays of pointers.
 * No string is NULL, and contents are followed by a zero byte that their size leaves out. */

struct pawl_node {
    const char *path;
    const char *name; /* Its last part. */
    const char *contents;
    size_t contents_size;
    struct pawl_stat stat;
    /* Only from pawl_read. */
    uint32_t status; /* PAWL_OK; or PAWL_NOT_FOUND or PAWL_DENIED, and nothing else is filled. */
    uint64_t descendants;
    const struct pawl_acl_entry *acl_list;
    size_t acl_list_count;
};

struct pawl_change {
    uint64_t revision;
    uint32_t type; /* enum pawl_change_type */
    uint32_t kind; /* enum pawl_kind */
    const char *path;
    const char *contents; /* New ones, or a leader's value; only with PAWL_WITH_CONTENTS. */
    size_t contents_size;
    uint64_t token;     /* Of the grant that began or ended. */
    const char *writer; /* The principal that made it; empty if that was before cell version 2. */
};

struct pawl_claim;
struct pawl_session_entry;
struct pawl_account;
struct pawl_cell;
struct pawl_acl;
struct pawl_audit_event;

/* Each function says which fields it fills; the rest are zero or empty. */
struct pawl_result {
    uint32_t status;     /* enum pawl_status */
    uint32_t created;    /* The node was made by this call. */
    const char *message; /* Of a failure: the cause and the remedy. */
    /* PAWL_WRONG_REVISION: the node's revision. PAWL_HISTORY_GONE: the oldest one kept. In a
     * transaction: the place of the operation that failed, from 1. */
    uint64_t detail;
    uint64_t revision; /* Of the change, or the one that was read at. Every success has it. */
    const char *path;
    const char *contents;
    size_t contents_size;
    const struct pawl_stat *stat; /* Never NULL. */
    uint64_t token;
    const char *sequencer;
    uint64_t position;
    uint32_t succeeded;
    uint32_t more; /* Another page follows: pass `next` as `after`. A page may be empty. */
    const char *next;

    size_t count; /* Of whichever list the call fills. */
    const struct pawl_node *const *nodes;
    const struct pawl_change *const *changes;
    const struct pawl_claim *const *claims;
    const struct pawl_session_entry *const *sessions;
    const struct pawl_account *const *accounts;
    const struct pawl_cell *cell;
    const struct pawl_acl *acl;
    const struct pawl_audit_event *const *events;
};

/* The call's outcome, or PAWL_PENDING if it has none within the timeout. With a timeout of zero it
 * returns at once. */
PAWL_API enum pawl_status pawl_call_wait(struct pawl_call *call, uint64_t timeout_ms);
/* Acts as if its timeout had passed, and returns its outcome: the real one if it had ended, and
 * PAWL_PENDING for a change that has been sent. */
PAWL_API enum pawl_status pawl_call_cancel(struct pawl_call *call);
/* The result lasts as long as the call, which may outlive its client. Until the call ends this
 * gives an empty result whose status is PAWL_PENDING. */
PAWL_API const struct pawl_result *pawl_call_result(const struct pawl_call *call);
/* Accepts NULL. A call that is under way goes on without you; cancel it first to stop it. */
PAWL_API void pawl_call_free(struct pawl_call *call);

/* Why this thread's last failed call failed, and what to do; it lasts until the next failure. */
PAWL_API const char *pawl_message(void);
/* Such as "not_found", and "no such node". */
PAWL_API const char *pawl_status_name(enum pawl_status status);
PAWL_API const char *pawl_status_description(enum pawl_status status);
/* The library's release, such as "1.0.0". */
PAWL_API const char *pawl_version(void);
/* CLOCK_BOOTTIME, the clock of leases. */
PAWL_API uint64_t pawl_now_ms(void);

#ifdef __cplusplus
}
#endif
#endif
