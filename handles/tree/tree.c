#include "handles/tree/tree.h"

static inline int compare_names(struct text left, struct text right)
{
    int order = memcmp(left.data, right.data, MIN(left.size, right.size));
    return order != 0 ? order : ORDER_OF(left.size, right.size);
}

static int compare_children(const struct node *left, const struct node *right)
{
    return compare_names(node_name(left), node_name(right));
}

/* A tombstone's last edit is its deletion. */
static int compare_tombstones(const struct node *left, const struct node *right)
{
    int order = compare_children(left, right);
    return order != 0 ? order : ORDER_OF(left->last_edit, right->last_edit);
}

static int compare_owned(const struct node_refs *left, const struct node_refs *right)
{
    if (left->owner != right->owner) return ORDER_OF(left->owner, right->owner);
    return bytes_compare(text_bytes(left->node->path), text_bytes(right->node->path));
}

RB_GENERATE(child_tree, node, by_name, compare_children)
RB_GENERATE(tombstone_tree, node, by_name, compare_tombstones)
RB_GENERATE(owned_tree, node_refs, by_owner, compare_owned)

void tree_init(struct tree *tree, struct acls *acls, struct unsaved *unsaved)
{
    *tree = (struct tree){.cell_version = CELL_VERSION_1, .acls = acls, .unsaved = unsaved};
    path_index_init(&tree->paths);
}

struct node *node_make(struct node *parent, struct text path)
{
    struct node *node = memory_allocate(sizeof *node + path.size);
    *node = (struct node){
        .parent = parent,
        .path_hash = path_index_hash(path),
        .name_offset = (uint16_t)(path.size - path_name(path).size),
        .is_acl_file = parent != NULL && text_equal(parent->path, TEXT(ACL_DIRECTORY)),
        .record.kind = RECORD_NODE,
    };
    node->path = text_place(node->storage, path);
    return node;
}

void tree_free_node(struct tree *tree, struct node *node)
{
    contents_drop(node->now.contents);
    acl_drop(tree->acls, node->now.acl);
    free(node->refs);
    free(node->trimmed_below);
    free(node);
}

void tree_free(struct tree *tree)
{
    for (struct node *node = tree->root; node != NULL;) {
        if (!RB_EMPTY(&node->children)) {
            node = RB_ROOT(&node->children);
            continue;
        }
        struct node *parent = node->parent;
        if (parent != NULL) RB_REMOVE(child_tree, &parent->children, node);
        tree_free_node(tree, node);
        node = parent;
    }
    path_index_free(&tree->paths);
}

void tree_charge_acl(struct tree *tree, const struct node *node, const struct acl *acl)
{
    acl_charge(tree->acls, acl);
    size_t bytes = acl_list_bytes(acl);
    if (bytes > 0) account_charge(node->creator, (struct usage){.list_bytes = bytes});
}

void tree_refund_acl(struct tree *tree, const struct node *node, const struct acl *acl)
{
    acl_refund(tree->acls, acl);
    size_t bytes = acl_list_bytes(acl);
    if (bytes > 0) account_refund(node->creator, (struct usage){.list_bytes = bytes});
}

void tree_insert(struct tree *tree, struct node *node)
{
    if (node->parent == NULL)
        tree->root = node;
    else
        INVARIANT(RB_INSERT(child_tree, &node->parent->children, node) == NULL);
    if (node->now.lifetime == PAWL_WITH_SESSION)
        INVARIANT(RB_INSERT(owned_tree, &tree->owned, node->refs) == NULL);
    node->deleted = false;
    for (struct node *above = node->parent; above != NULL; above = above->parent)
        above->descendants++;
    path_index_add(&tree->paths, node);
    account_charge(node->creator, (struct usage){.nodes = 1, .bytes = node->path.size});
    tree_charge_acl(tree, node, node->now.acl);
    account_charge_writer(node->now.contents);
}

