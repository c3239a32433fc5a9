/* pawl_types.h: the numbers and plain types that programs, the wire and the cell share. pawl.h
 * includes it. Values never change and are only appended, so expect ones that are not listed. */
#ifndef PAWL_TYPES_H
#define PAWL_TYPES_H

#include <stddef.h>
#include <stdint.h>

enum pawl_status {
    PAWL_OK = 0,

    /* The cell's answers. The request changed nothing. */
    PAWL_NOT_FOUND = 1,
    PAWL_EXISTS = 2,
    PAWL_NOT_EMPTY = 3,
    PAWL_NOT_DIRECTORY = 4,
    PAWL_WRONG_REVISION = 5,  /* A compare-and-set found another revision or generation. */
    PAWL_STALE_SEQUENCER = 6, /* That grant no longer stands. */
    PAWL_LOCK_HELD = 7,
    PAWL_NOT_HOLDER = 8,
    PAWL_LOCK_MISMATCH = 9, /* Holders or waiters use another limit. */
    PAWL_NO_LEADER = 10,
    PAWL_NODE_DELETED = 11, /* The handle is stale for good, as with the next two. */
    PAWL_HANDLE_CLOSED = 12,
    PAWL_SESSION_EXPIRED = 13,
    PAWL_SESSION_EVICTED = 14,
    PAWL_WRONG_MODE = 15, /* The handle was not opened for that. */
    PAWL_DENIED = 16,
    PAWL_OVER_LIMIT = 17,
    PAWL_INVALID = 18,
    PAWL_HISTORY_GONE = 19,
    PAWL_UNSAFE = 20, /* A membership change that the cell might not survive. */
    PAWL_UNSUPPORTED = 21,
    PAWL_WRONG_CELL = 22,
    PAWL_BAD_ACL_LIST = 23,  /* It is empty, or has an unknown scheme or a malformed id. */
    PAWL_SESSION_MOVED = 24, /* Another client has resumed the session. */
    PAWL_SESSION_GONE = 25,  /* The session that the request was carried for has ended. */
    PAWL_KEY_REUSED = 26,    /* That session has used the request's key for another request. */

    /* Answers that the library acts on by itself. */
    PAWL_NOT_MASTER = 40,
    PAWL_WRONG_EPOCH = 41,
    PAWL_NOT_ATTACHED = 42,
    PAWL_OUT_OF_ORDER = 43,

    /* The library's own. */
    PAWL_NOT_SENT = 60,        /* The deadline passed, and the request will never take effect. */
    PAWL_PENDING = 61,         /* The deadline passed; the result can still be collected. */
    PAWL_OUTCOME_UNKNOWN = 62, /* The session ended with the request in flight. */
    PAWL_TIMED_OUT = 63,       /* A wait for a lock or an event ran out. */
    PAWL_IN_DOUBT = 64,        /* The session is in jeopardy. */
    PAWL_POISONED = 65,
    PAWL_FORKED = 66,
    PAWL_BAD_CONFIG = 67,
    PAWL_BAD_CERTIFICATE = 68,
    PAWL_SYSTEM_ERROR = 69
};

enum pawl_limit {
    PAWL_MAX_CONTENTS = 1024 * 1024,
    PAWL_MAX_PATH = 1024,
    PAWL_MAX_SEQUENCER = 3 * PAWL_MAX_PATH + 128,
    PAWL_MAX_NAME = 64,   /* Of a principal or an ACL. */
    PAWL_MAX_LABEL = 256, /* And a host name. */
    PAWL_MAX_TRANSACTION_BYTES = 4 * 1024 * 1024,
    PAWL_MAX_TRANSACTION_OPERATIONS = 10000,
    PAWL_MIN_LEASE_MS = 1000,
    PAWL_DEFAULT_LEASE_MS = 12000,
    PAWL_MAX_CACHING_LEASE_MS = 12000,
    PAWL_MAX_LEASE_MS = 60000,
    PAWL_DEFAULT_GRACE_MS = 45000,
    PAWL_DEFAULT_LOCK_DELAY_MS = 6000,
    PAWL_MAX_LOCK_DELAY_MS = 60000,
    PAWL_SECRET_SIZE = 16, /* Of a session's secret. */
    PAWL_MAX_ACL_ENTRIES = 128,
    PAWL_MAX_IDENTITIES = 32,
    PAWL_MAX_ID = 1024 /* Of an identity, a login, or the id in an ACL list's entry. */
};

