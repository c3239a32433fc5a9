/* The shape of the tree in memory: its sets of siblings, its index and its packed numbers. */
#include "handles/parts.h"
#include "tests/unit/handles/fixture.h"

#include <stdio.h>

SUITE(tree);

#define MANY 5000
/* A random tree of MANY nodes is about 30 deep, and a list is MANY. */
#define MOST_DEPTH 60

struct numbered_path {
    char text[16];
};

static struct numbered_path path_of(unsigned number)
{
    struct numbered_path path;
    (void)snprintf(path.text, sizeof path.text, "/d/%05u", number);
    return path;
}

static size_t depth_of(const struct node *set)
{
    if (set == NULL) return 0;
    size_t left = depth_of(set->siblings.left), right = depth_of(set->siblings.right);
    return 1 + MAX(left, right);
}

static const struct node *node_of(const char *path)
{
    return tree_find(&cell->handles->tree, text_of(path));
}

Test(tree, children_made_in_order_stay_balanced_and_are_found_after_a_restart)
{
    for (unsigned i = 0; i < MANY; i++) put(ALICE, path_of(i).text, path_of(i).text);
    cr_assert_lt(depth_of(node_extra(node_of("/d"))->children), MOST_DEPTH);
    fixture_restart(cell);
    cr_assert_lt(depth_of(node_extra(node_of("/d"))->children), MOST_DEPTH);
    for (unsigned i = 0; i < MANY; i += 2) {
        MUST(ALICE, METHOD_DELETE, .path = text_of(path_of(i).text));
        put(ALICE, path_of(MANY + i).text, "");
    }
    fixture_check(cell);
    for (unsigned i = 0; i < MANY; i++) {
        struct numbered_path path = path_of(i), other = path_of(MANY + i);
        handles_prefetch(cell->handles, (struct text[]){text_of(path.text), text_of(other.text)},
                         2);
        EXPECT(i % 2 == 1 ? PAWL_OK : PAWL_NOT_FOUND, ALICE, METHOD_GET,
               .path = text_of(path.text));
    }
}

Test(tree, the_tombstones_of_one_path_stay_balanced)
{
    uint64_t first = put(ALICE, "/d/again", "first");
    for (unsigned i = 0; i < MANY; i++) {
        MUST(ALICE, METHOD_DELETE, .path = TEXT("/d/again"));
        put(ALICE, "/d/again", "later");
    }
    cr_assert_lt(depth_of(node_extra(node_of("/d"))->tombstones), MOST_DEPTH);
    cr_assert_str_eq(contents_at("/d/again", first), "first");
}

Test(tree, a_subtree_loads_though_other_names_sort_between_it_and_its_top)
{
    const char *const paths[] = {"/a/b/c", "/a/b.x/c", "/a/b x", "/a.b/c", "/a/b/c.d", "/a/b0"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) put(ALICE, paths[i], paths[i]);
    fixture_restart(cell);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        cr_assert_str_eq(contents_at(paths[i], 0), paths[i]);
}

Test(tree, the_largest_counters_go_on_counting_and_are_kept_in_the_past)
{
    const uint64_t most = ((uint64_t)1 << 47) - 1;
    put(ADMIN, "/a", "0");
    MUST(ADMIN, METHOD_SET_COUNTERS, .path = TEXT("/a"),
         .set_counters.counters = {most, most - 1, most - 2, most - 3, most - 4});
    uint64_t imported = cell->result.revision;
    put(ADMIN, "/a", "1");
    fixture_restart(cell);
    struct pawl_stat then = stat_at("/a", imported);
    cr_assert(then.content_generation == most && then.acl_generation == most - 1 &&
              then.children_created == most - 2 && then.created_ms == most - 3 &&
              then.modified_ms == most - 4 && then.lock_generation == 0);
    cr_assert_eq(stat_at("/a", 0).content_generation, most + 1);
}

Test(tree, files_with_equal_lists_share_one_acl)
{
    for (unsigned i = 0; i < 2; i++)
        MUST(ALICE, DOING({PAWL_DO_CREATE, text_of(path_of(i).text + 2),
                           .acl_list = ENTRIES({PAWL_MAY_READ, TEXT("world"), TEXT("anyone")})}));
    for (int restarts = 0; restarts < 2; restarts++, fixture_restart(cell)) {
        cr_assert_neq(node_of("/00000")->now.acl, node_of("/")->now.acl);
        cr_assert_eq(node_of("/00000")->now.acl, node_of("/00001")->now.acl);
    }
}
