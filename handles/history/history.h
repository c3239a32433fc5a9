/* handles/history/history.h: the recent edits of nodes, oldest first, up to a limit in bytes. Each
 * edit keeps its node's version from before it. Reads of the past and watches use that, and so does
 * a refused change, to undo its edits.
 *
 * The limit is local to a replica, so no change's result may depend on what the history keeps. */
#pragma once

#include "handles/tree/tree.h"

#define EDITS_PER_BLOCK 256

/* Watches report the first five, which are enum pawl_change_type. The others make the stat of the
 * past exact. */
enum edit_type {
    EDIT_CREATED = PAWL_CREATED,
    EDIT_WRITTEN = PAWL_CHANGED,
    EDIT_DELETED = PAWL_DELETED,
    EDIT_ELECTED = PAWL_ELECTED,
    EDIT_VACATED = PAWL_VACATED,
    EDIT_STAT = 32, /* A child came or went, or the lock was taken. */
    EDIT_ACL = 33,
    EDIT_MADE_PERMANENT = 34,
    EDIT_COUNTERS = 35, /* An import set them. */
};

/* An EDIT_WRITTEN owns its prior contents, an EDIT_ACL its prior ACL, and an EDIT_DELETED its
 * tombstone. Every edit owns its counts. All else is borrowed from a later edit or from the node,
 * which both outlast it. */
struct edit {
    uint64_t revision;
    struct node *node;
    const struct account *actor;         /* Who made it; NULL before cell version 2. */
    struct child_counts *prior_children; /* NULL if they were zero. */
    union {
        struct contents *written; /* By an EDIT_WRITTEN. */
        uint64_t token;           /* Of the leader that was elected, or that vacated. */
    };
    struct version prior;
    uint8_t type; /* An enum edit_type. */
    /* How many places back the node's edit before this one is, if that is in the same block; and
     * its last one in an earlier block, which is a short cut. Each is zero if there is none. */
    uint8_t back_in_block;
    uint32_t back_to_block;
};

/* An edit's place is its number in the history. Each replica counts for itself, from 1. */
struct history {
    struct tree *tree;
    struct buffer blocks; /* Of struct edit *. The first block holds place `first`. */
    uint64_t first;
    uint64_t end;   /* The place that the next edit takes. */
    uint64_t floor; /* The oldest revision that can be read: every later edit is kept. */
    /* The floor before this process first trimmed. Nodes remember what has been trimmed since. */
    uint64_t first_floor;
    bool has_trimmed;
    size_t bytes; /* The weight of the edits kept. */
    size_t max_bytes;
    uint64_t counted_from; /* `unsaved_bytes` is the weight of the edits from this place on. */
    size_t unsaved_bytes;
    uint64_t recorded_bytes; /* These two count all that this process has recorded, even if it */
    uint64_t recorded_count; /* was then undone. */
};

static inline struct edit *history_at(const struct history *history, uint64_t place)
{
    struct edit **blocks = (struct edit **)history->blocks.data;
    return &blocks[place / EDITS_PER_BLOCK - history->first / EDITS_PER_BLOCK]
                  [place % EDITS_PER_BLOCK];
}

/* Whether any watch reports it. */
static inline bool edit_is_reported(const struct edit *edit)
{
    return edit->type < EDIT_STAT;
}

static inline bool edit_is_about_leader(const struct edit *edit)
{
    return edit->type == EDIT_ELECTED || edit->type == EDIT_VACATED;
}

/* The node's contents afterwards. */
static inline struct contents *edit_contents(const struct edit *edit)
{
    return edit->type == EDIT_WRITTEN ? edit->written : edit->prior.contents;
}

static inline uint64_t edit_token(const struct edit *edit)
{
    return edit_is_about_leader(edit) ? edit->token : 0;
}

static inline const struct child_counts *edit_prior_children(const struct edit *edit)
{
    static const struct child_counts none;
    return edit->prior_children != NULL ? edit->prior_children : &none;
}

/* For the edit at `place`: the place of its node's last edit in an earlier block, and of its node's
 * edit before it. Each is below the history's first place if the history has no such edit. */
static inline uint64_t edit_earlier_block(const struct edit *edit, uint64_t place)
{
    return edit->back_to_block != 0 ? place - edit->back_to_block : 0;
}

static inline uint64_t edit_previous(const struct edit *edit, uint64_t place)
{
    return edit->back_in_block != 0 ? place - edit->back_in_block : edit_earlier_block(edit, place);
}

void edit_keep_children(struct edit *edit, const struct child_counts *counts);
/* The memory that the edit keeps in use. */
size_t edit_weight(const struct edit *edit);

void history_init(struct history *history, struct tree *tree, size_t max_bytes);
void history_free(struct history *history);
/* Adds an edit at the present revision. Call it just before altering the node. */
struct edit *history_record(struct history *history, struct node *node, enum edit_type type,
                            const struct account *actor);
/* Takes back the newest edit, and gives its node the counts of children that it had. The caller
 * undoes the rest. */
struct edit history_pop(struct history *history);
/* Drops whole revisions, of those before `place`, until the history fits in `max_bytes`. */
void history_trim(struct history *history, uint64_t place, size_t max_bytes);
/* Drops everything, so that no read or watch can start before the present revision. */
void history_forget(struct history *history);
/* The place of the first edit after `revision`, or the end. */
uint64_t history_after(const struct history *history, uint64_t revision);

/* For loading. The first adds room for an edit, which the caller fills, chains and weighs. The
 * second makes the edit at `place` its node's last. */
struct edit *history_push(struct history *history);
void history_chain(struct history *history, uint64_t place);
