/* common/api/messages.h: what clients and replicas say to each other, decoded. methods.h has each
 * method's traits, common/wire/methods.c says which fields it carries, and docs/use/protocol.md is
 * the reference. Everything here borrows its bytes and arrays. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/memory.h"

#include <pawl_types.h>

#define PROTOCOL_VERSION 1
#define NONCE_SIZE 16
/* A request, a response or a notification between a client and a replica. */
#define CLIENT_MAX_FRAME ((size_t)PAWL_MAX_TRANSACTION_BYTES + (size_t)2 * 1024 * 1024)
/* A session's unanswered requests, and their encoded size (one request may exceed it alone). */
#define WINDOW_REQUESTS 1024
#define WINDOW_BYTES ((size_t)8 * 1024 * 1024)
/* However full its log is, a master reads this much of a connection's changes, or one larger. */
#define LEAST_WINDOW_BYTES ((size_t)1024 * 1024)
/* Results that a session has not confirmed. A transaction that would exceed it is refused. */
#define WINDOW_RESULT_BYTES ((size_t)16 * 1024 * 1024)
/* A page of any listing ends after this many entries, or once it has passed this many bytes. */
#define PAGE_ENTRIES 2000
#define PAGE_BYTES ((size_t)512 * 1024)

/* The numbers are not stored or sent: a method goes by its name. methods.h explains the classes. */
enum method {
    /* Calls. */
    METHOD_HELLO,
    METHOD_LOCATE,
    METHOD_STATUS,
    METHOD_ADD_MEMBER,
    METHOD_REMOVE_MEMBER,
    METHOD_HANDOVER,
    METHOD_VERIFY,
    METHOD_CHECKSUM,
    METHOD_BACKUP,
    /* Leases. */
    METHOD_CREATE_SESSION,
    METHOD_ATTACH,
    METHOD_KEEPALIVE,
    /* Changes. */
    METHOD_CLOSE_SESSION,
    METHOD_OPEN,
    METHOD_CLOSE,
    METHOD_CREATE,
    METHOD_SET,
    METHOD_DELETE,
    METHOD_ACQUIRE,
    METHOD_RELEASE,
    METHOD_SET_SEQUENCER,
    METHOD_SET_ACL,
    METHOD_TRANSACT,
    METHOD_EVICT,
    METHOD_SET_QUOTA,
    METHOD_REVOKE,
    /* Reads. */
    METHOD_GET,
    METHOD_STAT,
    METHOD_LIST,
    METHOD_GET_ACL,
    METHOD_CHECK,
    METHOD_LEADER,
    METHOD_LOCKS,
    METHOD_SESSIONS,
    METHOD_QUOTAS,
    METHOD_WATCH,
    METHOD_UNWATCH,
    /* Those that cell version 2 brought: changes, a lease and reads. */
    METHOD_EDIT_ACLS,
    METHOD_WITHDRAW,
    METHOD_IDENTIFY,
    METHOD_SET_COUNTERS,
    METHOD_READ,
    METHOD_RESUME,
    METHOD_AUDIT,
    METHOD_WHOAMI,
    /* For carried sessions, also from cell version 2: four changes and two reads. */
    METHOD_BEGIN,
    METHOD_END,
    METHOD_LOCK,
    METHOD_UNLOCK,
    METHOD_RENEW,
    METHOD_CLAIM,
    /* A call that came with them. */
    METHOD_REVOCATION,
    METHOD_REJOIN, /* A call for replicas, not for clients. */
    METHOD_COUNT,
};

/* The ACL files that say who may read a node, write it, and change these names. */
struct acl_names {
    struct text read;
    struct text write;
    struct text change;
};

/* What edit_acls does to each node of a subtree. */
enum acl_edit {
    ACL_EDIT_SET,
    ACL_EDIT_GRANT,
    ACL_EDIT_REVOKE,
};

/* An entry of a node's ACL list. The schemes are world, auth, digest, ip and x509. */
struct acl_entry {
    uint32_t rights; /* Of enum pawl_right. */
    struct text scheme;
    struct text id;
};

