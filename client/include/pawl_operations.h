/* pawl_operations.h: finding out who holds what, and operating a cell. Include pawl.h. */
#ifndef PAWL_OPERATIONS_H
#define PAWL_OPERATIONS_H

#include "pawl_calls.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A holder, a waiter or a lock-delay. The host, pid and label are what the session says of itself.
 * A lock-delay whose session is zero is the freeze on all locks that follows a restore. */
struct pawl_claim {
    const char *path;
    uint32_t state; /* enum pawl_claim_state */
    uint32_t mode;  /* enum pawl_lock_mode */
    uint32_t limit;
    uint32_t delay_left_ms;
    uint64_t token;
    uint64_t session;
    uint64_t since_ms; /* Since 1970. */
    const char *principal;
    const char *host;
    const char *label;
    uint64_t pid;
};

struct pawl_session_entry {
    uint64_t session;
    uint64_t since_ms;
    uint32_t lease_ms;
    uint32_t lease_left_ms;
    uint64_t handles;
    const char *principal;
    const char *host;
    const char *label;
    uint64_t pid;
    uint32_t evicted;
    const char *gateway; /* The principal that holds it for `principal`; usually empty. */
};

struct pawl_account {
    const char *principal;
    struct pawl_quota limit;
    struct pawl_quota used;
    /* Only from pawl_whoami. */
    const char *roles; /* Such as "backup monitor". An administrator's begin with "admin". */
    uint64_t certificate_expires_s; /* Since 1970. */
};

/* Who did what. It never has contents. */
struct pawl_audit_event {
    uint64_t revision;
    uint32_t type; /* enum pawl_audit_type */
    uint32_t mode; /* Of a lock's grant, as enum pawl_lock_mode. */
    const char *path;
    const char *principal; /* Who asked, or held the lock. For a node that lapsed, its creator. */
    uint64_t session;      /* Zero for a lapse. */
    uint64_t time_ms;      /* Since 1970, by the master's clock; zero for the cell's founding. */
    uint64_t token;        /* Of a lock's grant. */
    const char *subject;   /* Whose session, quota, certificates or membership it is about. */
    uint64_t subject_session;   /* The one that was evicted. */
    const struct pawl_acl *acl; /* With PAWL_AUDIT_ACL the node's names afterwards; else NULL. */
};

struct pawl_replica {
    uint32_t id;     /* Zero for an address in client.conf, if no replica answered. */
    uint32_t status; /* PAWL_OK if it answered; else why not, with a message. */
    const char *address;
    const char *message;
    /* As the master sees it, or failing that the best informed replica. */
    uint32_t voting;
    uint32_t replaces;
    uint32_t linked;
    /* Its own report. */
    uint32_t role; /* enum pawl_role */
    uint64_t epoch;
    uint64_t slot;
    uint64_t revision;
    uint64_t sessions;
    uint64_t nodes;
    uint32_t cell_version;
    uint32_t supported_version;
    const char *release;
    uint64_t certificate_expires_s; /* Since 1970. */
    uint64_t authority_expires_s;
    uint64_t checksum;          /* Only from pawl_cell_verify. */
    uint32_t master;            /* The master that it is or hears; zero for none. */
    uint32_t behind;            /* It has not caught up, as either it or the master reports. */
    uint64_t certificate_due_s; /* When its renewal is overdue; zero if it does not say. */
};

struct pawl_cell {
    uint64_t id;
    uint64_t lineage; /* The `cell` of client.conf: the first cell's id, which a restore keeps. */
    uint64_t epoch;
    uint32_t master;   /* Zero if there is none. */
    uint32_t changing; /* A membership change is unfinished. */
    size_t count;
    const struct pawl_replica *const *replicas;
    uint32_t freeze_left_ms; /* For how long a restore still keeps every lock from being granted. */
    uint32_t root_openness;  /* PAWL_READ and PAWL_WRITE, for what all may do with the root. */
    uint32_t budget_replica; /* The voter that can hold least, and so sets the memory budget. */
    uint64_t budget_bytes;   /* Zero until every replica's release knows of budgets. */
    uint64_t budget_used_bytes;
};

