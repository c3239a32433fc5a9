#include "handles/tree/items.h"

#include "handles/tree/treap.h"

static union item_place *place_of(const struct node *node)
{
    return (union item_place *)node - 1;
}

static struct treap_links *links_of(struct node *node)
{
    return &place_of(node)->links;
}

static uint32_t priority_of(const struct node *node)
{
    return node->path_hash;
}

static const char *digits_of(const struct node *item)
{
    return item->path_bytes + item->path_size - SEQUENTIAL_DIGITS;
}

static inline bool is_before(const struct node *node, const void *digits)
{
    return memcmp(digits_of(node), digits, SEQUENTIAL_DIGITS) < 0;
}

static const struct treap_order by_number = {links_of, priority_of, is_before};

static bool has_place(const struct node *node)
{
    return node->now.lifetime != PAWL_WITH_SESSION;
}

static bool is_childless_item(const struct node *node)
{
    return node->kind == PAWL_KIND_DIRECTORY && node_extra(node)->descendants == 0 &&
           path_is_item(node_path(node)) && has_place(node) && has_place(node->parent);
}

bool node_is_free_item(const struct node *node)
{
    return !node->deleted && is_childless_item(node);
}

static void add_free(struct node *item)
{
    treap_insert(by_number, &place_of(item->parent)->free.set, item, digits_of(item));
    place_of(item->parent)->free.count++;
}

static void remove_free(struct node *item)
{
    treap_remove(by_number, &place_of(item->parent)->free.set, item, digits_of(item));
    place_of(item->parent)->free.count--;
}

void items_on_insert(struct node *node)
{
    if (is_childless_item(node)) add_free(node);
    if (node->parent != NULL && is_childless_item(node->parent)) remove_free(node->parent);
}

void items_on_remove(struct node *node)
{
    if (is_childless_item(node)) remove_free(node);
    if (is_childless_item(node->parent)) add_free(node->parent);
}

uint64_t items_count_free(const struct node *items)
{
    bool holds_items = items != NULL && has_place(items) && path_is_items(node_path(items));
    return holds_items ? place_of(items)->free.count : 0;
}

struct node *items_first_free(const struct node *items)
{
    if (items_count_free(items) == 0) return NULL;
    struct node *first = place_of(items)->free.set;
    while (links_of(first)->left != NULL) first = links_of(first)->left;
    return first;
}