typedef ARRAY_OF(struct acl_entry) acl_entry_array;

/* Who a session speaks for, in the terms of ACL lists. */
struct credential {
    struct text scheme;
    struct text id;
};

typedef ARRAY_OF(struct credential) credential_array;

/* What an import carries over from another service. The numbers are those of struct pawl_stat. */
struct node_counters {
    uint64_t content_generation;
    uint64_t acl_generation;
    uint64_t children_created;
    uint64_t created_ms;
    uint64_t modified_ms;
};

/* One test of a transaction. `type` says which of the other fields it uses. */
struct condition {
    enum pawl_condition_type type;
    struct text path;
    uint64_t revision;
    struct bytes contents;
    struct text sequencer;
};

/* One step of a transaction's branch, or of a read. */
struct operation {
    enum pawl_operation_type type;
    struct text path;
    uint32_t flags;
    enum pawl_lifetime lifetime;
    struct bytes contents;
    /* With PAWL_IF_GENERATION: the content generation, or to set a list the ACL generation. */
    uint64_t generation;
    uint64_t ttl_ms;
    acl_entry_array acl_list; /* A create with none takes its parent's. */
};

typedef ARRAY_OF(struct operation) operation_array;

/* Who made a session. The host, pid and label are the client's own word. The principal is from the
 * certificate, unless a gateway's request names the caller that it acts for. */
struct origin {
    struct text principal;
    struct text host;
    uint32_t pid;
    struct text label;
    struct text gateway; /* The principal that holds the session for `principal`; usually empty. */
    uint64_t issued_us;  /* With a gateway: when its caller's certificate was issued. */
};

/* Names a carried session: one with no connection, whose requests travel in any session of its
 * principal, their carrier. See docs/internals/carried-sessions.md. */
struct carried {
    uint64_t session;
    struct bytes secret; /* The master logs only its hash. */
    struct bytes key;    /* A change with one that the session has used gets its earlier outcome. */
    bool provisional;    /* A take that finds no item leaves its key unused. */
};

/* A request, tagged by `method`. A parameter that several methods take in one sense is at the top,
 * and is zero for the other methods, so code for all methods may read it. The rest are in the
 * union: touch only the member that is named after `method`. */
struct request {
    enum method method;
    uint64_t session;
    uint64_t epoch;     /* Of the master that the client believes in. */
    uint64_t number;    /* A change's own; in a read, that of the last change sent before it. */
    uint64_t confirmed; /* The client has the results of its changes up to this number. */

    uint64_t handle; /* Zero to go by path. */
    struct text path;
    uint32_t flags;              /* Of enum pawl_flag. */
    enum pawl_lifetime lifetime; /* Of a node that the request makes. */
    struct bytes contents;
    uint64_t if_revision;   /* A guard: the node's revision must be this. Zero for none. */
    uint64_t generation;    /* A guard, with PAWL_IF_GENERATION. */
    struct text sequencer;  /* A guard, or the grant that the method is about. Empty for none. */
    struct text principal;  /* Whose quota or certificates the method is about. */
    uint64_t at_revision;   /* Read the past. Zero for the present. */
    struct text after;      /* The previous page's `next`. Empty for the first page. */
    uint32_t page_limit;    /* The most entries wanted. Zero for PAGE_ENTRIES. */
    struct carried carried; /* Whose request it is. Zero if it is that of `session` itself. */

