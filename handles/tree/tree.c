#include "handles/tree/tree.h"

#include "handles/access/acl.h"
#include "handles/base/contents.h"
#include "handles/locks/handle_table.h"
#include "handles/tree/path_index.h"

static inline int compare_names(struct text left, struct text right)
{
    int order = memcmp(left.data, right.data, left.size < right.size ? left.size : right.size);
    return order != 0 ? order : ORDER_OF(left.size, right.size);
}

static int compare_children(const struct node *left, const struct node *right)
{
    return compare_names(tree_name(left), tree_name(right));
}

/* A grave's last event is its deletion. */
static int compare_graves(const struct node *left, const struct node *right)
{
    int order = compare_children(left, right);
    return order != 0 ? order : ORDER_OF(left->last_event, right->last_event);
}

RB_GENERATE(child_tree, node, link, compare_children)
RB_GENERATE(grave_tree, node, link, compare_graves)

struct node *tree_make_node(struct node *parent, struct text path)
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

void tree_free_node(struct handles *handles, struct node *node)
{
    contents_drop(node->now.contents);
    acl_drop(handles, node->now.acl);
    free(node->ties);
    free(node->trimmed_below);
    free(node);
}

void tree_free_all(struct handles *handles)
{
    for (struct node *node = handles->root; node != NULL;) {
        if (!RB_EMPTY(&node->children)) {
            node = RB_ROOT(&node->children);
            continue;
        }
        struct node *parent = node->parent;
        if (parent != NULL) RB_REMOVE(child_tree, &parent->children, node);
        tree_free_node(handles, node);
        node = parent;
    }
    handles->root = NULL;
}

void tree_link(struct handles *handles, struct node *node)
{
    if (node->parent == NULL)
        handles->root = node;
    else
        INVARIANT(RB_INSERT(child_tree, &node->parent->children, node) == NULL);
    if (node->now.lifetime == PAWL_WITH_SESSION)
        RB_INSERT(tenant_node_tree, &tenant_of(handles, node->ties->owner)->nodes, node->ties);
    node->deleted = false;
    path_index_add(&handles->paths, node);
    usage_charge(node->creator, (struct usage){.nodes = 1, .bytes = node->path.size});
    acl_charge(handles, node->now.acl);
    contents_charge(node->now.contents);
}

void tree_unlink(struct handles *handles, struct node *node)
{
    RB_REMOVE(child_tree, &node->parent->children, node);
    if (node->now.lifetime == PAWL_WITH_SESSION)
        RB_REMOVE(tenant_node_tree, &tenant_of(handles, node->ties->owner)->nodes, node->ties);
    node->deleted = true;
    path_index_remove(&handles->paths, node);
    usage_refund(node->creator, (struct usage){.nodes = 1, .bytes = node->path.size});
    acl_refund(handles, node->now.acl);
    contents_refund(node->now.contents);
}

struct node *tree_child(const struct node *parent, struct text name)
{
    struct node key;
    key.path = name;
    key.name_offset = 0;
    return TREE_FIND(child_tree, &parent->children, &key);
}

struct node *tree_child_from(const struct node *parent, struct text name)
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

struct node *tree_nearest(const struct handles *handles, struct text path)
{
    struct node *node = tree_find(handles, path);
    if (node != NULL) return node;
    node = handles->root;
    while (node->path.size < path.size) {
        struct node *child = tree_child(node, tree_next_part(path, node->path.size));
        if (child == NULL) break;
        node = child;
    }
    return node;
}

struct node *tree_find(const struct handles *handles, struct text path)
{
    return path_index_find(&handles->paths, path);
}

int tree_compare_paths(struct text left, struct text right)
{
    size_t size = left.size < right.size ? left.size : right.size;
    for (size_t i = 0; i < size; i++) {
        if (left.data[i] == right.data[i]) continue;
        if (left.data[i] == '/') return -1;
        if (right.data[i] == '/') return 1;
        return ORDER_OF((uint8_t)left.data[i], (uint8_t)right.data[i]);
    }
    return ORDER_OF(left.size, right.size);
}

struct ties *tree_tie(struct node *node)
{
    if (node->ties == NULL) {
        node->ties = memory_zeroed(sizeof *node->ties);
        node->ties->node = node;
        TAILQ_INIT(&node->ties->handles);
    }
    return node->ties;
}

void tree_untie(struct node *node)
{
    if (node->now.lifetime == PAWL_WITH_SESSION || !TAILQ_EMPTY(&node->ties->handles)) return;
    INVARIANT(node->ties->lock == NULL);
    free(node->ties);
    node->ties = NULL;
}

struct pawl_stat tree_stat(const struct node *node, const struct version *version)
{
    return (struct pawl_stat){
        .kind = node->kind,
        .lifetime = version->lifetime,
        .owner = tree_owner(node),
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
        .created_ms = node->created_ms,
        .modified_ms = version->modified_ms,
    };
}

enum pawl_status tree_refuse_missing(struct text path, struct refusal *refusal)
{
    return refuse(refusal, PAWL_NOT_FOUND, "%.*s does not exist", TEXT_ARGUMENTS(path));
}
