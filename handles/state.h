/* handles/state.h: the structures that this folder's files share; nothing outside includes it.
 * Every collection that a change walks is ordered by something stored (a path, a number or a
 * revision), so that a loaded replica walks it as the others do. */
#pragma once

#include "common/api/path.h"
#include "common/base/invariant.h"
#include "common/wire/codec.h"
#include "handles/handles.h"

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>
#include <stdlib.h>

#define RETURN_IF_REFUSED(call)                                                                    \
    do {                                                                                           \
        enum pawl_status outcome = (call);                                                         \
        if (outcome != PAWL_OK) return outcome;                                                    \
    } while (0)

#define ORDER_OF(left, right) (((left) > (right)) - ((left) < (right)))

enum record_kind {
    RECORD_ACCOUNT = 'a',
    RECORD_CELL = 'c',
    RECORD_DELAY = 'd',
    RECORD_NODE = 'n',
    RECORD_TENANT = 's',
    RECORD_HANDLE = 't',
    RECORD_HISTORY_START = 'y',
    RECORD_HISTORY_CHUNK = 'z',
};

/* How an object stands with the store. */
struct record {
    LIST_ENTRY(record) link;
    uint32_t unsaved_bytes; /* Zero unless it is on the list of unsaved records. */
    uint8_t kind;
    bool stored;
    bool stored_apart; /* Its contents have a record of their own. */
    bool contents_unsaved;
};

struct budget {
    struct voter_budget voters[MAX_VOTER_BUDGETS];
    size_t voter_count;
    struct voter_budget least; /* Zero bytes if there is no budget. */
    /* The budget, or what was in use when it was set if that was more. */
    uint64_t reserve_start_bytes;
    uint64_t used_bytes;
    bool unsaved;
};

struct account {
    RB_ENTRY(account) link;
    struct record record;
    struct text principal;
    struct pawl_quota limit; /* A zero stands for the default. */
    uint64_t revoked_before_us;
    struct usage {
        uint64_t nodes;
        uint64_t bytes;
        uint64_t handles;
        /* No quota counts these three; only the budget does. */
        uint64_t sessions;
        uint64_t delays;
        uint64_t lock_bytes;
    } used; /* Changed only through usage.h. */
    struct budget *budget;
    char storage[];
};

/* Never changed once made. NULL is the empty value. */
struct contents {
    uint32_t references;
    uint32_t size;
    uint64_t checksum; /* Zero until someone asks. */
    struct account *writer;
    uint8_t data[];
};

enum right {
    RIGHT_READ,
    RIGHT_WRITE,
    RIGHT_CHANGE,
    RIGHT_COUNT,
};

/* The part of a node that changes. */
struct version {
    struct contents *contents;
    struct acl *acl;
    uint64_t revision;
    uint64_t children_revision;
    uint64_t content_generation;
    uint64_t lock_generation;
    uint64_t acl_generation;
    uint64_t child_count;
    uint64_t children_created;
    uint64_t modified_ms;
    enum pawl_lifetime lifetime;
};

RB_HEAD(child_tree, node);
RB_HEAD(grave_tree, node);

/* The latest revisions at which changes below a directory have left the history. */
struct trimmed_below {
    uint64_t child;
    uint64_t child_deleted;
    uint64_t descendant;
};

/* A deleted node stays, as a grave under its parent, until its deletion leaves the history. Graves
 * differ between replicas, so only reads of the past may look at them. */
struct node {
    RB_ENTRY(node) link; /* Among its parent's children, or graves. */
    struct text path;
    uint16_t name_offset;
    unsigned kind : 1;
    bool deleted : 1;
    bool is_acl_file : 1;
    uint32_t path_hash;
    struct node *next_in_bucket;
    struct node *parent;
    struct child_tree children;
    struct grave_tree graves;
    struct version now;
    uint64_t instance;
    uint64_t created_ms;
    uint64_t last_event; /* Its place in the history, which may have dropped it. */
    uint64_t trimmed;    /* The revision of its latest change that has left the history. */
    struct trimmed_below *trimmed_below; /* NULL until one has. */
    struct account *creator;
    struct ties *ties;
    struct record record;
    char storage[];
};