    union {
        struct {
            uint32_t version; /* The newest protocol that the client speaks. */
            uint64_t lineage; /* Of the cell that it expects. Zero for any. */
        } hello;
        struct {
            uint32_t wait_ms; /* How long to wait for a master of a later epoch than `epoch`. */
        } locate;
        struct {
            struct text address;
            uint64_t replaces; /* The replica that leaves once the new one votes. Zero for none. */
        } add_member;
        struct {
            struct text address;
            uint64_t lost;        /* The member at that address whose data is gone, or 0. */
            uint64_t incarnation; /* Of the one that takes its place. */
        } rejoin;
        struct {
            uint64_t replica;
        } remove_member;
        struct {
            uint64_t successor; /* Zero lets the master choose. */
        } handover;
        struct {
            uint64_t slot;    /* The `position` that verify gave. */
            uint32_t wait_ms; /* How long to wait for this replica to reach that slot. */
        } checksum;
        struct {
            uint64_t part; /* The previous part's `position`. Zero begins a backup. */
        } backup;
        struct {
            struct bytes nonce; /* Random, so that a repeated request finds the same session. */
            uint32_t lease_ms;  /* Zero for the default. */
            struct origin origin;
            struct bytes secret; /* Empty, or what another client must show to resume it. */
        } create_session;
        struct {
            struct bytes secret;
            uint64_t tenancy; /* Random and not zero. It names this client's use of the session. */
            uint32_t lease_ms;
            struct origin origin;
        } resume;
        struct {
            uint64_t attempt; /* Rises, so that a delayed attach cannot undo a later one. */
            uint64_t tenancy; /* That of the resume; zero for the session's creator. */
            struct bytes secret;
        } attach;
        struct {
            uint64_t ttl_ms;
            acl_entry_array acl_list;
        } create;
        struct {
            /* A client gives a digest as "user:password". The master logs only its hash. */
            credential_array credentials;
        } identify;
        struct {
            struct node_counters counters; /* One that is zero stays as it is. */
            uint64_t least_revision;       /* The cell's revision rises to this. */
        } set_counters;
        struct {
            operation_array operations;
        } read;
        struct {
            uint64_t invalidation; /* The last one that the client has acted on. */
        } keepalive;
        struct {
            uint32_t lock_delay_ms;
        } open;
        struct {
            enum pawl_lock_mode mode;
            uint32_t limit;         /* Of a semaphore's holders. Zero for none. */
            uint32_t lock_delay_ms; /* Only for METHOD_LOCK, which uses this member too. */
        } acquire;
        struct {
            uint64_t token; /* Of the grant to end. Zero gives up a wait, and ends no grant. */
            uint64_t ask;   /* Only if no METHOD_LOCK has come since this revision. Zero for any. */
        } unlock;
        struct {
            uint32_t lease_ms;    /* Zero for the default. */
            struct origin origin; /* The principal is the carrier's. */
        } begin;
        struct {
            struct acl_names names; /* An empty one stays as it is. */
        } set_acl;
        struct {
            uint64_t edit;          /* An enum acl_edit. */
            struct acl_names names; /* To grant or revoke, they hold the principal's name. */
        } edit_acls;
        struct {
            ARRAY_OF(struct condition) conditions;
            operation_array then;      /* Done if every condition holds. */
            operation_array otherwise; /* Done if one does not. */
        } transact;
        struct {
            uint64_t session;
        } evict;
        struct {
            struct pawl_quota quota; /* A limit of zero stays as it is. */
        } set_quota;
        struct {
            uint64_t issued_before_us; /* Zero for now. */
        } revoke;
        struct {
            uint64_t id;            /* The client chooses it. */
            uint64_t from_revision; /* The first to report. Zero for the next. */
        } watch;
        struct {
            uint64_t id;
        } unwatch;
        struct {
            uint64_t from_revision; /* Zero for the oldest kept. A cursor overrides it. */
        } audit;
    };
};

struct member_entry {
    uint32_t id;
    struct text address;
    bool voting;
    uint32_t replaces; /* The member that leaves once this one votes. Zero for none. */
    /* Only in a status, as the answering replica sees them. */
    bool linked; /* The two are connected. */
    uint64_t slot;
    bool behind; /* It has not caught up. */
};

typedef ARRAY_OF(struct member_entry) member_array;

/* The cell as one replica sees it. */
struct cell_view {
    uint32_t version; /* Of the protocol, for this connection. */
    uint64_t cell;
    uint64_t lineage; /* The first cell's id, which a restore keeps and client.conf names. */
    uint32_t replica; /* The one answering. */
    uint32_t master;  /* Zero if the answering replica hears from no master. */
    uint64_t epoch;
    member_array members;
    uint32_t heir; /* Who would be first to stand if the master were lost; zero for nobody. */
};

