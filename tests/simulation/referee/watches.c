/* A watch, or a handle's events, must be the model's own list of changes, with nothing left out,
 * repeated or moved, until it is told that it fell behind. */
#include "common/api/path.h"
#include "common/api/status.h"
#include "tests/simulation/referee/parts.h"

static bool covers(const struct cursor *cursor, const struct change_entry *change)
{
    if ((change->type >= PAWL_ELECTED) != ((cursor->flags & PAWL_LEADERS) != 0)) return false;
    if ((cursor->flags & PAWL_RECURSIVE) != 0) return path_is_within(change->path, cursor->path);
    return text_equal(change->path, cursor->path) ||
           ((cursor->flags & PAWL_CHILDREN) != 0 &&
            text_equal(path_parent(change->path), cursor->path));
}

/* The next change that it covers, or NULL. */
static const struct model_change *peek(const struct model *model, struct cursor *cursor)
{
    for (; cursor->index < model->changes.count; cursor->index++) {
        const struct model_change *change = &model->changes.items[cursor->index];
        if (change->entry.revision > cursor->revision && covers(cursor, &change->entry))
            return change;
    }
    return NULL;
}

/* Passes over what the watcher is entitled not to see, up to `wanted` or the next that it must. */
static const struct model_change *peek_owed(const struct model *model, struct sim_watch *watch,
                                            const struct change_entry *wanted)
{
    const struct model_change *change = NULL;
    for (; (change = peek(model, &watch->cursor)) != NULL; watch->cursor.index++) {
        bool named = wanted != NULL && wanted->revision == change->entry.revision &&
                     wanted->type == change->entry.type &&
                     text_equal(wanted->path, change->entry.path);
        if (named || model_always_shows(watch->session->model, change)) break;
    }
    return change;
}

static void check_change(struct referee *referee, struct sim_call *call,
                         const struct change_entry *seen)
{
    struct sim_watch *watch = call->watch;
    const struct model_change *change = peek_owed(referee->model, watch, seen);
    REQUIRE(referee->world, change != NULL,
            "call %" PRIu64 " saw a change at %" PRIu64 " that is not next", call->serial,
            seen->revision);
    const struct change_entry *next = &change->entry;
    bool with_contents = (watch->cursor.flags & PAWL_WITH_CONTENTS) != 0;
    REQUIRE(referee->world,
            seen->revision == next->revision && seen->type == next->type &&
                text_equal(seen->path, next->path) && seen->token == next->token &&
                seen->kind == next->kind &&
                bytes_equal(seen->contents, with_contents ? next->contents : (struct bytes){0}),
            "call %" PRIu64 " saw change %u to %.*s at %" PRIu64 ", and not %u to %.*s at %" PRIu64
            " as the model has it",
            call->serial, seen->type, TEXT_ARGUMENTS(seen->path), seen->revision, next->type,
            TEXT_ARGUMENTS(next->path), next->revision);
    REQUIRE(referee->world, model_ever_shows(watch->session->model, change),
            "call %" PRIu64 " saw a change that it may not read", call->serial);
    watch->cursor.index++;
}

static void check_end(struct referee *referee, struct sim_call *call,
                      const struct client_outcome *outcome)
{
    struct sim_watch *watch = call->watch;
    const struct sim_session *session = watch->session;
    bool right = watch->core == NULL || session->poisoned || calls_session_is_over(session) ||
                 session->model->evicted ||
                 (watch->opening->done && watch->opening->status == call->status);
    if (call->status == PAWL_HISTORY_GONE && watch->cursor.placed) {
        right =
            calls_history_can_go(referee) && outcome->failure.detail > watch->cursor.revision + 1;
        tally_path(referee->sim->tally, "watcher_told_behind", 1);
    }
    if (call->status == PAWL_DENIED || call->status == PAWL_OVER_LIMIT)
        right = right || referee->model->restricted;
    REQUIRE(referee->world, right || call->status == watch->end,
            "the watch of call %" PRIu64 " ended with %s", watch->opening->serial,
            status_name(call->status));
    watch->cursor.placed = false;
    watch->end = call->status;
}

