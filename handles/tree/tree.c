#include "handles/tree/tree.h"

#include "handles/tree/items.h"
#include "handles/tree/owned.h"
#include "handles/tree/siblings.h"

_Static_assert(PAWL_MAX_PATH < 1 << 11, "a path's size must fit its field");
_Static_assert(sizeof(struct node) <= 128, "NODE_PRICE counts on this size");

void tree_init(struct tree *tree, struct accounts *accounts, struct acls *acls,
               struct unsaved *unsaved)
{
    *tree = (struct tree){
        .cell_version = CELL_VERSION_1, .accounts = accounts, .acls = acls, .unsaved = unsaved};
    path_index_init(&tree->paths);
}

static size_t bytes_before_node(struct text path, const struct version *version)
{
    if (version->lifetime == PAWL_WITH_SESSION) return sizeof(struct ownership);
    return path_needs_item_place(path) ? sizeof(union item_place) : 0;
}

struct node *node_make(struct node *parent, struct text path, const struct version *version,
                       uint64_t session)
{
    size_t before = bytes_before_node(path, version);
    char *block = memory_allocate(before + sizeof(struct node) + path.size);
    struct node *node = (struct node *)(block + before);
    memset(block, 0, before);
    if (version->lifetime == PAWL_WITH_SESSION) node_ownership(node)->session = session;
    *node = (struct node){
        .parent = parent,
        .now = *version,
        .path_hash = path_index_hash(path),
        .path_size = (unsigned)path.size,
        .is_acl_file = parent != NULL && text_equal(node_path(parent), TEXT(ACL_DIRECTORY)),
        .record.kind = RECORD_NODE,
    };
    text_place(node->path_bytes, path);
    return node;
}

void tree_free_node(struct tree *tree, struct node *node)
{
    contents_drop(node->now.contents);
    acl_drop(tree->acls, node->now.acl);
    free(node_refs(node));
    if (node->has_extra) free(node->extra);
    free((char *)node - bytes_before_node(node_path(node), &node->now));
}

void tree_free(struct tree *tree)
{
    /* Rotations turn it all into one list as it goes, which needs no stack and no search. */
    for (struct node *node = tree->root, *next; node != NULL; node = next) {
        if (node->siblings.left == NULL && node_has_children(node)) {
            node->siblings.left = node->extra->children;
            node->extra->children = NULL;
        }
        if (node->siblings.left != NULL) {
            next = node->siblings.left;
            node->siblings.left = next->siblings.right;
            next->siblings.right = node;
        } else {
            next = node->siblings.right;
            tree_free_node(tree, node);
        }
    }
    path_index_free(&tree->paths);
}

void tree_charge_acl(struct tree *tree, const struct node *node, const struct acl *acl)
{
    acl_charge(tree->acls, acl);
    size_t bytes = acl_list_bytes(acl);
    if (bytes > 0) account_charge(tree_creator(tree, node), (struct usage){.list_bytes = bytes});
}

void tree_refund_acl(struct tree *tree, const struct node *node, const struct acl *acl)
{
    acl_refund(tree->acls, acl);
    size_t bytes = acl_list_bytes(acl);
    if (bytes > 0) account_refund(tree_creator(tree, node), (struct usage){.list_bytes = bytes});
}

void tree_charge_contents(struct tree *tree, const struct node *node)
{
    size_t bytes = contents_size(node->now.contents);
    if (bytes > 0) account_charge(tree_writer(tree, node), (struct usage){.bytes = bytes});
}

void tree_refund_contents(struct tree *tree, const struct node *node)
{
    size_t bytes = contents_size(node->now.contents);
    if (bytes > 0) account_refund(tree_writer(tree, node), (struct usage){.bytes = bytes});
}

