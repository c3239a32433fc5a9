#include "handles/operations/listing.h"

#define PAGE_STEPS ((size_t)4 * PAGE_ENTRIES)
/* About what an entry takes on the wire beyond its path and contents. A claim's includes the origin
 * that the cell adds. */
#define NODE_BYTES 96
#define CLAIM_BYTES 192

struct listing_page {
    size_t room;
    size_t bytes;
    size_t steps;
};

static bool page_is_full(const struct listing_page *page)
{
    return page->room == 0 || page->bytes >= PAGE_BYTES || page->steps >= PAGE_STEPS;
}

static enum pawl_status refuse_cursor(struct refusal *refusal)
{
    return refuse(refusal, PAWL_INVALID, "pass the cursor that the previous page gave");
}

/* A place in a walk of the tree: just after the name of a child. */
struct listing_walk {
    const struct node *directory;
    struct text name;
};

/* Moves past `name`, or into it. Returns its node, if that is there for the reader to see.
 * `version` is NULL if the node's list lets the reader see no more than the name. */
static const struct node *step(const struct view *view, struct listing_walk *walk, struct text name,
                               bool recursive, const struct version **version)
{
    const struct node *node = view_child(view, walk->directory, name);
    walk->name = name;
    if (node == NULL) return NULL;
    *version = view_version(view, node);
    if (!view_may_read(view, node, *version)) return NULL;
    if (!view_list_allows(view, node, *version))
        *version = NULL;
    else if (recursive &&
             (node->kind == PAWL_KIND_DIRECTORY || view_children(view, node)->count > 0))
        *walk = (struct listing_walk){node, TEXT("")};
    return node;
}

/* Retraces the steps to the cursor, so that a forged one leads into no hidden directory. */
static struct listing_walk resume(const struct view *view, const struct node *top,
                                  struct text cursor, bool recursive)
{
    struct listing_walk walk = {top, TEXT("")};
    const struct version *version;
    while (walk.name.size == 0 && walk.directory->path_size < cursor.size)
        step(view, &walk, tree_next_part(cursor, walk.directory->path_size), recursive, &version);
    return walk;
}

static const struct node *next_candidate(const struct view *view, const struct node *top,
                                         struct listing_walk *walk)
{
    for (;;) {
        const struct node *next = view_next_name(view, walk->directory, walk->name);
        if (next != NULL || walk->directory == top) return next;
        *walk = (struct listing_walk){walk->directory->parent, node_name(walk->directory)};
    }
}

static enum pawl_status begin_listing(const struct read *read, const struct view *view,
                                      const struct node *top)
{
    if ((read->request->flags & PAWL_WITH_STAT) != 0) {
        read->result->stat = view_stat(view, top);
        return PAWL_OK;
    }
    /* A file's last children may go between two pages. */
    const struct child_counts *counts = view_children(view, top);
    uint64_t children = read->request->after.size > 0 ? counts->created : counts->count;
    if (top->kind == PAWL_KIND_DIRECTORY || children > 0) return PAWL_OK;
    return refuse(read->refusal, PAWL_NOT_DIRECTORY,
                  "%.*s is a file with no children: there is nothing to list",
                  TEXT_ARGUMENTS(node_path(top)));
}

enum pawl_status listing_of_nodes(const struct read *read, const struct view *view,
                                  const struct node *top)
{
    const struct request *request = read->request;
    struct result *result = read->result;
    struct buffer *rows = &read->storage->rows;
    RETURN_IF_FAILED(begin_listing(read, view, top));
    if (request->after.size > 0 && (path_problem(request->after, false) != NULL ||
                                    !path_is_within(request->after, node_path(top))))
        return refuse_cursor(read->refusal);
    bool recursive = (request->flags & PAWL_RECURSIVE) != 0;
    struct listing_walk walk = resume(view, top, request->after, recursive);
    struct listing_page page = {.room = read_page_limit(read)};
    struct text last = {0};
    const struct node *candidate;
    while ((candidate = next_candidate(view, top, &walk)) != NULL && !page_is_full(&page)) {
        const struct version *version;
        const struct node *node = step(view, &walk, node_name(candidate), recursive, &version);
        last = node_path(candidate);
        page.steps++;
        if (node == NULL) continue;
        struct node_entry entry = {.path = node_path(node), .stat.kind = node->kind};
        if (version != NULL) entry.stat = view_stat(view, node);
        if (version != NULL && (request->flags & PAWL_WITH_CONTENTS) != 0)
            entry.contents = contents_bytes(version->contents);
        buffer_append(rows, &entry, sizeof entry);
        page.room--;
        page.bytes += NODE_BYTES + entry.path.size + entry.contents.size;
    }
    result->more = candidate != NULL;
    if (result->more) result->next = last;
    result->nodes.items = (struct node_entry *)rows->data;
    result->nodes.count = rows->size / sizeof(struct node_entry);
    return PAWL_OK;
}