/* What binds a node to sessions. Most nodes have none. */
struct ties {
    TAILQ_HEAD(, handle) handles; /* In the order of opening. */
    struct lock *lock;
    uint64_t owner;
    struct node *node;
    RB_ENTRY(ties) owner_link;
};

RB_HEAD(claim_tree, handle);

/* Exists while it has a holder or a waiter. */
struct lock {
    RB_ENTRY(lock) link;
    struct text path;
    struct node *node;
    struct claim_tree holders;
    struct claim_tree waiters;
    uint64_t holder_count;
    uint64_t waiter_count;
    uint64_t shared_count; /* Of both; they all have this limit. */
    uint32_t limit;
    uint64_t warned_token; /* Holders up to it have been told of a conflict, if they asked. */
};

enum claim_state {
    CLAIM_NONE,
    CLAIM_WAITING,
    CLAIM_HOLDING,
};

struct claim {
    enum claim_state state;
    enum pawl_lock_mode mode;
    uint32_t limit;
    bool publishes;
    bool warned;
    uint64_t ticket; /* A holder's token, or the revision at which a waiter joined the queue. */
    uint64_t number; /* Of the acquire. With CLAIM_NONE, of one that was denied at its turn. */
    uint64_t since_ms;
    struct contents *value;
};

/* The grant that a handle's calls depend on. Token zero is none; session zero, one that is over. */
struct fence {
    uint64_t token;
    uint64_t session;
    uint64_t handle;
};

struct handle {
    RB_ENTRY(handle) tenant_link;
    uint64_t number;
    struct tenant *tenant;
    struct node *node; /* NULL once that is deleted. */
    uint32_t flags;
    uint32_t lock_delay_ms;
    uint64_t opened; /* A revision. */
    struct fence fence;
    struct claim claim;
    RB_ENTRY(handle) claim_link;
    TAILQ_ENTRY(handle) node_link;
    struct record record;
};

/* What a session has here. One that has opened nothing and is not barred has no record, and must
 * behave as one that does not exist. */
struct tenant {
    RB_ENTRY(tenant) link;
    uint64_t session;
    struct account *account; /* NULL until it opens a handle. */
    uint64_t last_handle;
    bool barred;
    bool ended;
    bool expired;
    RB_HEAD(tenant_handle_tree, handle) handles;
    RB_HEAD(tenant_node_tree, ties) nodes;
    uint64_t handle_count;
    uint64_t caching_count;
    struct record record;
};

struct running_delay {
    RB_ENTRY(running_delay) link;
    struct delay delay;
    uint64_t session;
    uint64_t since_ms;
    enum pawl_lock_mode mode;
    struct acl *acl;         /* The node's, for reports. NULL for a restore's pause. */
    struct account *account; /* Who pays for it; NULL for a pause, or if version 1 began it. */
    struct record record;
    char storage[];
};

/* The first five are enum pawl_change_type. No watch reports the others: they make the stat of the
 * past exact. */
enum event_type {
    EVENT_CREATED = PAWL_CREATED,
    EVENT_CHANGED = PAWL_CHANGED,
    EVENT_DELETED = PAWL_DELETED,
    EVENT_ELECTED = PAWL_ELECTED,
    EVENT_VACATED = PAWL_VACATED,
    EVENT_STAT = 32,
    EVENT_ACL = 33,
    EVENT_MADE_PERMANENT = 34,
};

/* An entry of the history. A CHANGED one owns its prior contents and an ACL one its prior ACL. All
 * else is borrowed from a later event or from the node, which both outlast it. */
struct event {
    uint64_t revision;
    enum event_type type;
    struct node *node;
    struct version prior;
    struct contents *contents; /* The node's, afterwards. */
    uint64_t token;
    uint64_t previous;      /* The place of the node's event before this one, */
    uint64_t earlier_block; /* and of its last one in an earlier block. */
};