/* One set for every call; each call refuses those that it has no use for. */
enum pawl_flag {
    /* What a handle is for. */
    PAWL_READ = 1 << 0,
    PAWL_WRITE = 1 << 1, /* Locking too. */
    PAWL_CHANGE_ACL = 1 << 2,
    PAWL_CACHE = 1 << 3,
    PAWL_CONFLICTS = 1 << 4, /* Tell a holder when another handle asks for its lock. */

    /* Making a node. */
    PAWL_CREATE = 1 << 5,
    PAWL_MUST_CREATE = 1 << 6, /* PAWL_EXISTS if it is there. Implies PAWL_CREATE. */
    PAWL_DIRECTORY = 1 << 7,
    PAWL_PARENTS = 1 << 8, /* Missing parents too: ephemeral ones for an ephemeral node. */
    PAWL_SEQUENTIAL = 1 << 9,

    /* Locking and writing. */
    PAWL_TRY = 1 << 10,
    PAWL_IF_HOLDING = 1 << 11, /* Only if this handle holds the lock. */
    PAWL_PUBLISH = 1 << 12,    /* The contents are also the grant's value. Implies the above. */

    /* Listing and watching. */
    PAWL_CHILDREN = 1 << 13,
    PAWL_RECURSIVE = 1 << 14,
    PAWL_WITH_CONTENTS = 1 << 15,
    PAWL_LEADERS = 1 << 16, /* Watch for changes of leader rather than of nodes. */

    /* Publishing a version. */
    PAWL_ALLOW_EMPTY = 1 << 17,

    /* These need cell version 2. */
    PAWL_TEN_DIGITS = 1 << 18, /* With PAWL_SEQUENTIAL: ten digits in place of twenty. */
    PAWL_WITH_STAT = 1 << 19,  /* The result of a create, a set or a list has the node's stat. */
    PAWL_NULL_CONTENTS =
        1 << 20, /* The contents are empty, and the stat says that they are null. */
    PAWL_IF_GENERATION = 1 << 21, /* Only at that generation, of which the low 32 bits count. */
    PAWL_IN_ORDER = 1 << 22,  /* On the wire, a watch that is ordered with the session's others. */
    PAWL_FOR_ITEMS = 1 << 23, /* A handle that waits in a queue's line; see pawl_queue_line_up. */
    PAWL_RESET = 1 << 24      /* In setting a quota, each limit of zero goes back to the default. */
};

/* What an entry of an ACL list allows. */
enum pawl_right {
    PAWL_MAY_READ = 1 << 0, /* The node's stat, contents and list, and its children's names. */
    PAWL_MAY_WRITE = 1 << 1,
    PAWL_MAY_CREATE = 1 << 2, /* Children, as with the next. */
    PAWL_MAY_DELETE = 1 << 3,
    PAWL_MAY_ADMINISTER = 1 << 4, /* Replace the list. */
    PAWL_MAY_ALL = 31
};

enum pawl_stat_mark {
    PAWL_IS_NULL = 1 << 0, /* It was last written with PAWL_NULL_CONTENTS. */
    PAWL_HAS_ACL_LIST = 1 << 1
};

enum pawl_kind {
    PAWL_KIND_FILE = 0,
    PAWL_KIND_DIRECTORY = 1
};

enum pawl_lifetime {
    PAWL_PERMANENT = 0,
    PAWL_EPHEMERAL = 1,    /* Goes when no handle is open on it and it has no children. */
    PAWL_WITH_SESSION = 2, /* Goes with the session that made it. */
    PAWL_CONTAINER = 3,    /* Goes a few seconds after its last child has. */
    PAWL_WITH_TTL = 4      /* Goes once it has no child and has not been written for that long. */
};

enum pawl_lock_mode {
    PAWL_EXCLUSIVE = 0,
    PAWL_SHARED = 1
};

enum pawl_claim_state {
    PAWL_CLAIM_HOLDING = 0,
    PAWL_CLAIM_WAITING = 1,
    PAWL_CLAIM_DELAY = 2
};

enum pawl_change_type {
    PAWL_CREATED = 0,
    PAWL_CHANGED = 1,
    PAWL_DELETED = 2,
    PAWL_ELECTED = 3, /* An exclusive holder published a value. */
    PAWL_VACATED = 4  /* That grant ended, or its value was withdrawn. */
};

