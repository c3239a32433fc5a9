#include "client/core/objects/events.h"

#define CHILD_EVENTS (PAWL_EVENT_CHILD_ADDED | PAWL_EVENT_CHILD_REMOVED | PAWL_EVENT_CHILD_CHANGED)

static void address_event(const struct handle_events *events, struct client_event *event)
{
    event->session_context = events->watches->session->context;
    event->handle_context = events->context;
    event->path = text_of(events->path);
}

void handle_events_emit(const struct handle_events *events, struct client_event event)
{
    const struct client_session *session = events->watches->session;
    if ((events->wanted & event.type) == 0 || session->released) return;
    address_event(events, &event);
    const struct client_effects *effects = &session->sessions->runtime->effects;
    effects->event(effects->context, &event);
}

void handle_events_watch(struct handle_events *events, uint64_t revision)
{
    if ((events->wanted & (PAWL_EVENT_CONTENTS_CHANGED | CHILD_EVENTS)) == 0) return;
    uint32_t flags = (events->wanted & CHILD_EVENTS) != 0 ? PAWL_CHILDREN : 0;
    events->watch = client_watches_open_for_handle(events->watches, events->path, flags, revision,
                                                   events->context);
}

void handle_events_unwatch(struct handle_events *events)
{
    if (events->watch != NULL) client_watch_close(events->watch);
    events->watch = NULL;
}

static enum pawl_event_type event_type(const struct change_entry *change, bool own)
{
    if (own) return change->type == PAWL_CHANGED ? PAWL_EVENT_CONTENTS_CHANGED : 0;
    if (change->type == PAWL_CREATED) return PAWL_EVENT_CHILD_ADDED;
    return change->type == PAWL_DELETED ? PAWL_EVENT_CHILD_REMOVED : PAWL_EVENT_CHILD_CHANGED;
}

bool handle_events_next(struct handle_events *events, bool handle_is_stale,
                        struct client_event *event)
{
    if (events->watch == NULL) return false;
    *event = (struct client_event){0};
    address_event(events, event);
    const struct change_entry *change;
    while ((change = client_watch_take_change(events->watch, &event->status)) != NULL) {
        bool own = text_equal(change->path, text_of(events->path));
        if (own && change->type == PAWL_DELETED) {
            /* Whatever has the name next is another node. */
            handle_events_unwatch(events);
            return false;
        }
        event->type = event_type(change, own);
        if ((event->type & events->wanted) == 0) continue;
        event->path = change->path;
        event->revision = change->revision;
        return true;
    }
    if (event->status == PAWL_OK) return false;

    /* The watch has ended. That is news only if the handle and its session are still in use. */
    const struct client_session *session = events->watches->session;
    handle_events_unwatch(events);
    if (handle_is_stale || session->poisoned || session->evicted) return false;
    event->type = PAWL_EVENT_MISSED;
    if (event->status == PAWL_HISTORY_GONE) handle_events_watch(events, 0);
    return true;
}