/* Events have places, counted from 1 by each replica for itself. */
struct history {
    struct buffer blocks; /* Of struct event *. The first holds place `first`. */
    uint64_t first;
    uint64_t end;
    uint64_t floor; /* The oldest revision that can be read: every later event is kept. */
    bool has_trimmed;
    uint64_t first_floor; /* The nodes know of every change after this that has been trimmed. */
    size_t segment_events;
    struct buffer segments; /* Of event_index.c. */
    struct buffer found;    /* Scratch, for the places that it finds. */
    size_t bytes;
    size_t max_bytes;
    uint64_t recorded_bytes; /* Ever, by this process. */

    uint64_t saved_end;
    uint64_t saved_first;  /* Zero if the start's record must be written. */
    uint64_t counted_from; /* `unsaved_bytes` is the weight of the events from this place on. */
    size_t unsaved_bytes;
    bool rationed; /* A save writes about `ration_bytes` at most. */
    size_t ration_bytes;
    uint64_t protected_end; /* While an event before this place is kept, no ration may be zero. */
    struct buffer chunks;   /* Of struct stored_chunk, oldest first. */
};

struct path_index {
    struct buffer buckets;
    size_t base; /* The largest power of two that is at most the number of buckets. */
    size_t count;
};

struct handles {
    uint32_t cell_version;
    uint64_t cell;
    uint64_t revision;
    struct node *root;
    struct path_index paths;
    RB_HEAD(tenant_tree, tenant) tenants;
    RB_HEAD(lock_tree, lock) locks;
    RB_HEAD(delay_tree, running_delay) delays;
    RB_HEAD(account_tree, account) accounts;
    RB_HEAD(roster_tree, roster) rosters;
    struct roster *administrators;
    struct history history;
    struct budget budget;
    uint64_t handle_count;
    uint64_t waiter_count;
    uint64_t caching_count;
    uint64_t edit_count;

    /* The change in hand. */
    uint64_t time_ms;
    uint64_t first_event;
    uint64_t unsettled_event;
    size_t parents_made_bytes;
    struct buffer notices;
    struct buffer delays_begun;
    struct decoder arena;

    /* What results borrow. */
    struct buffer rows;
    struct buffer text;

    LIST_HEAD(, record) unsaved;
    struct buffer erasures; /* Of struct erasure, each followed by its key. */
    size_t unsaved_records;
    size_t unsaved_bytes;
    uint64_t saved_revision;
    struct loading *loading;
};

/* A change that a client asked for, on its way through. */
struct change {
    struct handles *handles;
    const struct caller *caller;
    struct account *account;
    struct usage used_before;
    struct refusal *refusal;
    const struct request *request;
    uint64_t cell_bytes_before;
    const struct acl *source; /* No node that it creates may be more open than this; or NULL. */
    bool is_queue_claim;
};

RB_PROTOTYPE(child_tree, node, link, )
RB_PROTOTYPE(grave_tree, node, link, )
RB_PROTOTYPE(claim_tree, handle, claim_link, )
RB_PROTOTYPE(tenant_handle_tree, handle, tenant_link, )
RB_PROTOTYPE(tenant_node_tree, ties, owner_link, )
RB_PROTOTYPE(tenant_tree, tenant, link, )
RB_PROTOTYPE(lock_tree, lock, link, )
RB_PROTOTYPE(delay_tree, running_delay, link, )
RB_PROTOTYPE(account_tree, account, link, )

/* The tree macros take no const head, though a search changes nothing. */
#define TREE_FIND(tree, head, key) RB_FIND(tree, (struct tree *)(head), key)
#define TREE_FROM(tree, head, key) RB_NFIND(tree, (struct tree *)(head), key)
#define TREE_FIRST(tree, head) RB_MIN(tree, (struct tree *)(head))

/* Copies `text` into an object's trailing storage. */
static inline struct text text_place(char *storage, struct text text)
{
    if (text.size > 0) memcpy(storage, text.data, text.size);
    return (struct text){storage, text.size};
}