/* Claims are in the order of path, state and revision. As text: the state's digit, the revision in
 * 16 hex digits, and the path. */
struct claim_cursor {
    struct text path;
    uint32_t state; /* An enum pawl_claim_state, or the following. */
    uint64_t revision;
};

#define PAST_SUBTREE (PAWL_CLAIM_DELAY + 1)
#define CURSOR_DIGITS 17

static bool parse_cursor(struct text text, struct text top, struct claim_cursor *cursor)
{
    *cursor = (struct claim_cursor){.path = top};
    if (text.size == 0) return true;
    if (text.size <= CURSOR_DIGITS) return false;
    char digits[CURSOR_DIGITS + 1] = {0};
    memcpy(digits, text.data, CURSOR_DIGITS);
    if (strspn(digits, "0123456789abcdef") != CURSOR_DIGITS) return false;
    cursor->state = (uint32_t)(digits[0] - '0');
    cursor->revision = strtoull(digits + 1, NULL, 16);
    cursor->path = bytes_text(bytes_after(text_bytes(text), CURSOR_DIGITS));
    return cursor->state <= PAST_SUBTREE && cursor->revision < UINT64_MAX &&
           path_problem(cursor->path, false) == NULL && path_is_within(cursor->path, top);
}

static const struct handle *claim_in_lock(struct lock *lock, struct claim_cursor after)
{
    struct handle key = {.claim.revision = after.revision + 1};
    if (after.state > PAWL_CLAIM_WAITING) return NULL;
    if (after.state == PAWL_CLAIM_WAITING) return RB_NFIND(claim_tree, &lock->waiters, &key);
    const struct handle *holder = RB_NFIND(claim_tree, &lock->holders, &key);
    return holder != NULL ? holder : RB_MIN(claim_tree, &lock->waiters);
}

static const struct handle *next_claim(const struct locks *locks, struct claim_cursor after)
{
    struct lock key = {.path = after.path};
    struct lock *lock = TREE_FROM(lock_tree, &locks->all, &key);
    if (lock != NULL && text_equal(lock->path, after.path)) {
        const struct handle *handle = claim_in_lock(lock, after);
        if (handle != NULL) return handle;
        lock = RB_NEXT(lock_tree, , lock);
    }
    return lock != NULL ? claim_in_lock(lock, (struct claim_cursor){0}) : NULL;
}

struct found_claim {
    struct claim_entry entry;
    uint64_t revision;
    const struct acl *acl;
    bool ended;
};