void watches_on_outcome(struct referee *referee, struct sim_call *call,
                        const struct client_outcome *outcome)
{
    struct sim_watch *watch = call->watch;
    if (call == watch->opening) {
        const struct request *request = &call->request;
        uint64_t after = request->watch.from_revision != 0 ? request->watch.from_revision - 1
                                                           : outcome->result.revision;
        watch->cursor = (struct cursor){request->path, request->flags, after,
                                        .placed = call->status == PAWL_OK};
        return;
    }
    if (call->status != PAWL_OK) {
        check_end(referee, call, outcome);
        return;
    }
    REQUIRE(referee->world, watch->cursor.placed && outcome->changes.count > 0,
            "call %" PRIu64 " ended without cause", call->serial);
    for (size_t i = 0; i < outcome->changes.count; i++)
        check_change(referee, call, &outcome->changes.items[i]);
    uint64_t revision = outcome->changes.items[outcome->changes.count - 1].revision;
    watch->cursor.revision = revision;
    for (size_t i = watch->cursor.index; i < referee->model->changes.count; i++) {
        const struct model_change *change = &referee->model->changes.items[i];
        if (change->entry.revision > revision) break;
        REQUIRE(referee->world,
                !covers(&watch->cursor, &change->entry) ||
                    !model_always_shows(watch->session->model, change),
                "call %" PRIu64 " saw only part of revision %" PRIu64, call->serial, revision);
    }
}

bool watches_is_behind(struct referee *referee, const struct sim_watch *watch, uint64_t revision)
{
    if (!watch->cursor.placed || watch->reading == NULL || watch->reading->done) return false;
    struct sim_watch copy = *watch;
    const struct model_change *owed = peek_owed(referee->model, &copy, NULL);
    return owed != NULL && owed->entry.revision <= revision;
}

static enum pawl_event_type event_of(const struct cursor *cursor, const struct change_entry *change)
{
    if (text_equal(change->path, cursor->path))
        return change->type == PAWL_CHANGED ? PAWL_EVENT_CONTENTS_CHANGED : 0;
    if (change->type == PAWL_CHANGED) return PAWL_EVENT_CHILD_CHANGED;
    return change->type == PAWL_CREATED ? PAWL_EVENT_CHILD_ADDED : PAWL_EVENT_CHILD_REMOVED;
}

void watches_on_handle_event(struct referee *referee, struct sim_handle *handle,
                             const struct client_event *event)
{
    struct cursor *cursor = &handle->cursor;
    if (event->type == PAWL_EVENT_MISSED) {
        REQUIRE(referee->world,
                event->status == PAWL_HISTORY_GONE
                    ? calls_history_can_go(referee)
                    : referee->model->restricted || handle->session->model->evicted,
                "the handle of call %" PRIu64 " lost events for no reason: %s",
                handle->opening->serial, status_name(event->status));
        cursor->placed = false;
        return;
    }
    for (const struct model_change *change = NULL;
         (change = peek(referee->model, cursor)) != NULL;) {
        const struct change_entry *entry = &change->entry;
        enum pawl_event_type type = event_of(cursor, entry);
        cursor->index++;
        if (entry->revision == event->revision && type == event->type &&
            text_equal(entry->path, event->path)) {
            cursor->placed = true;
            return;
        }
        if (cursor->placed && (type & handle->wanted_events) != 0 &&
            model_always_shows(handle->session->model, change))
            break;
    }
    world_fail(referee->world,
               "the handle of call %" PRIu64 " had an event at %" PRIu64 " that is not next",
               handle->opening->serial, event->revision);
}

void watches_on_handle_opened(struct sim_handle *handle)
{
    const struct result *opened = &handle->opening->result;
    handle->cursor = (struct cursor){opened->path, PAWL_CHILDREN, opened->revision, .placed = true};
}

bool watches_handle_is_behind(struct referee *referee, const struct sim_handle *handle)
{
    if (!handle->cursor.placed || handle->wanted_events < PAWL_EVENT_CONTENTS_CHANGED) return false;
    struct cursor cursor = handle->cursor;
    for (const struct model_change *change = NULL; (change = peek(referee->model, &cursor)) != NULL;
         cursor.index++)
        if ((event_of(&cursor, &change->entry) & handle->wanted_events) != 0 &&
            model_always_shows(handle->session->model, change))
            return true;
    return false;
}