/* All of an insertion but the parent's set and the path index. */
static void enter(struct tree *tree, struct node *node)
{
    if (node->parent == NULL) tree->root = node;
    if (node->now.lifetime == PAWL_WITH_SESSION) owned_insert(&tree->owned, node);
    items_on_insert(node);
    for (struct node *above = node->parent; above != NULL; above = above->parent)
        above->extra->descendants++;
    account_charge(tree_creator(tree, node), (struct usage){.nodes = 1, .bytes = node->path_size});
    tree_charge_acl(tree, node, node->now.acl);
    tree_charge_contents(tree, node);
}

void tree_insert(struct tree *tree, struct node *node)
{
    node->deleted = false;
    if (node->parent != NULL) siblings_insert(&node_get_extra(node->parent)->children, node);
    path_index_add(&tree->paths, node);
    enter(tree, node);
}

void tree_append(struct tree *tree, struct node *node)
{
    if (node->parent != NULL) siblings_append(&node_get_extra(node->parent)->children, node);
    path_index_add_later(&tree->paths, node);
    enter(tree, node);
}

void tree_finish_appending(struct tree *tree)
{
    path_index_add_waiting(&tree->paths);
}

void tree_remove(struct tree *tree, struct node *node)
{
    INVARIANT(!node->deleted && node->parent != NULL && !node_has_children(node));
    siblings_remove(&node->parent->extra->children, node);
    if (node->now.lifetime == PAWL_WITH_SESSION) owned_remove(&tree->owned, node);
    node->deleted = true;
    for (struct node *above = node->parent; above != NULL; above = above->parent)
        above->extra->descendants--;
    items_on_remove(node);
    path_index_remove(&tree->paths, node);
    account_refund(tree_creator(tree, node), (struct usage){.nodes = 1, .bytes = node->path_size});
    tree_refund_acl(tree, node, node->now.acl);
    tree_refund_contents(tree, node);
}

void tree_mark_unsaved(struct tree *tree, struct node *node, bool contents_too)
{
    unsaved_mark_with_contents(tree->unsaved, &node->record,
                               node->path_size + acl_stored_bytes(node->now.acl),
                               node->now.contents, contents_too);
}

struct node *tree_first_owned(const struct tree *tree, uint64_t session)
{
    return tree_owned_from(tree, session, TEXT("/"));
}

struct node *tree_owned_from(const struct tree *tree, uint64_t session, struct text path)
{
    return owned_from(tree->owned, session, path);
}

struct node *tree_next_owned(const struct tree *tree, const struct node *node)
{
    return owned_next(tree->owned, node);
}

struct node *tree_next_outside(const struct node *top, struct node *node)
{
    for (; node != top; node = node->parent) {
        struct node *sibling = node_next_sibling(node);
        if (sibling != NULL) return sibling;
    }
    return NULL;
}

struct node *tree_next(const struct node *top, struct node *node)
{
    return node_has_children(node) ? node_first_child(node) : tree_next_outside(top, node);
}

struct node *node_child(const struct node *parent, struct text name)
{
    struct node *child = siblings_from(node_extra(parent)->children, name, 0);
    return child != NULL && text_equal(node_name(child), name) ? child : NULL;
}

struct node *node_child_after(const struct node *parent, struct text name)
{
    return siblings_from(node_extra(parent)->children, name, UINT64_MAX);
}

struct node *node_first_child(const struct node *parent)
{
    return siblings_first(node_extra(parent)->children);
}

struct node *node_next_sibling(const struct node *node)
{
    return node->siblings.right != NULL ? siblings_first(node->siblings.right)
                                        : node_child_after(node->parent, node_name(node));
}

void node_add_tombstone(struct node *node)
{
    siblings_insert(&node_get_extra(node->parent)->tombstones, node);
}

void node_remove_tombstone(struct node *node)
{
    siblings_remove(&node->parent->extra->tombstones, node);
}

struct node *node_tombstone_from(const struct node *parent, struct text name, uint64_t place)
{
    return siblings_from(node_extra(parent)->tombstones, name, place);
}