void tree_remove(struct tree *tree, struct node *node)
{
    INVARIANT(!node->deleted && node->parent != NULL && RB_EMPTY(&node->children));
    RB_REMOVE(child_tree, &node->parent->children, node);
    if (node->now.lifetime == PAWL_WITH_SESSION) RB_REMOVE(owned_tree, &tree->owned, node->refs);
    node->deleted = true;
    for (struct node *above = node->parent; above != NULL; above = above->parent)
        above->descendants--;
    path_index_remove(&tree->paths, node);
    account_refund(node->creator, (struct usage){.nodes = 1, .bytes = node->path.size});
    tree_refund_acl(tree, node, node->now.acl);
    account_refund_writer(node->now.contents);
}

void tree_mark_unsaved(struct tree *tree, struct node *node, bool contents_too)
{
    unsaved_mark_with_contents(tree->unsaved, &node->record,
                               node->path.size + acl_stored_bytes(node->now.acl),
                               node->now.contents, contents_too);
}

struct node *tree_first_owned(const struct tree *tree, uint64_t session)
{
    return tree_owned_from(tree, session, TEXT("/"));
}

struct node *tree_owned_from(const struct tree *tree, uint64_t session, struct text path)
{
    struct node_refs key = {.owner = session, .node = &(struct node){.path = path}};
    const struct node_refs *first = TREE_FROM(owned_tree, &tree->owned, &key);
    return first != NULL && first->owner == session ? first->node : NULL;
}

struct node *tree_next_owned(const struct node *node)
{
    const struct node_refs *next = RB_NEXT(owned_tree, , node->refs);
    return next != NULL && next->owner == node->refs->owner ? next->node : NULL;
}

struct node *tree_next_outside(const struct node *top, struct node *node)
{
    for (; node != top; node = node->parent) {
        struct node *sibling = RB_NEXT(child_tree, , node);
        if (sibling != NULL) return sibling;
    }
    return NULL;
}

struct node *tree_next(const struct node *top, struct node *node)
{
    return RB_EMPTY(&node->children) ? tree_next_outside(top, node)
                                     : RB_MIN(child_tree, &node->children);
}

struct node *node_child(const struct node *parent, struct text name)
{
    struct node key;
    key.path = name;
    key.name_offset = 0;
    return TREE_FIND(child_tree, &parent->children, &key);
}

struct node *node_child_from(const struct node *parent, struct text name)
{
    struct node key = {.path = name};
    return TREE_FROM(child_tree, &parent->children, &key);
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
    if (node != NULL) return node;
    node = tree->root;
    while (node->path.size < path.size) {
        struct node *child = node_child(node, tree_next_part(path, node->path.size));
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

struct node_refs *node_get_refs(struct node *node)
{
    if (node->refs == NULL) {
        node->refs = memory_zeroed(sizeof *node->refs);
        node->refs->node = node;
        TAILQ_INIT(&node->refs->handles);
    }
    return node->refs;
}

void node_drop_idle_refs(struct node *node)
{
    if (node->now.lifetime == PAWL_WITH_SESSION || lifetime_lapses(node->now.lifetime) ||
        !TAILQ_EMPTY(&node->refs->handles))
        return;
    INVARIANT(node->refs->lock == NULL);
    free(node->refs);
    node->refs = NULL;
}

struct pawl_stat node_stat(const struct node *node, const struct version *version)
{
    return (struct pawl_stat){
        .kind = node->kind,
        .lifetime = version->lifetime,
        .owner = node_owner(node),
        .instance = node->instance,
        .revision = version->revision,
        .children_revision = version->children_revision,
        .content_generation = version->content_generation,
        .lock_generation = version->lock_generation,
        .acl_generation = version->acl_generation,
        .length = contents_size(version->contents),
        .checksum = contents_checksum(version->contents),
        .child_count = version->child_count,
        .children_created = version->children_created,
        .created_ms = version->created_ms,
        .modified_ms = version->modified_ms,
        .marks = (version->is_null ? PAWL_IS_NULL : 0) |
                 (acl_list_of(version->acl) != NULL ? PAWL_HAS_ACL_LIST : 0),
        .ttl_ms = node->refs != NULL ? node->refs->ttl_ms : 0,
    };
}
