/* The change edit_acls, which sets, grants or revokes over a subtree, one page at a time.
 *
 * A directory comes before its children. So a node that is made between two pages is either still
 * ahead of the cursor, or inherits from a parent that has been done, and one pass misses nothing
 * however busy the subtree is. */
#include "handles/access/acl_name.h"
#include "handles/operations/files.h"
#include "handles/operations/handlers.h"
#include "handles/operations/limits.h"
#include "handles/tree/denial.h"

/* A page ends after this many nodes, or once their paths, grants and lists come to PAGE_BYTES. */
#define PAGE_NODES 1000

struct acl_page {
    struct change *change;
    const struct request *request;
    struct result *result;
    struct node *top;
};

static bool is_reserved(struct text path)
{
    return path_is_within(path, TEXT(RESERVED_DIRECTORY));
}

/* The cursor is the path of the last node that was done, which may have been deleted since. */
static struct node *resume(const struct acl_page *page, struct text cursor)
{
    if (cursor.size == 0) return page->top;
    struct node *nearest = tree_nearest(page->change->tree, cursor);
    if (nearest->path_size == cursor.size) return tree_next(page->top, nearest);
    struct node *child = node_child_after(nearest, tree_next_part(cursor, nearest->path_size));
    return child != NULL ? child : tree_next_outside(page->top, nearest);
}

/* Nodes that have equal names share one ACL where they can, as they do when they are made. */
static struct acl *acl_for(const struct acl_page *page, const struct node *node,
                           struct acl_names names)
{
    struct acl *inherited = node->parent != NULL ? node->parent->now.acl : NULL;
    return acl_share_or_make(page->change->tree->acls, inherited, names,
                             acl_entries_of(node->now.acl));
}

static void set_names(const struct acl_page *page, struct node *node)
{
    struct acl_names given = page->request->edit_acls.names;
    /* Whoever may write under /pawl can make itself an administrator. That takes a request that
     * names /pawl, and is never a side effect of opening the root. */
    if (is_reserved(node_path(node)) && !is_reserved(node_path(page->top))) {
        if (!text_equal(given.write, TEXT(ADMINISTRATOR))) given.write.size = 0;
        if (!text_equal(given.change, TEXT(ADMINISTRATOR))) given.change.size = 0;
    }
    editor_set_acl(&page->change->editor, node,
                   acl_for(page, node, acl_names_replacing(node->now.acl, given)));
    page->result->position++;
}

static struct text with_grant(struct buffer *storage, struct text name, struct text principal,
                              bool granted)
{
    if (principal.size == 0) return name;
    acl_name_with_grant(storage, name, principal, granted);
    return bytes_text(buffer_bytes(storage));
}

static enum pawl_status set_grants(const struct acl_page *page, struct node *node, bool granted)
{
    struct buffer readers = {0}, writers = {0};
    struct acl_names names = acl_names_of(node->now.acl);
    names.read = with_grant(&readers, names.read, page->request->edit_acls.names.read, granted);
    names.write = with_grant(&writers, names.write, page->request->edit_acls.names.write, granted);
    enum pawl_status status = PAWL_OK;
    bool differs = !acl_has_names(node->now.acl, names);
    if (names.read.size > ACL_NAME_MAX_BYTES || names.write.size > ACL_NAME_MAX_BYTES) {
        status = refuse(page->change->refusal, PAWL_OVER_LIMIT,
                        "the names of the principals with a grant on %.*s are at the limit of %d "
                        "bytes: list them in an ACL file instead",
                        TEXT_ARGUMENTS(node_path(node)), ACL_NAME_MAX_BYTES);
    } else if (differs || (!granted && node == page->top)) {
        /* A revocation always edits the top, even if its names stay the same. Its new ACL
         * generation is what hides the past of the nodes that were deleted from it. */
        editor_replace_acl(&page->change->editor, node, acl_for(page, node, names));
        page->result->position += differs;
    }
    buffer_free(&readers);
    buffer_free(&writers);
    return status;
}

/* Names in the result the first node on which a revoked principal still has a right, and why. */
static void note_kept_access(const struct acl_page *page, const struct node *node)
{
    const struct tree *tree = page->change->tree;
    struct text principal = page->request->edit_acls.names.read;
    for (enum right right = 0; right < RIGHT_COUNT && page->result->path.size == 0; right++) {
        if (!tree_allows(tree, node, right, principal)) continue;
        page->result->path = node_path(node);
        page->result->contents =
            text_bytes(acl_is_administrator(tree->acls, principal)
                           ? TEXT(ADMINISTRATOR)
                           : acl_name_file(acl_name_for(node->now.acl, right)));
    }
}

static enum pawl_status edit_node(const struct acl_page *page, struct node *node)
{
    RETURN_IF_FAILED(change_require(page->change, node, RIGHT_CHANGE_ACL));
    if (page->request->edit_acls.edit == ACL_EDIT_SET) {
        set_names(page, node);
        return PAWL_OK;
    }
    RETURN_IF_FAILED(set_grants(page, node, page->request->edit_acls.edit == ACL_EDIT_GRANT));
    if (page->request->edit_acls.edit == ACL_EDIT_REVOKE) note_kept_access(page, node);
    return PAWL_OK;
}

static enum pawl_status find_top(struct acl_page *page)
{
    struct change *change = page->change;
    const struct request *request = page->request;
    if (request->edit_acls.edit != ACL_EDIT_SET && is_reserved(request->path))
        return refuse(change->refusal, PAWL_INVALID,
                      "grants do not apply under " RESERVED_DIRECTORY
                      ", which decides who is an administrator: choose another path");
    page->top = tree_find(change->tree, request->path);
    if (page->top != NULL) return PAWL_OK;
    if (request->edit_acls.edit != ACL_EDIT_GRANT || request->after.size > 0)
        return change_refuse_absent(change, RIGHT_CHANGE_ACL, request->path, request->path);
    RETURN_IF_FAILED(denial_require(change->tree, tree_nearest(change->tree, request->path),
                                    RIGHT_CHANGE_ACL, change->caller->principal, request->path,
                                    change->refusal));
    struct operation creation = {.path = request->path, .flags = PAWL_DIRECTORY | PAWL_PARENTS};
    page->result->created = true;
    RETURN_IF_FAILED(files_create(change, &creation, 0, &page->top));
    return limits_check(change, (struct usage){0});
}

enum pawl_status apply_edit_acls(struct change *change)
{
    const struct request *request = change->request;
    struct result *result = change->result;
    struct acl_page page = {change, request, result};
    RETURN_IF_FAILED(find_top(&page));
    RETURN_IF_FAILED(change_require(change, page.top, RIGHT_CHANGE_ACL));
    RETURN_IF_FAILED(change_check_revision(change, page.top, request->if_revision));
    /* A lock's path beneath the top may stay ephemeral: made again, it inherits the same grants. */
    editor_make_permanent(&change->editor, page.top);
    struct node *node = resume(&page, request->after);
    for (size_t count = 0, bytes = 0; node != NULL && count < PAGE_NODES && bytes < PAGE_BYTES;) {
        if (request->edit_acls.edit != ACL_EDIT_SET && is_reserved(node_path(node))) {
            node = tree_next_outside(page.top, node);
            continue;
        }
        RETURN_IF_FAILED(edit_node(&page, node));
        count++;
        bytes += node->path_size + acl_stored_bytes(node->now.acl);
        result->next = node_path(node);
        node = tree_next(page.top, node);
    }
    result->more = node != NULL;
    if (!result->more) result->next = (struct text){0};
    return limits_check_acls(change);
}