/* What a replica has served as master since it started. */
struct replica_traffic {
    uint64_t changes;
    uint64_t reads;
    uint64_t lock_grants;
    uint64_t latency_sum_ms;
    /* Requests answered within 2^i ms and in no earlier entry. The last takes the rest. */
    ARRAY_OF(const uint64_t) latency_counts;
};

/* What a replica says of itself in answer to status. */
struct replica_report {
    enum pawl_role role;
    uint64_t slot; /* The last applied. */
    uint64_t revision;
    uint64_t sessions;
    uint64_t nodes;
    uint32_t cell_version;      /* In force at `slot`. */
    uint32_t supported_version; /* The highest that this release can run. */
    struct text release;
    uint64_t certificate_expires_s;
    uint64_t authority_expires_s;
    bool changing;           /* A membership change is unfinished. */
    uint32_t freeze_left_ms; /* Of the freeze on locks after a restore. Only the master knows. */
    uint32_t root_openness;  /* PAWL_READ and PAWL_WRITE, for what all may do with the root. */
    uint64_t budget_bytes;   /* Zero if the cell has no memory budget. */
    uint64_t budget_used_bytes;
    uint32_t budget_replica;    /* The voter with the least memory, which sets the budget. */
    uint64_t certificate_due_s; /* See identity_due_s. */
    struct replica_traffic traffic;
};

struct node_entry {
    struct text path; /* Whole, not only the name. */
    struct pawl_stat stat;
    struct bytes contents;
    enum pawl_status status; /* In a read, each operation can fail alone. */
    uint64_t count;          /* Of PAWL_DO_COUNT. */
    acl_entry_array acl_list;
};

/* A holder, a waiter or a lock-delay. */
struct claim_entry {
    struct text path;
    enum pawl_claim_state state;
    enum pawl_lock_mode mode;
    uint32_t limit;
    uint64_t token;
    uint64_t session;
    struct origin origin;
    uint64_t since_ms;
    uint32_t delay_left_ms;
};

struct session_entry {
    uint64_t session;
    struct origin origin;
    uint64_t since_ms;
    uint32_t lease_ms;
    uint32_t lease_left_ms;
    uint64_t handles;
    bool evicted;
};

struct quota_entry {
    struct text principal;
    struct pawl_quota limit;
    struct pawl_quota used;
    /* Only from whoami. */
    struct text roles; /* Their names, with a space between two. */
    uint64_t certificate_expires_s;
};

/* One event of the audit trail. struct pawl_audit_event explains the fields. */
struct audit_entry {
    uint64_t revision;
    enum pawl_audit_type type;
    struct text path;
    struct text principal;
    uint64_t session;
    uint64_t time_ms;
    uint64_t token;
    enum pawl_lock_mode mode;
    struct text subject;
    uint64_t subject_session;
    struct acl_names acl;
};

/* The answer to a request that succeeded. The fields at the top are zero unless the method gives
 * them, and most go to the caller under the same names, in struct pawl_result. Touch a member of
 * the union only for the methods that are named beside it. */
struct result {
    uint64_t revision; /* The change's, or the cell's at a read. */
    struct text path;  /* Of the node made or opened, which a sequential name completes. */
    struct pawl_stat stat;
    struct bytes contents; /* A node's, a leader's value, or a part of a backup. */
    bool created;
    bool cacheable;   /* The master will send an invalidation before this answer goes stale. */
    bool succeeded;   /* A transaction's conditions held; identify's ip and x509 are believed. */
    bool more;        /* Another page follows. */
    struct text next; /* The `after` of that page. */
    uint64_t token;   /* Of the grant. Zero if the acquire was queued, or there is no leader. */
    struct text sequencer;
    /* acquire: the waiters ahead. transact: the first condition that failed, from 1. edit_acls: the
     * nodes changed. verify and checksum: the slot compared. backup: the next part. resume: the
     * number that the session's next change must follow. revocation: keys issued before it, in
     * microseconds since 1970, are refused. audit: the first revision not yet given whole. */
    uint64_t position;

