/* handles/history/history.h: the history: a queue of events, bounded by bytes, each with its node's
 * version from before it. The newest events are also the undo log of the change in hand. */
#pragma once

#include "handles/state.h"

#define EVENTS_PER_BLOCK 256

static inline struct event *events_at(const struct history *history, uint64_t place)
{
    struct event **blocks = (struct event **)history->blocks.data;
    return &blocks[place / EVENTS_PER_BLOCK - history->first / EVENTS_PER_BLOCK]
                  [place % EVENTS_PER_BLOCK];
}

/* Whether any watch reports it. */
static inline bool event_is_reported(const struct event *event)
{
    return event->type < EVENT_STAT;
}

static inline bool event_is_about_leader(const struct event *event)
{
    return event->type == EVENT_ELECTED || event->type == EVENT_VACATED;
}

/* Adds an event at the present revision. Call it just before altering the node. */
struct event *events_record(struct handles *handles, struct node *node, enum event_type type);
/* Adds room for an event, which the caller fills, links and weighs. */
struct event *events_push(struct history *history);
/* Makes the event at `place` its node's last. */
void events_link(struct history *history, uint64_t place);
/* The memory that it keeps in use. */
size_t events_weight(const struct event *event);
/* Takes back the newest event; the caller then undoes it. */
struct event events_pop(struct history *history);
/* Drops whole revisions, of those before `place`, until the history fits in `max_bytes`. */
void events_trim(struct handles *handles, uint64_t place, size_t max_bytes);
void events_free(struct handles *handles);
/* The place of the first event after `revision`, or the end. */
uint64_t events_after(const struct history *history, uint64_t revision);
