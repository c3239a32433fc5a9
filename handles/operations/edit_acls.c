#include "handles/operations/edit_acls.h"

#include "handles/access/account.h"
#include "handles/access/acl.h"
#include "handles/access/acl_name.h"
#include "handles/history/editor.h"
#include "handles/operations/files.h"
#include "handles/tree/denial.h"
#include "handles/tree/tree.h"

/* A page ends after this many nodes, or once their paths and grants come to PAGE_BYTES. */
#define PAGE_NODES 1000

struct page {
    struct change *change;
    const struct request *request;
    struct result *result;
    struct node *top;
};

/* The first node in the walk that follows `node` and all that is beneath it; NULL at the end. */
static struct node *after_subtree(const struct node *top, struct node *node)
{
    for (; node != top; node = node->parent) {
        struct node *sibling = RB_NEXT(child_tree, , node);
        if (sibling != NULL) return sibling;
    }
    return NULL;
}

static bool is_reserved(struct text path)
{
    return path_is_within(path, TEXT(RESERVED_DIRECTORY));
}

static struct node *after_node(const struct node *top, struct node *node)
{
    return RB_EMPTY(&node->children) ? after_subtree(top, node)
                                     : RB_MIN(child_tree, &node->children);
}

/* The cursor is the path of the last node that was done, which may have been deleted since. */
static struct node *resume(const struct page *page, struct text cursor)
{
    if (cursor.size == 0) return page->top;
    struct node *nearest = tree_nearest(page->change->handles, cursor);
    if (nearest->path.size == cursor.size) return after_node(page->top, nearest);
    struct node *child = tree_child_from(nearest, tree_next_part(cursor, nearest->path.size));
    return child != NULL ? child : after_subtree(page->top, nearest);
}

/* Nodes that have equal names share one ACL where they can, as they do when they are made. */
static struct acl *acl_for(struct handles *handles, const struct node *node, struct acl_names names)
{
    if (node->parent != NULL && acl_has_names(node->parent->now.acl, names))
        return acl_share(node->parent->now.acl);
    return acl_make(handles, names);
}

static void set_names(const struct page *page, struct node *node)
{
    struct acl_names given = page->request->edit_acls.names;
    /* Whoever may write under /pawl can make itself an administrator. That takes a request that
     * names /pawl, and is never a side effect of opening the root. */
    if (is_reserved(node->path) && !is_reserved(page->top->path)) {
        if (!text_equal(given.write, TEXT(ADMINISTRATOR))) given.write.size = 0;
        if (!text_equal(given.change, TEXT(ADMINISTRATOR))) given.change.size = 0;
    }
    struct handles *handles = page->change->handles;
    edit_set_acl(handles, node, acl_for(handles, node, acl_names_replacing(node->now.acl, given)));
    page->result->position++;
}

static struct text with_grant(struct buffer *storage, struct text name, struct text principal,
                              bool granted)
{
    if (principal.size == 0) return name;
    acl_name_with_grant(storage, name, principal, granted);
    return bytes_text(buffer_bytes(storage));
}

static enum pawl_status set_grants(const struct page *page, struct node *node, bool granted)
{
    struct handles *handles = page->change->handles;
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
                        TEXT_ARGUMENTS(node->path), ACL_NAME_MAX_BYTES);
    } else if (differs || (!granted && node == page->top)) {
        /* A revocation always counts as a change at the top, because that is what closes the past
         * of nodes that were deleted from it. */
        edit_replace_acl(handles, node, acl_for(handles, node, names));
        page->result->position += differs;
    }
    buffer_free(&readers);
    buffer_free(&writers);
    return status;
}

/* Names in the result the first node on which a revoked principal still has a right, and why. */
static void note_kept_access(const struct page *page, const struct node *node)
{
    const struct handles *handles = page->change->handles;
    struct text principal = page->request->edit_acls.names.read;
    struct acl_names names = acl_names_of(node->now.acl);
    const struct text by_right[RIGHT_COUNT] = {names.read, names.write, names.change};
    for (enum right right = 0; right < RIGHT_COUNT && page->result->path.size == 0; right++) {
        if (!acl_allows(handles, node->now.acl, right, principal)) continue;
        page->result->path = node->path;
        page->result->contents = text_bytes(handles_is_administrator(handles, principal)
                                                ? TEXT(ADMINISTRATOR)
                                                : acl_name_file(by_right[right]));
    }
}

static enum pawl_status edit_node(const struct page *page, struct node *node)
{
    RETURN_IF_REFUSED(files_require(page->change, node, RIGHT_CHANGE));
    if (page->request->edit_acls.edit == ACL_EDIT_SET) {
        set_names(page, node);
        return PAWL_OK;
    }
    RETURN_IF_REFUSED(set_grants(page, node, page->request->edit_acls.edit == ACL_EDIT_GRANT));
    if (page->request->edit_acls.edit == ACL_EDIT_REVOKE) note_kept_access(page, node);
    return PAWL_OK;
}

static enum pawl_status find_top(struct page *page)
{
    struct change *change = page->change;
    const struct request *request = page->request;
    if (request->edit_acls.edit != ACL_EDIT_SET && is_reserved(request->path))
        return refuse(change->refusal, PAWL_INVALID,
                      "grants do not apply under " RESERVED_DIRECTORY
                      ", which decides who is an administrator: choose another path");
    page->top = tree_find(change->handles, request->path);
    if (page->top != NULL) return PAWL_OK;
    if (request->edit_acls.edit != ACL_EDIT_GRANT || request->after.size > 0)
        return denial_or_missing(change, RIGHT_CHANGE, request->path, request->path);
    RETURN_IF_REFUSED(denial_require(change->handles, tree_nearest(change->handles, request->path),
                                     RIGHT_CHANGE, change->caller->principal, request->path,
                                     change->refusal));
    struct operation creation = {.path = request->path, .flags = PAWL_DIRECTORY | PAWL_PARENTS};
    page->result->created = true;
    RETURN_IF_REFUSED(files_create(change, &creation, 0, &page->top));
    return account_admit(change, (struct usage){0});
}

enum pawl_status acl_tree_apply(struct change *change, const struct request *request,
                                struct result *result)
{
    struct page page = {change, request, result};
    RETURN_IF_REFUSED(find_top(&page));
    RETURN_IF_REFUSED(files_require(change, page.top, RIGHT_CHANGE));
    RETURN_IF_REFUSED(files_check_revision(page.top, request->if_revision, change->refusal));
    /* A lock's path beneath the top may stay ephemeral: made again, it inherits the same grants. */
    edit_make_permanent(change->handles, page.top);
    struct node *node = resume(&page, request->after);
    for (size_t count = 0, bytes = 0; node != NULL && count < PAGE_NODES && bytes < PAGE_BYTES;) {
        if (request->edit_acls.edit != ACL_EDIT_SET && is_reserved(node->path)) {
            node = after_subtree(page.top, node);
            continue;
        }
        RETURN_IF_REFUSED(edit_node(&page, node));
        count++;
        bytes += node->path.size + acl_grant_bytes(node->now.acl);
        result->next = node->path;
        node = after_node(page.top, node);
    }
    result->more = node != NULL;
    if (!result->more) result->next = (struct text){0};
    return account_admit_acls(change);
}