static bool find_next(const struct locks *locks, struct claim_cursor after,
                      struct found_claim *found)
{
    char storage[PAWL_MAX_PATH + 1];
    if (after.state == PAST_SUBTREE) {
        /* No path has this byte, which sorts just after the slash. */
        after = (struct claim_cursor){.path = text_place(storage, after.path)};
        storage[after.path.size++] = '\1';
    }
    const struct handle *handle = next_claim(locks, after);
    const struct running_delay *running = delays_from(
        locks->delays, after.path, after.state == PAWL_CLAIM_DELAY ? after.revision + 1 : 0);
    if (handle != NULL && (running == NULL || tree_compare_paths(node_path(handle_node(handle)),
                                                                 running->delay.path) <= 0)) {
        const struct claim *claim = &handle->claim;
        bool holding = claim->state == CLAIM_HOLDING;
        struct claim_entry entry = {
            .path = node_path(handle_node(handle)),
            .state = holding ? PAWL_CLAIM_HOLDING : PAWL_CLAIM_WAITING,
            .mode = claim->mode,
            .limit = claim->limit,
            .token = holding ? claim->revision : 0,
            .session = handle->owner->session,
            .since_ms = claim->since_ms,
        };
        *found = (struct found_claim){entry, claim->revision, handle_node(handle)->now.acl,
                                      handle->owner->ended};
        return true;
    }
    if (running == NULL) return false;
    struct claim_entry entry = {
        .path = running->delay.path,
        .state = PAWL_CLAIM_DELAY,
        .mode = running->mode,
        .token = running->delay.token,
        .session = running->session,
        .since_ms = running->since_ms,
        .delay_left_ms = running->delay.length_ms,
    };
    *found = (struct found_claim){entry, running->delay.token, running->acl, false};
    return true;
}

/* The freeze after a restore covers every path, so each listing opens with it. */
static void list_freeze(const struct read *read, struct text top, struct listing_page *page)
{
    const struct running_delay *freeze = delays_freeze(read->locks->delays);
    if (freeze == NULL) return;
    struct claim_entry entry = {.path = top,
                                .state = PAWL_CLAIM_DELAY,
                                .token = freeze->delay.token,
                                .origin.label = TEXT("no lock is granted just after a restore"),
                                .delay_left_ms = freeze->delay.length_ms};
    buffer_append(&read->storage->rows, &entry, sizeof entry);
    page->room--;
    page->bytes += CLAIM_BYTES + top.size;
}

static bool may_read(const struct read *read, const struct acl *acl)
{
    if (acl_has_role(read->tree->acls, ROLE_MONITOR, read->asker.principal)) return true;
    return acl_allows(read->tree->acls, acl, RIGHT_READ, read->asker.principal) &&
           acl_list_allows(read->tree->acls, acl, PAWL_MAY_READ, &read->asker);
}

/* The highest node that hides `node` from a reader of the directory whose path has `top_size`
 * bytes: itself, or one between the two. NULL if none does. */
static const struct node *hidden_by(const struct read *read, const struct node *node,
                                    size_t top_size)
{
    const struct node *highest = NULL;
    for (; node->path_size > top_size; node = node->parent)
        if (!may_read(read, node->now.acl)) highest = node;
    return highest;
}

enum pawl_status listing_of_claims(const struct read *read)
{
    const struct request *request = read->request;
    struct result *result = read->result;
    struct buffer *rows = &read->storage->rows;
    struct text top = request->path;
    struct claim_cursor cursor;
    if (!parse_cursor(request->after, top, &cursor)) return refuse_cursor(read->refusal);
    bool recursive = (request->flags & PAWL_RECURSIVE) != 0;
    struct listing_page page = {.room = read_page_limit(read)};
    if (request->after.size == 0) list_freeze(read, top, &page);
    struct found_claim found;
    while (find_next(read->locks, cursor, &found)) {
        struct text path = found.entry.path;
        if (!(recursive ? path_is_within(path, top) : text_equal(path, top))) break;
        if (page_is_full(&page)) {
            buffer_format(&read->storage->text, "%u%016" PRIx64 "%.*s", cursor.state,
                          cursor.revision, TEXT_ARGUMENTS(cursor.path));
            result->more = true;
            result->next = bytes_text(buffer_bytes(&read->storage->text));
            break;
        }
        page.steps++;
        const struct node *hidden = hidden_by(read, tree_nearest(read->tree, path), top.size);
        cursor = hidden != NULL ? (struct claim_cursor){node_path(hidden), PAST_SUBTREE, 0}
                                : (struct claim_cursor){path, found.entry.state, found.revision};
        if (hidden != NULL || found.ended || !may_read(read, found.acl)) continue;
        buffer_append(rows, &found.entry, sizeof found.entry);
        page.room--;
        page.bytes += CLAIM_BYTES + path.size;
    }
    result->claims.items = (struct claim_entry *)rows->data;
    result->claims.count = rows->size / sizeof(struct claim_entry);
    return PAWL_OK;
}