enum pawl_audit_type {
    PAWL_AUDIT_CREATED = 0,
    PAWL_AUDIT_CHANGED = 1,
    PAWL_AUDIT_DELETED = 2,
    PAWL_AUDIT_ACL = 3,     /* The node's ACL names, grants or list were set. */
    PAWL_AUDIT_GRANTED = 4, /* The node's lock, as with the next two. */
    PAWL_AUDIT_RELEASED = 5,
    PAWL_AUDIT_EXPIRED = 6, /* Its holder's session expired. */
    /* These are about a principal, and their path is /pawl. */
    PAWL_AUDIT_EVICTED = 7,
    PAWL_AUDIT_QUOTA = 8,
    PAWL_AUDIT_REVOKED = 9,
    /* A principal became or ceased to be a member of the ACL file that is their path. */
    PAWL_AUDIT_ADDED = 10,
    PAWL_AUDIT_REMOVED = 11
};

enum pawl_condition_type {
    PAWL_IF_EXISTS = 0,
    PAWL_IF_ABSENT = 1,
    PAWL_IF_REVISION = 2,
    PAWL_IF_CONTENTS = 3,
    PAWL_IF_SEQUENCER = 4
};

enum pawl_operation_type {
    PAWL_DO_CREATE = 0,
    PAWL_DO_SET = 1,
    PAWL_DO_DELETE = 2,
    PAWL_DO_GET = 3,
    /* Nodes that the branch goes on to create, their parents apart, give nobody a right that the
     * node at this path does not. It is for copies of protected data. */
    PAWL_DO_RESTRICT = 4,
    PAWL_DO_CHECK = 5, /* Fails the transaction unless the node exists and its guard holds. */
    PAWL_DO_SET_ACL_LIST = 6,

    /* A read of several things takes PAWL_DO_GET and these. */
    PAWL_DO_STAT = 7,
    PAWL_DO_LIST_NAMES = 8, /* The contents are the children's names, each ending in a newline. */
    PAWL_DO_GET_ACL_LIST = 9,
    PAWL_DO_COUNT = 10,      /* The nodes beneath it. */
    PAWL_DO_LIST_OWNED = 11, /* As names: the paths, at or beneath it, that go with this session. */

    PAWL_DO_TAKE = 12 /* In a transaction, claims a queue's item; see pawl_queue_claim. */
};

enum pawl_role {
    PAWL_ROLE_UNKNOWN = 0,
    PAWL_ROLE_MASTER = 1,
    PAWL_ROLE_FOLLOWER = 2,
    PAWL_ROLE_CANDIDATE = 3,
    PAWL_ROLE_LEARNER = 4, /* Catching up; does not vote yet. */
    PAWL_ROLE_FORMING = 5  /* Waiting for every founder's first start. */
};

struct pawl_stat {
    uint32_t kind;              /* enum pawl_kind */
    uint32_t lifetime;          /* enum pawl_lifetime */
    uint64_t owner;             /* The session of a PAWL_WITH_SESSION node. */
    uint64_t instance;          /* The revision that created it. */
    uint64_t revision;          /* Of its last write; what a compare-and-set compares. */
    uint64_t children_revision; /* Of the last create or delete of a child. */
    uint64_t content_generation;
    uint64_t lock_generation;
    uint64_t acl_generation;
    uint64_t length;
    uint64_t checksum; /* XXH3 of the contents, 64 bits. */
    uint64_t child_count;
    uint64_t children_created;
    uint64_t created_ms; /* Since 1970, by the master's clock; for information only. */
    uint64_t modified_ms;
    uint64_t marks;  /* enum pawl_stat_mark */
    uint64_t ttl_ms; /* Of a PAWL_WITH_TTL node. */
    /* The principal that last wrote it; empty if that was before cell version 2. The library keeps
     * the text until the process ends, so a copy of this struct stays whole. */
    const char *writer;
    size_t writer_size;
#if UINTPTR_MAX == UINT32_MAX
    uint64_t reserved;
#endif
};

/* In place of a principal: the quota of all who are not administrators and have none of their own.
 */
#define PAWL_DEFAULT_QUOTA "*"

/* A principal's limits, or its use of them. */
struct pawl_quota {
    uint64_t nodes;
    uint64_t bytes;
    uint64_t sessions;
    uint64_t handles;
    uint64_t watches;
    uint64_t connections;
    uint64_t reserved[4];
};

#endif
