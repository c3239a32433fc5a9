/* The read audit: a page of the audit trail, as far as the reader may see it. */
#include "handles/operations/handlers.h"
#include "handles/tree/denial.h"

/* A page ends after it has looked at this many events and nodes. */
#define PAGE_STEPS 16384
/* Trying so many entries of an ACL list against a credential counts as one more. */
#define MATCHES_PER_STEP 32
/* About what an entry takes on the wire beyond its texts. */
#define ENTRY_BYTES 64
#define CURSOR_DIGITS 16

/* An event's place is the same on every replica, since a trail is read only from revisions that it
 * has whole. As a cursor, it is these two numbers in hex. */
struct event_place {
    uint64_t revision;
    uint64_t index; /* Among all of that revision's events, hidden ones included. */
};

struct audit_page {
    const struct read *read;
    bool sees_all;
    size_t room;
    size_t bytes;
    size_t steps;
};

static bool parse_cursor(struct text text, struct event_place *place)
{
    char digits[2 * CURSOR_DIGITS + 1] = {0};
    if (text.size != sizeof digits - 1) return false;
    memcpy(digits, text.data, text.size);
    if (strspn(digits, "0123456789abcdef") != text.size) return false;
    place->index = strtoull(digits + CURSOR_DIGITS, NULL, 16);
    digits[CURSOR_DIGITS] = '\0';
    place->revision = strtoull(digits, NULL, 16);
    return place->revision > 0;
}

static enum pawl_status find_start(const struct read *read, struct event_place *start)
{
    const struct request *request = read->request;
    const struct trail *trail = read->trail;
    uint64_t oldest =
        1 + (trail_has_begun(trail) ? trail_block_at(trail, 0)->after : read->tree->revision);
    *start = (struct event_place){request->audit.from_revision};
    if (request->after.size > 0 && !parse_cursor(request->after, start))
        return refuse(read->refusal, PAWL_INVALID, "pass the cursor that the previous page gave");
    if (start->revision == 0) start->revision = oldest;
    if (start->revision >= oldest) return PAWL_OK;
    refuse(read->refusal, PAWL_HISTORY_GONE,
           "revision %" PRIu64 " has left the audit trail, whose oldest is %" PRIu64
           ": go on from there, and raise audit_size in pawld.conf to keep more",
           start->revision, oldest);
    read->refusal->failure.detail = oldest;
    return PAWL_HISTORY_GONE;
}

static bool names_allow(const struct audit_page *page, const struct acl *acl)
{
    return acl_allows(page->read->tree->acls, acl, RIGHT_READ, page->read->asker.principal);
}

static bool list_allows(struct audit_page *page, const struct acl *acl)
{
    const struct asker *asker = &page->read->asker;
    size_t credentials = asker->credentials != NULL ? asker->credentials->count : 0;
    page->steps += acl_entries_of(acl).count * (1 + credentials) / MATCHES_PER_STEP;
    return acl_list_allows(page->read->tree->acls, acl, PAWL_MAY_READ, asker);
}

/* Of the nodes that were deleted since, from the event's path up to the path that was asked about.
 * Where none had an ACL of its own, the first above them that did speaks for them. */
static bool last_acls_allow(struct audit_page *page, struct text own_path, uint64_t revision,
                            const struct node *survivor)
{
    while (survivor->parent != NULL && survivor->instance >= revision) survivor = survivor->parent;
    bool has_found = false;
    for (struct text path = own_path; path.size > survivor->path_size;
         path = path_parent(path), page->steps++) {
        if (has_found && path.size < page->read->request->path.size) break;
        const struct acl *acl = last_acls_find(&page->read->trail->last_acls, path, revision);
        if (acl == NULL) continue;
        has_found = true;
        if (!names_allow(page, acl) || (path.size == own_path.size && !list_allows(page, acl)))
            return false;
    }
    return true;
}

/* The reader must pass the node's ACL as it was then. It must also pass whatever is now at the
 * path, and on the way there from the path that it asked about, and what was deleted from there. */