struct text tree_next_part(struct text path, size_t ancestor_size)
{
    size_t start = ancestor_size > 1 ? ancestor_size + 1 : 1;
    const char *slash = memchr(path.data + start, '/', path.size - start);
    size_t end = slash != NULL ? (size_t)(slash - path.data) : path.size;
    return (struct text){path.data + start, end - start};
}

struct node *tree_nearest(const struct tree *tree, struct text path)
{
    struct node *node = tree_find(tree, path);
    return node != NULL ? node : tree_nearest_from(tree->root, path);
}

struct node *tree_nearest_from(struct node *node, struct text path)
{
    while (node->parent != NULL && !path_is_within(path, node_path(node))) node = node->parent;
    while (node->path_size < path.size) {
        struct node *child = node_child(node, tree_next_part(path, node->path_size));
        if (child == NULL) break;
        node = child;
    }
    return node;
}

struct node *tree_find(const struct tree *tree, struct text path)
{
    return path_index_find(&tree->paths, path);
}

int tree_compare_paths(struct text left, struct text right)
{
    size_t size = MIN(left.size, right.size);
    for (size_t i = 0; i < size; i++) {
        if (left.data[i] == right.data[i]) continue;
        if (left.data[i] == '/') return -1;
        if (right.data[i] == '/') return 1;
        return ORDER_OF((uint8_t)left.data[i], (uint8_t)right.data[i]);
    }
    return ORDER_OF(left.size, right.size);
}

struct node_extra *node_get_extra(struct node *node)
{
    if (!node->has_extra) {
        struct node_extra *extra = memory_allocate(sizeof *extra);
        *extra = (struct node_extra){.refs = node->bare_refs};
        node->extra = extra;
        node->has_extra = true;
    }
    return node->extra;
}

void node_set_children(struct node *node, struct child_counts counts)
{
    if (node->has_extra || (counts.revision | counts.count | counts.created) != 0)
        node_get_extra(node)->counts = counts;
}

static void set_refs(struct node *node, struct node_refs *refs)
{
    *(node->has_extra ? &node->extra->refs : &node->bare_refs) = refs;
}

struct node_refs *node_get_refs(struct node *node)
{
    struct node_refs *refs = node_refs(node);
    if (refs != NULL) return refs;
    refs = memory_allocate(sizeof *refs);
    *refs = (struct node_refs){.node = node};
    set_refs(node, refs);
    return refs;
}

void node_drop_idle_refs(struct node *node)
{
    struct node_refs *refs = node_refs(node);
    if (lifetime_lapses(node->now.lifetime) || refs->handles != NULL) return;
    INVARIANT(refs->lock == NULL);
    free(refs);
    set_refs(node, NULL);
}

struct pawl_stat node_stat(const struct tree *tree, const struct node *node)
{
    return node_stat_as(tree, node, &node->now, &node_extra(node)->counts);
}

struct pawl_stat node_stat_as(const struct tree *tree, const struct node *node,
                              const struct version *version, const struct child_counts *children)
{
    struct text writer = tree_shown_writer(tree, version);
    return (struct pawl_stat){
        .kind = node->kind,
        .lifetime = version->lifetime,
        .owner = node_owner(node),
        .instance = node->instance,
        .revision = version->revision,
        .children_revision = children->revision,
        .content_generation = version->content_generation,
        .lock_generation = version->lock_generation,
        .acl_generation = version->acl_generation,
        .length = contents_size(version->contents),
        .checksum = contents_checksum(version->contents),
        .child_count = children->count,
        .children_created = children->created,
        .created_ms = version->created_ms,
        .modified_ms = version->modified_ms,
        .marks = (version->is_null ? PAWL_IS_NULL : 0) |
                 (acl_list_of(version->acl) != NULL ? PAWL_HAS_ACL_LIST : 0),
        .ttl_ms = node_refs(node) != NULL ? node_refs(node)->ttl_ms : 0,
        .writer = writer.data,
        .writer_size = writer.size,
    };
}
