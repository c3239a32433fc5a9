/* client/core/objects/events.h: the events that one handle's caller has asked for. Most are pushed
 * to the shell. Those about contents and children come from a watch, and the shell pulls them. */
#pragma once

#include "client/core/objects/watch.h"

struct handle_events {
    struct session_watches *watches;
    void *context;
    uint64_t wanted;            /* enum pawl_event_type */
    const char *path;           /* The handle's. */
    struct client_watch *watch; /* NULL if none is wanted, or it has ended. */
};

/* Does nothing unless the event's type is wanted. */
void handle_events_emit(const struct handle_events *events, struct client_event event);
/* Starts the watch, if its events are wanted. Revision zero means the present. */
void handle_events_watch(struct handle_events *events, uint64_t revision);
void handle_events_unwatch(struct handle_events *events);
/* As client_handle_next_event. */
bool handle_events_next(struct handle_events *events, bool handle_is_stale,
                        struct client_event *event);