static bool is_visible(struct audit_page *page, const struct trail_event *event)
{
    if (page->sees_all) return true;
    if (!audit_type_has_node(event->type) || !names_allow(page, event->acl) ||
        !list_allows(page, event->acl))
        return false;
    struct text path = trail_event_path(event);
    const struct node *nearest = tree_nearest(page->read->tree, path);
    bool is_allowed = nearest->path_size < path.size || list_allows(page, nearest->now.acl);
    for (const struct node *node = nearest; node != NULL; node = node->parent, page->steps++)
        if (node->path_size >= page->read->request->path.size)
            is_allowed = is_allowed && names_allow(page, node->now.acl);
    return is_allowed && last_acls_allow(page, path, event->revision, nearest);
}

/* The storage was reserved for a whole page, so earlier names do not move. */
static struct text keep_name(const struct read *read, struct text name)
{
    if (name.size == 0) return (struct text){0};
    struct buffer *text = &read->storage->text;
    buffer_append(text, name.data, name.size);
    return bytes_text(bytes_after(buffer_bytes(text), text->size - name.size));
}

static void add_entry(struct audit_page *page, const struct trail_event *event)
{
    struct audit_entry entry = {
        .revision = event->revision,
        .type = event->type,
        .path = keep_name(page->read, trail_event_path(event)),
        .subject = keep_name(page->read, trail_event_subject(event)),
        .principal = event->actor.account->principal,
        .session = event->actor.session,
        .time_ms = event->time_ms,
        .mode = event->mode,
    };
    if (audit_type_has_node(event->type))
        entry.token = event->number;
    else
        entry.subject_session = event->number;
    if (event->type == PAWL_AUDIT_ACL) entry.acl = acl_names_of(event->acl);
    buffer_append(&page->read->storage->rows, &entry, sizeof entry);
    page->room--;
    page->bytes += ENTRY_BYTES + event->name.size + entry.principal.size + entry.acl.read.size +
                   entry.acl.write.size + entry.acl.change.size;
}

/* Moves `next` past the events that it looks at. Returns whether any is left. */
static bool fill(struct audit_page *page, struct event_place *next)
{
    const struct trail *trail = page->read->trail;
    struct event_place start = *next, place = {0};
    struct trail_cursor cursor;
    const struct trail_event *event = &cursor.last;
    for (size_t i = trail_find(trail, start.revision - 1); i < trail_block_count(trail); i++) {
        const struct trail_block *block = trail_block_at(trail, i);
        for (trail_cursor_open(&cursor, block); trail_cursor_next(&cursor, block); place.index++) {
            if (event->revision != place.revision) place = (struct event_place){event->revision};
            if (place.revision < start.revision ||
                (place.revision == start.revision && place.index < start.index))
                continue;
            *next = place;
            if (page->room == 0 || page->bytes >= PAGE_BYTES || page->steps++ >= PAGE_STEPS)
                return true;
            if (path_is_within(trail_event_path(event), page->read->request->path) &&
                is_visible(page, event))
                add_entry(page, event);
        }
    }
    if (start.revision <= page->read->tree->revision)
        *next = (struct event_place){page->read->tree->revision + 1};
    return false;
}

enum pawl_status read_audit(const struct read *read)
{
    const struct tree *tree = read->tree;
    struct text path = read->request->path;
    struct audit_page page = {read, acl_may_act_as(tree->acls, ROLE_AUDIT, read->asker.principal),
                              read_page_limit(read)};
    if (!page.sees_all)
        RETURN_IF_FAILED(
            denial_require_read(tree, tree_nearest(tree, path), &read->asker, path, read->refusal));
    struct event_place next;
    RETURN_IF_FAILED(find_start(read, &next));

    struct buffer *text = &read->storage->text;
    buffer_reserve(text, PAGE_BYTES + (size_t)2 * PAWL_MAX_PATH);
    struct result *result = read->result;
    result->more = fill(&page, &next);
    result->position = next.revision;
    size_t names_size = text->size;
    buffer_format(text, "%016" PRIx64 "%016" PRIx64, next.revision, next.index);
    result->next = bytes_text(bytes_after(buffer_bytes(text), names_size));
    result->events.items = (struct audit_entry *)read->storage->rows.data;
    result->events.count = read->storage->rows.size / sizeof(struct audit_entry);
    return PAWL_OK;
}
