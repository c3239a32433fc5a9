/* handles/history/trail.h: the audit trail: who did what, oldest first, up to a limit in bytes. It
 * is apart from the history, and holds no contents, so that large writes do not push it out.
 *
 * Every replica makes the same events as it applies the log. The limit is local to a replica, so no
 * change's result may depend on what the trail keeps. */
#pragma once

#include "handles/access/account.h"
#include "handles/history/last_acls.h"

/* The most principals, and the most ACLs, that one block names. */
#define TRAIL_TABLE_SIZE 128

struct actor {
    const struct account *account;
    uint64_t session; /* Zero if the cell acted with no session, as in a lapse. */
};

struct trail_event {
    enum pawl_audit_type type;
    enum pawl_lock_mode mode; /* Of a grant. */
    uint64_t revision;
    uint64_t time_ms;
    struct actor actor;
    /* A node's path, or the principal that the event is about, or both with a slash between. */
    struct text name;
    /* The node's at the time, which decides who sees the event. NULL if it has no node. */
    struct acl *acl;
    uint64_t number;  /* A grant's token, or the session that was evicted. */
    bool had_own_acl; /* Of a deletion: see last_acls.h. */
};

/* Each event is encoded as its difference from the one before it in its block, in about a dozen
 * bytes. A block is stored whole and dropped whole. */
struct trail_block {
    uint64_t after; /* The revision of the last event before it, or at which the trail began. */
    struct buffer events;
    /* Events give places in these two tables. */
    struct buffer accounts; /* Of const struct account *. */
    struct buffer acls;     /* Of struct acl *, each holding a reference. */
    size_t last_acl_count;  /* Its entries in that index. */
    size_t table_bytes;     /* What those three keep in use. */
    bool has_full_table;
};

/* A place in a block. The encoder and the decoder each keep one. */
struct trail_cursor {
    struct trail_event last; /* Its name is in `name`. */
    size_t offset;
    char name[PAWL_MAX_PATH];
};

struct trail {
    struct acls *acls;
    struct buffer blocks;     /* Of struct trail_block. */
    size_t dropped;           /* So many at its front have been dropped. */
    struct trail_block *last; /* NULL until the trail has begun. */
    uint64_t first;           /* The number of the first block. Each replica counts for itself. */
    size_t bytes;             /* The weight of all blocks but the last. */
    size_t max_bytes;
    size_t block_bytes;
    struct trail_cursor end; /* Of the last block. */
    struct last_acls last_acls;

    uint64_t stored_first; /* The store has the blocks from this number to just before the next. */
    uint64_t stored_end;
    uint64_t unsaved_from; /* No earlier block differs from the store. */
    size_t unsaved_bytes;  /* Zero if none does. */
};

static inline size_t trail_block_count(const struct trail *trail)
{
    return trail->blocks.size / sizeof(struct trail_block) - trail->dropped;
}

/* Counted from the oldest that is kept. */
static inline struct trail_block *trail_block_at(const struct trail *trail, size_t index)
{
    return (struct trail_block *)trail->blocks.data + trail->dropped + index;
}

static inline bool trail_has_begun(const struct trail *trail)
{
    return trail->last != NULL;
}

static inline bool audit_type_has_node(enum pawl_audit_type type)
{
    return type < PAWL_AUDIT_EVICTED || type > PAWL_AUDIT_REVOKED;
}

/* The parts of an event's name. One that has no node has the path /pawl. */
struct text trail_event_path(const struct trail_event *event);
struct text trail_event_subject(const struct trail_event *event);

void trail_init(struct trail *trail, struct acls *acls, size_t max_bytes);
void trail_free(struct trail *trail);
/* Drops whatever it has. From now on it is given every event after `revision`. */
void trail_begin(struct trail *trail, uint64_t revision);
/* Events come in the order of their revisions. */
void trail_add(struct trail *trail, const struct trail_event *event);
/* The store now has just what the trail has. */
void trail_note_saved(struct trail *trail);

/* The index of the first block that may have an event after `revision`. The trail has all such
 * events only if its first block's `after` is at most that. */
size_t trail_find(const struct trail *trail, uint64_t revision);
void trail_cursor_open(struct trail_cursor *cursor, const struct trail_block *block);
/* Reads the next event into `last`. False at the block's end; or before it, if it is damaged. */
bool trail_cursor_next(struct trail_cursor *cursor, const struct trail_block *block);

/* For loading. The first adds an empty block, with no trimming. The next two fill its tables, and
 * the third takes over the reference. The fourth is for each of its events that `had_own_acl`. The
 * last trims, and makes `end` the last block's. */
struct trail_block *trail_push(struct trail *trail, uint64_t after);
void trail_block_add_account(struct trail_block *block, const struct account *account);
void trail_block_add_acl(struct trail_block *block, struct acl *acl);
void trail_index_deletion(struct trail *trail, const struct trail_event *event);
void trail_finish_load(struct trail *trail);
