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

/* A watch of a node's children hears of their coming and going by the node's own list. */
static enum model_sight sight_of(const struct model *model, const struct sim_session *session,
                                 const struct cursor *cursor, const struct model_change *change)
{
    bool as_a_name = (cursor->flags & PAWL_CHILDREN) != 0 &&
                     (change->entry.type == PAWL_CREATED || change->entry.type == PAWL_DELETED) &&
                     !text_equal(change->entry.path, cursor->path);
    return model_sight(model, session->model, change, as_a_name);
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
        if (named || sight_of(model, watch->session, &watch->cursor, change) == MODEL_ALWAYS) break;
    }
    return change;
}

static bool has_right_contents(struct referee *referee, const struct sim_watch *watch,
                               const struct model_change *change, struct bytes seen)
{
    if ((watch->cursor.flags & PAWL_WITH_CONTENTS) == 0 || change->entry.contents.size == 0)
        return seen.size == 0;
    enum model_sight sight = model_sight(referee->model, watch->session->model, change, false);
    if (seen.size > 0) return sight != MODEL_NEVER && bytes_equal(seen, change->entry.contents);
    tally_path(referee->sim->tally, "shown_only_a_name", 1);
    return sight != MODEL_ALWAYS;
}

/* Every watch must be given the same place for a change, and places must follow the model's order.
 */
static void check_place(struct referee *referee, size_t index, uint64_t place)
{
    const struct model *model = referee->model;
    while (referee->places.count < model->changes.count) VECTOR_PUSH(referee->places, (uint64_t)0);
    uint64_t revision = model->changes.items[index].entry.revision;
    size_t other = index;
    while (other > 0 && model->changes.items[other - 1].entry.revision == revision) other--;
    for (; other < model->changes.count && model->changes.items[other].entry.revision == revision;
         other++) {
        uint64_t known = referee->places.items[other];
        REQUIRE(referee->world,
                known == 0 ||
                    ((known <= place) == (other < index) && (known > place + 1) == (other > index)),
                "the places of the changes at revision %" PRIu64 " are not in the model's order",
                revision);
    }
    referee->places.items[index] = place + 1;
    tally_path(referee->sim->tally, "change_in_order", 1);
}

static void check_change(struct referee *referee, const struct sim_call *call,
                         const struct change_entry *seen)
{
    struct sim_watch *watch = call->watch;
    const struct model_change *change = peek_owed(referee->model, watch, seen);
    REQUIRE(referee->world, change != NULL,
            "call %" PRIu64 " saw a change at %" PRIu64 " that is not next", call->serial,
            seen->revision);
    const struct change_entry *next = &change->entry;
    REQUIRE(referee->world,
            seen->revision == next->revision && seen->type == next->type &&
                text_equal(seen->path, next->path) && seen->token == next->token &&
                seen->kind == next->kind && text_equal(seen->writer, next->writer) &&
                has_right_contents(referee, watch, change, seen->contents),
            "call %" PRIu64 " saw change %u to %.*s at %" PRIu64 ", and not %u to %.*s at %" PRIu64
            " as the model has it",
            call->serial, seen->type, TEXT_ARGUMENTS(seen->path), seen->revision, next->type,
            TEXT_ARGUMENTS(next->path), next->revision);
    REQUIRE(referee->world,
            sight_of(referee->model, watch->session, &watch->cursor, change) != MODEL_NEVER,
            "call %" PRIu64 " saw a change that it may not read", call->serial);
    if (watch->in_order) check_place(referee, watch->cursor.index, seen->place);
    watch->cursor.index++;
}

/* Lists do not end the watch of a session that had identified. */
static bool may_be_denied(const struct model *model, const struct sim_session *session,
                          const struct cursor *cursor)
{
    const struct model_session *own = session->model;
    return model->restricted ||
           (model->has_had_lists &&
            (own->identities.count == 0 || own->identities.items[0].from > cursor->revision));
}

static void check_end(struct referee *referee, struct sim_watch *watch, enum pawl_status status,
                      uint64_t oldest)
{
    const struct sim_session *session = watch->session;
    bool right = watch->core == NULL || session->poisoned || calls_session_is_over(session) ||
                 session->model->evicted ||
                 (watch->opening->done && watch->opening->status == status);
    if (status == PAWL_HISTORY_GONE && watch->cursor.placed) {
        right = calls_history_can_go(referee) && oldest > watch->cursor.revision + 1;
        tally_path(referee->sim->tally, "watcher_told_behind", 1);
    }
    if (status == PAWL_OVER_LIMIT) right = right || referee->model->restricted;
    if (status == PAWL_WRONG_REVISION) right = (watch->cursor.flags & PAWL_CACHE) != 0;
    if (status == PAWL_DENIED)
        right = right || may_be_denied(referee->model, session, &watch->cursor);
    REQUIRE(referee->world, right || status == watch->end,
            "the watch of call %" PRIu64 " ended with %s", watch->opening->serial,
            status_name(status));
    watch->cursor.placed = false;
    watch->end = status;
}

