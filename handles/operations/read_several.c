/* The method read: several reads by path, of the present, or of ACL lists at a revision. Each has
 * an entry and a status of its own, and only the limits and the history refuse the whole. */
#include "handles/history/view.h"
#include "handles/operations/handlers.h"

/* The names that one read may look at, hidden ones included. No more could fit in a result. */
#define MAX_NAMES (PAWL_MAX_TRANSACTION_BYTES / 2)

/* The result's `position` counts the names looked at, by which the master weighs its effort. */
static bool may_look_further(const struct read *read)
{
    return ++read->result->position <= MAX_NAMES &&
           read->storage->text.size <= PAWL_MAX_TRANSACTION_BYTES;
}

static void add_line(const struct read *read, struct text line, struct node_entry *entry)
{
    buffer_append(&read->storage->text, line.data, line.size);
    buffer_append(&read->storage->text, "\n", 1);
    entry->contents.size += line.size + 1;
}

static void list_names(const struct read *read, const struct node *node, struct node_entry *entry)
{
    for (const struct node *child = node_first_child(node); child != NULL;
         child = node_next_sibling(child)) {
        if (!may_look_further(read)) return;
        if (child->now.acl == node->now.acl ||
            tree_allows(read->tree, child, RIGHT_READ, read->asker.principal))
            add_line(read, node_name(child), entry);
    }
}

static void list_owned(const struct read *read, struct text top, struct node_entry *entry)
{
    const struct node *node = tree_owned_from(read->tree, read->caller->session, top);
    for (; node != NULL && bytes_start_with(text_bytes(node_path(node)), text_bytes(top));
         node = tree_next_owned(read->tree, node)) {
        if (!may_look_further(read)) return;
        if (path_is_within(node_path(node), top)) add_line(read, node_path(node), entry);
    }
}

/* Nobody reads an entry's refusal, so this spares the words that denial.h would make. */
static enum pawl_status find(const struct read *read, const struct operation *operation,
                             const struct node **node)
{
    *node = tree_nearest(read->tree, operation->path);
    if (!tree_allows(read->tree, *node, RIGHT_READ, read->asker.principal)) return PAWL_DENIED;
    if ((*node)->path_size < operation->path.size) return PAWL_NOT_FOUND;
    uint32_t rights = PAWL_MAY_READ;
    if (operation->type == PAWL_DO_GET_ACL_LIST) rights |= PAWL_MAY_ADMINISTER;
    return tree_list_allows(read->tree, *node, rights, &read->asker) ? PAWL_OK : PAWL_DENIED;
}

/* Returns the size of the entry's contents or list. */
static size_t perform(const struct read *read, const struct operation *operation,
                      struct node_entry *entry)
{
    if (operation->type == PAWL_DO_LIST_OWNED) {
        list_owned(read, operation->path, entry);
        return entry->contents.size;
    }
    const struct node *node;
    entry->status = find(read, operation, &node);
    if (entry->status != PAWL_OK) return 0;
    if (operation->type == PAWL_DO_COUNT) {
        entry->count = node_extra(node)->descendants;
        return 0;
    }
    entry->stat = node_stat(read->tree, node);
    if (operation->type == PAWL_DO_GET) entry->contents = contents_bytes(node->now.contents);
    if (operation->type == PAWL_DO_LIST_NAMES) list_names(read, node, entry);
    if (operation->type != PAWL_DO_GET_ACL_LIST) return entry->contents.size;
    bool with_hashes = tree_list_allows(read->tree, node, PAWL_MAY_ADMINISTER, &read->asker);
    entry->acl_list = acl_list_shown(acl_list_of(node->now.acl), with_hashes);
    return acl_list_bytes(node->now.acl);
}

/* Like contents, hashes are shown only under both the list then and the list now. */
static size_t get_past_list(const struct read *read, const struct view *view, struct text path,
                            struct node_entry *entry)
{
    const struct node *node;
    struct refusal unread;
    entry->status = view_find(view, path, &node, &unread);
    if (entry->status != PAWL_OK) return 0;
    const struct acl *acl = view_version(view, node)->acl;
    bool with_hashes = tree_list_allows(read->tree, node, PAWL_MAY_ADMINISTER, &read->asker) &&
                       acl_list_allows(read->tree->acls, acl, PAWL_MAY_ADMINISTER, &read->asker);
    entry->stat = view_stat(view, node);
    entry->acl_list = acl_list_shown(acl_list_of(acl), with_hashes);
    return acl_list_bytes(acl);
}

/* The lines lie one after another in the storage, which moved as it grew. */
static void point_at_lines(const struct read *read)
{
    const uint8_t *lines = read->storage->text.data;
    for (size_t i = 0; i < read->result->nodes.count; i++) {
        struct bytes *contents = &read->result->nodes.items[i].contents;
        if (contents->data != NULL || contents->size == 0) continue;
        contents->data = lines;
        lines += contents->size;
    }
}

enum pawl_status read_several(const struct read *read)
{
    operation_array operations = read->request->read.operations;
    struct buffer *rows = &read->storage->rows;
    uint64_t past = read->request->at_revision;
    struct view view;
    RETURN_IF_FAILED(view_open(&view, read->history, &read->asker, past, read->refusal));
    read->result->revision = view.revision;
    size_t bytes = 0;
    for (size_t i = 0; i < operations.count; i++) {
        struct node_entry entry = {0};
        bytes += past != 0 ? get_past_list(read, &view, operations.items[i].path, &entry)
                           : perform(read, &operations.items[i], &entry);
        if (bytes > PAWL_MAX_TRANSACTION_BYTES || read->result->position > MAX_NAMES) {
            refuse(read->refusal, PAWL_OVER_LIMIT,
                   "the read's result is over the limit of 4 MiB: read less at once, or list a "
                   "large directory in pages");
            read->refusal->failure.detail = i + 1;
            return PAWL_OVER_LIMIT;
        }
        buffer_append(rows, &entry, sizeof entry);
    }
    read->result->nodes.items = (struct node_entry *)rows->data;
    read->result->nodes.count = operations.count;
    if (read->storage->text.size > 0) point_at_lines(read);
    return PAWL_OK;
}