/* Each gives a page. Options: after, limit. Result: more, next, and the list named. */

/* Flags: PAWL_RECURSIVE. Result: claims. */
PAWL_API enum pawl_status pawl_list_locks(struct pawl_session *session, const char *path,
                                          const struct pawl_options *options,
                                          struct pawl_call **call);
/* Result: sessions. */
PAWL_API enum pawl_status pawl_list_sessions(struct pawl_session *session,
                                             const struct pawl_options *options,
                                             struct pawl_call **call);
/* Of one principal or PAWL_DEFAULT_QUOTA, or with NULL of all. Result: accounts. */
PAWL_API enum pawl_status pawl_list_quotas(struct pawl_session *session, const char *principal,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);

/* The audit trail at and beneath `path`, oldest first, less what the caller may not read. It starts
 * at the option `revision`, inclusive, or else with the oldest event kept. It skips nothing, or
 * gives PAWL_HISTORY_GONE. Every page has a `next`, even the last: ask with that again to follow.
 * Result: events; position, the first revision that has not been given whole. */
PAWL_API enum pawl_status pawl_audit(struct pawl_session *session, const char *path,
                                     const struct pawl_options *options, struct pawl_call **call);

/* Who the cell takes the caller for. Result: accounts, of which there is one. */
PAWL_API enum pawl_status pawl_whoami(struct pawl_session *session,
                                      const struct pawl_options *options, struct pawl_call **call);
/* Stops that session's renewals and tells it so. Its locks are freed when it closes or its lease
 * ends. Only an administrator may evict another principal's. */
PAWL_API enum pawl_status pawl_evict(struct pawl_session *session, uint64_t evicted_session,
                                     const struct pawl_options *options, struct pawl_call **call);
/* A zero leaves that limit as it is, or with the flag PAWL_RESET gives it back to the default.
 * `principal` may be PAWL_DEFAULT_QUOTA. */
PAWL_API enum pawl_status pawl_set_quota(struct pawl_session *session, const char *principal,
                                         const struct pawl_quota *quota,
                                         const struct pawl_options *options,
                                         struct pawl_call **call);
/* Refuses the principal's certificates that were issued before that time, counted from 1970. */
PAWL_API enum pawl_status pawl_revoke(struct pawl_session *session, const char *principal,
                                      uint64_t issued_before_us, const struct pawl_options *options,
                                      struct pawl_call **call);

/* The rest need no session. A change that has been sent when its timeout passes ends with
 * PAWL_OUTCOME_UNKNOWN, and is safe to ask for again. */

/* Asks every replica at once, and needs no quorum. PAWL_OK if any answers; after the first answer
 * it waits one more second for the rest. Result, even after a failure to reach them: cell. */
PAWL_API enum pawl_status pawl_cell_status(struct pawl_client *client,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);
/* Has every replica compute a checksum of its state at one revision. Result: cell; succeeded, if
 * all answered and agree; position, the slot. */
PAWL_API enum pawl_status pawl_cell_verify(struct pawl_client *client,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);
/* `replaces` may be zero. Result: position, the newcomer's number; and as with the next two, cell,
 * without the replicas' own reports. */
PAWL_API enum pawl_status pawl_cell_add(struct pawl_client *client, const char *address,
                                        uint32_t replaces, const struct pawl_options *options,
                                        struct pawl_call **call);
PAWL_API enum pawl_status pawl_cell_remove(struct pawl_client *client, uint32_t replica,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);
/* To that replica, or with zero to any. */
PAWL_API enum pawl_status pawl_cell_handover(struct pawl_client *client, uint32_t replica,
                                             const struct pawl_options *options,
                                             struct pawl_call **call);
/* One part of a backup, from part zero; joined, they are the file. Result: contents, more, and
 * position, the next part. If the connection is lost it gives PAWL_NOT_SENT: start again.
 * Once the file is stored, ask for part UINT64_MAX, which sets the time of the last backup. */
PAWL_API enum pawl_status pawl_cell_backup(struct pawl_client *client, uint64_t part,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);

#ifdef __cplusplus
}
#endif
#endif