static void check_changes(struct referee *referee, const struct sim_call *call,
                          const struct change_entry *changes, size_t count)
{
    struct sim_watch *watch = call->watch;
    REQUIRE(referee->world, watch->cursor.placed && count > 0,
            "call %" PRIu64 " ended without cause", call->serial);
    struct change_entry seen = {0};
    for (size_t i = 0; i < count; i++) {
        /* A watch in order is given notices as they come, which do not repeat a writer. */
        bool repeats =
            watch->in_order && changes[i].revision == seen.revision && changes[i].writer.size == 0;
        struct text writer = repeats ? seen.writer : changes[i].writer;
        seen = changes[i];
        seen.writer = writer;
        check_change(referee, call, &seen);
    }
    uint64_t revision = changes[count - 1].revision;
    watch->cursor.revision = revision;
    for (size_t i = watch->cursor.index; i < referee->model->changes.count; i++) {
        const struct model_change *change = &referee->model->changes.items[i];
        if (change->entry.revision > revision) break;
        REQUIRE(referee->world,
                !covers(&watch->cursor, &change->entry) ||
                    sight_of(referee->model, watch->session, &watch->cursor, change) !=
                        MODEL_ALWAYS,
                "call %" PRIu64 " saw only part of revision %" PRIu64, call->serial, revision);
    }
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
    } else if (call->status != PAWL_OK) {
        check_end(referee, watch, call->status, outcome->failure.detail);
    } else {
        check_changes(referee, call, outcome->changes.items, outcome->changes.count);
    }
}

void referee_on_changes(struct referee *referee, struct sim_watch *watch,
                        const struct notice *notice)
{
    struct sim_session *session = watch->session;
    if (notice->changes.count > 0) {
        check_changes(referee, watch->opening, notice->changes.items, notice->changes.count);
        session->watched_owed = MAX(session->watched_owed, watch->cursor.revision);
    }
    if (notice->status != PAWL_OK) check_end(referee, watch, notice->status, notice->revision);
}

static bool watches_in_order(const struct sim_session *session)
{
    for (size_t i = 0; i < session->watches.count; i++)
        if (session->watches.items[i]->in_order && session->watches.items[i]->cursor.placed)
            return true;
    return false;
}

void referee_check_watched(struct referee *referee, struct sim_session *session)
{
    if (!watches_in_order(session)) {
        session->watched_owed = 0;
        return;
    }
    uint64_t watched = client_session_watched_revision(session->core);
    REQUIRE(referee->world,
            watched <= referee->model->totals.revision || calls_session_is_over(session),
            "the session of call %" PRIu64 " has watched a revision that is yet to come",
            session->opening->serial);
    if (watched == UINT64_MAX) return;
    session->watched = MAX(session->watched, watched);
    for (size_t i = 0; i < session->watches.count; i++) {
        const struct sim_watch *watch = session->watches.items[i];
        REQUIRE(referee->world, !watch->in_order || !watches_is_behind(referee, watch, watched),
                "the watch of call %" PRIu64 " lacks a change, though revision %" PRIu64
                " is watched",
                watch->opening->serial, watched);
    }
}

void watches_on_answer(struct referee *referee, const struct sim_call *call, uint64_t revision)
{
    struct sim_session *session = call->session;
    if (revision == 0) return;
    /* A grant is kept from the caller for as long as the session is in doubt. */
    bool is_grant = call->request.method == METHOD_ACQUIRE && call->status == PAWL_OK;
    REQUIRE(referee->world, is_grant || revision >= session->watched,
            "call %" PRIu64 " was answered at revision %" PRIu64 ", after %" PRIu64 " was watched",
            call->serial, revision, session->watched);
    if (watches_in_order(session)) session->watched_owed = MAX(session->watched_owed, revision);
}

bool watches_session_is_behind(const struct sim_session *session)
{
    return client_session_watched_revision(session->core) < session->watched_owed;
}

bool watches_is_behind(struct referee *referee, const struct sim_watch *watch, uint64_t revision)
{
    bool is_waiting = watch->in_order || (watch->reading != NULL && !watch->reading->done);
    if (!watch->cursor.placed || !is_waiting) return false;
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
                    : may_be_denied(referee->model, handle->session, cursor) ||
                          handle->session->model->evicted,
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
            sight_of(referee->model, handle->session, cursor, change) == MODEL_ALWAYS)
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
            sight_of(referee->model, handle->session, &cursor, change) == MODEL_ALWAYS)
            return true;
    return false;
}
