/* The audit trail, all of it for ever. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

struct model_actor audit_actor(const struct model_session *session)
{
    return (struct model_actor){session->account->principal, session->id};
}

struct text audit_writer(const struct model *model)
{
    return model->cell_version >= 2 ? model->actor.principal : (struct text){0};
}

void audit_note(struct model *model, const struct model_path *path, struct audit_entry entry)
{
    if (model->cell_version < 2) return;
    entry.revision = model->totals.revision;
    entry.time_ms = model->time_ms;
    entry.path = path != NULL ? path->text : TEXT("/pawl");
    if (entry.principal.size == 0) {
        entry.principal = model->actor.principal;
        entry.session = model->actor.session;
    }
    struct model_event event = {entry, path, path != NULL ? path->versions.count - 1 : 0};
    /* A holder's release comes just after its deletion of the node. */
    if (path != NULL && paths_now(path) == NULL) event.version--;
    VECTOR_PUSH(model->events, event);
}

/* The workload's ACL files have their names in order, each once, and each ending its line. */
static struct text take_member(struct bytes *rest)
{
    struct text line = {(const char *)rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n') line.size++;
    *rest = bytes_after(*rest, line.size + 1);
    return line;
}

static void note_members(struct model *model, const struct model_path *path,
                         enum pawl_audit_type type, struct bytes file, struct bytes other)
{
    while (file.size > 0) {
        struct text member = take_member(&file);
        bool is_in_both = false;
        for (struct bytes rest = other; rest.size > 0;)
            is_in_both |= text_equal(take_member(&rest), member);
        if (!is_in_both)
            audit_note(model, path, (struct audit_entry){.type = type, .subject = member});
    }
}

void audit_note_change(struct model *model, const struct model_path *path,
                       enum pawl_change_type type)
{
    audit_note(model, path, (struct audit_entry){.type = (enum pawl_audit_type)type});
    const struct model_version *now = paths_now(path);
    if (type == PAWL_DELETED && model->cell_version >= 2)
        model->events.items[model->events.count - 1].had_own_acl =
            !text_equal(now->acl.read, paths_now(path->parent)->acl.read) ||
            (now->list.count > 0 && now->stat.acl_generation > 0);
    if (path->parent == NULL || !text_equal(path->parent->text, TEXT("/pawl/acl"))) return;
    struct bytes before = {0}, after = {0};
    if (type == PAWL_CHANGED) before = now[-1].contents;
    *(type == PAWL_DELETED ? &before : &after) = now->contents;
    note_members(model, path, PAWL_AUDIT_REMOVED, before, after);
    note_members(model, path, PAWL_AUDIT_ADDED, after, before);
}

void audit_note_grant(struct model *model, const struct model_handle *holder,
                      enum pawl_audit_type type)
{
    audit_note(model, holder->path,
               (struct audit_entry){.type = type,
                                    .principal = holder->session->account->principal,
                                    .session = holder->session->id,
                                    .token = holder->token,
                                    .mode = holder->mode});
}

/* For a change of ACL, the node as its whole revision left it. */
static const struct model_version *version_of(const struct model_event *event)
{
    const struct model_version *versions = event->path->versions.items;
    size_t place = event->version;
    while (event->entry.type == PAWL_AUDIT_ACL && place + 1 < event->path->versions.count &&
           versions[place + 1].exists && versions[place + 1].from == event->entry.revision)
        place++;
    return &versions[place];
}

static uint64_t forbid(const struct model *model, const struct model_session *session,
                       const struct model_version *version, bool by_list_too)
{
    return nodes_forbid(model, session, version->acl.read) |
           (by_list_too ? lists_forbid(model, session, version, PAWL_MAY_READ) : 0);
}

/* The node as it was at the path's first deletion from that revision on that had its own ACL. */
static const struct model_version *last_version(const struct model *model,
                                                const struct model_path *path, uint64_t revision)
{
    const struct model_version *found = NULL;
    for (size_t i = model->events.count;
         i-- > 0 && model->events.items[i].entry.revision >= revision;)
        if (model->events.items[i].path == path && model->events.items[i].had_own_acl)
            found = version_of(&model->events.items[i]);
    return found;
}

static bool may_see(const struct model *model, const struct model_session *session,
                    const struct model_event *event, struct text top)
{
    if (event->path == NULL || forbid(model, session, version_of(event), true) != 0) return false;
    for (const struct model_path *path = event->path; path != NULL && path->text.size >= top.size;
         path = path->parent)
        if (paths_now(path) != NULL &&
            forbid(model, session, paths_now(path), path == event->path) != 0)
            return false;
    bool has_found = false;
    for (const struct model_path *path = event->path;
         path != NULL && (!has_found || path->text.size >= top.size); path = path->parent) {
        const struct model_version *last = last_version(model, path, event->entry.revision);
        has_found |= last != NULL;
        if (last != NULL && forbid(model, session, last, path == event->path) != 0) return false;
    }
    return true;
}

static uint64_t hex_at(struct text cursor, size_t offset)
{
    char digits[17] = {0};
    return strtoull(memcpy(digits, cursor.data + offset, 16), NULL, 16);
}

/* The workload gives a revision and a limit, so only the count ends a page. */
uint64_t audit_read(struct model *model, const struct model_session *session,
                    const struct request *request, struct result *result)
{
    bool sees_all = nodes_forbid(model, session, TEXT("role.audit")) == 0;
    const struct model_path *nearest = paths_nearest(model, request->path, UINT64_MAX);
    if (!sees_all &&
        forbid(model, session, paths_now(nearest), nearest->text.size == request->path.size) != 0)
        return REFUSAL(PAWL_DENIED);
    bool goes_on = request->after.size > 0;
    uint64_t from = goes_on ? hex_at(request->after, 0) : request->audit.from_revision;
    uint64_t skipped = goes_on ? hex_at(request->after, 16) : 0;
    if (from <= model->unaudited_revision) return REFUSAL(PAWL_HISTORY_GONE);

    size_t first = model->events.count;
    while (first > 0 && model->events.items[first - 1].entry.revision >= from) first--;
    size_t place = first + skipped;
    model->events_read.count = 0;
    for (; place < model->events.count && model->events_read.count < request->page_limit; place++) {
        const struct model_event *event = &model->events.items[place];
        struct audit_entry entry = event->entry;
        if (!path_is_within(entry.path, request->path) ||
            !(sees_all || may_see(model, session, event, request->path)))
            continue;
        if (entry.type == PAWL_AUDIT_ACL) entry.acl = version_of(event)->acl;
        VECTOR_PUSH(model->events_read, entry);
    }
    result->events.items = model->events_read.items;
    result->events.count = model->events_read.count;
    result->more = place < model->events.count;
    result->position = result->more ? model->events.items[place].entry.revision
                                    : MAX(from, model->totals.revision + 1);
    uint64_t index = 0;
    while (result->more && index < place &&
           model->events.items[place - index - 1].entry.revision == result->position)
        index++;
    model->text.size = 0;
    buffer_format(&model->text, "%016" PRIx64 "%016" PRIx64, result->position, index);
    result->next = bytes_text(buffer_bytes(&model->text));
    return 0;
}