    /* Of CLASS_LEASE. */
    uint64_t session;
    uint64_t epoch;
    uint32_t lease_ms;       /* Zero if the lease was not renewed. */
    uint32_t member_changes; /* When this count moves, the client asks for the members again. */
    bool evicted;
    uint64_t last_handle; /* Of a resume: new handles take higher numbers. */

    union {
        ARRAY_OF(struct node_entry) nodes;       /* list, transact, read */
        ARRAY_OF(struct claim_entry) claims;     /* locks */
        ARRAY_OF(struct session_entry) sessions; /* sessions */
        ARRAY_OF(struct quota_entry) quotas;     /* quotas, whoami */
        ARRAY_OF(struct audit_entry) events;     /* audit */
        struct acl_names acl;                    /* get_acl */
        struct {                                 /* CLASS_CALL */
            struct cell_view view;
            struct replica_report report;
            uint32_t replica; /* The number that add_member or rejoin gave the new member. */
            uint64_t checksum;
        };
    };
};

/* The answer to a request that was refused, and so changed nothing. */
struct failure {
    enum pawl_status status;
    struct text message; /* The cause and the remedy, in a sentence for a person. */
    /* PAWL_WRONG_EPOCH and PAWL_NOT_MASTER: the epoch. PAWL_HISTORY_GONE: the oldest revision kept.
     * PAWL_SESSION_GONE: 1 while its locks and nodes remain.
     * PAWL_WRONG_REVISION: the node's. In a transaction: the operation's place, from 1. */
    uint64_t detail;
    uint32_t master; /* These two only with PAWL_NOT_MASTER. */
    member_array members;
    bool cacheable;    /* PAWL_NOT_FOUND, for a read that asked to cache. */
    uint64_t revision; /* The cell's, when a transaction was refused. From cell version 2. */
};

enum notice_type {
    NOTICE_GRANTED,    /* A queued acquire now holds its lock. */
    NOTICE_CONFLICT,   /* Another handle wants a lock that this session holds. */
    NOTICE_INVALID,    /* A handle's node was deleted. */
    NOTICE_ENDED,      /* The session expired, was evicted, has moved or is denied. */
    NOTICE_CHANGES,    /* For a watch. */
    NOTICE_INVALIDATE, /* A write waits until the session drops these paths from its cache. */
    NOTICE_DENIED,     /* A waiter lost its permission before its turn came. */
    NOTICE_CURRENT,    /* What the session has cached still holds at this revision. */
    NOTICE_WATCHED,    /* Each PAWL_IN_ORDER watch has had every change up to this revision. */
    NOTICE_CARRIED,    /* A wait of a carried session may be over. */
    NOTICE_COUNT,
};

/* One thing that a watch reports. */
struct change_entry {
    uint64_t revision;
    enum pawl_change_type type;
    struct text path;
    struct bytes contents; /* New ones, or a leader's value. Only with PAWL_WITH_CONTENTS. */
    uint64_t token;        /* Of the grant that began or ended. */
    enum pawl_kind kind;
    uint32_t place; /* With PAWL_IN_ORDER: orders the changes of one revision, across watches. */
    /* Who made the change. A notice leaves it out where the change before has the same revision
     * and writer; otherwise the largest revision would not fit a frame. */
    struct text writer;
};

/* What a master pushes to an attached session. Fields that its type does not carry are zero. */
struct notice {
    enum notice_type type;
    uint64_t session;
    uint64_t handle;
    uint64_t number; /* Of the acquire that this is about. */
    uint64_t token;
    struct text sequencer;
    enum pawl_status status; /* Why the session or the watch ended. */
    uint64_t watch;
    /* The watch has had every change up to this. With PAWL_HISTORY_GONE, the oldest one kept. */
    uint64_t revision;
    ARRAY_OF(struct change_entry) changes;
    uint64_t invalidation;       /* The client acknowledges this number in a keepalive. */
    ARRAY_OF(struct text) paths; /* To drop from the cache. */
    uint64_t carried; /* The session whose `handle` it is about; or with none, which has ended. */
};
