#include "common/api/path.h"
#include "common/base/splitmix.h"
#include "gateways/zookeeper/core/mapping/paths.h"

#include <criterion/criterion.h>

static struct zk_context context;

static void stop(void)
{
    zk_context_free(&context);
}

static void start_at(const char *root)
{
    zk_context_init(&context, &(struct zk_settings){.root = text_of(root)});
}

static bool maps_to(const char *path, uint32_t flags, const char *expected)
{
    return text_equal(zk_path_to_cell(&context, text_of(path), flags), text_of(expected));
}

TestSuite(paths, .fini = stop, .timeout = 120);

Test(paths, a_sequential_child_of_the_top_is_not_a_sibling_of_the_root)
{
    start_at("/zk");
    cr_assert(maps_to("/", 0, "/zk"));
    cr_assert(maps_to("/", PAWL_SEQUENTIAL, "/zk/"));
}

Test(paths, a_gateway_at_the_top_of_the_cell_cannot_reach_its_acl_files)
{
    start_at("/");
    cr_assert(maps_to("/pawl", 0, ""));
    cr_assert(maps_to("/pawl/acl/admin", 0, ""));
    cr_assert(maps_to("/pawl/acl/", PAWL_SEQUENTIAL, ""));
    cr_assert(maps_to("/pawlish", 0, "/pawlish"));
}

Test(paths, no_path_leads_outside_the_root_and_each_maps_back_to_itself)
{
    static const char letters[] = {'/', '/', '/', '.', '.', 'a', 'z', '\0', '\n', '\xff'};
    start_at("/a/z");
    uint64_t seed = 1;
    size_t mapped = 0;
    for (int i = 0; i < 100000; i++) {
        char bytes[7];
        struct text path = {bytes, splitmix_next(&seed) % (sizeof bytes + 1)};
        for (size_t j = 0; j < path.size; j++)
            bytes[j] = letters[splitmix_next(&seed) % sizeof letters];
        struct text in_cell = zk_path_to_cell(&context, path, 0);
        if (in_cell.size == 0) continue;
        mapped++;
        if (path_problem(in_cell, false) != NULL || !path_is_within(in_cell, TEXT("/a/z")) ||
            !text_equal(zk_path_from_cell(&context, in_cell), path))
            cr_assert_fail("%.*s became %.*s", TEXT_ARGUMENTS(path), TEXT_ARGUMENTS(in_cell));
    }
    cr_assert_gt(mapped, 1000);
}
