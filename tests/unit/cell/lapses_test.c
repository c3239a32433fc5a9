/* The master's part in ending containers and nodes with a time to live. */
#include "tests/unit/cell/rig.h"

TestSuite(lapses, .timeout = 120);

#define TTL_MS 4000

static void create(struct client *client, const char *path, uint32_t flags)
{
    struct request request = {METHOD_CREATE, .path = text_of(path), flags, PAWL_WITH_TTL,
                              .create.ttl_ms = TTL_MS};
    cr_assert_eq(client_call(client, request), PAWL_OK);
}

static bool exists(struct client *client, const char *path)
{
    return client_call(client, (struct request){METHOD_STAT, .path = text_of(path)}) == PAWL_OK;
}

Test(lapses, a_time_to_live_is_neither_cut_nor_restarted_by_a_fail_over)
{
    struct rig *rig = rig_start(3);
    struct client client = client_with_session(rig);
    uint64_t due_ms = rig->now_ms + TTL_MS;
    create(&client, "/a", 0);
    rig_run(rig, TTL_MS / 4);
    node_crash(rig_master(rig));
    client = client_with_session(rig);
    cr_assert_lt(rig->now_ms, due_ms - 50);

    rig_run(rig, due_ms - 50 - rig->now_ms);
    cr_assert(exists(&client, "/a"));
    rig_run(rig, 150);
    cr_assert_not(exists(&client, "/a"));
    rig_verify(rig);
    rig_destroy(rig);
}

Test(lapses, more_than_a_round_that_are_due_together_all_go)
{
    struct rig *rig = rig_start(1);
    struct client client = client_with_session(rig);
    uint64_t before = node_statistics(rig_master(rig)).nodes;
    static struct operation creates[1000];
    for (size_t i = 0; i < COUNT_OF(creates); i++)
        creates[i] = (struct operation){PAWL_DO_CREATE, TEXT("/n"), PAWL_SEQUENTIAL, PAWL_WITH_TTL,
                                        .ttl_ms = TTL_MS};
    struct request request = {METHOD_TRANSACT, .transact.then = {creates, COUNT_OF(creates)}};
    cr_assert_eq(client_call(&client, request), PAWL_OK);

    rig_run(rig, TTL_MS + 100);
    cr_assert_eq(node_statistics(rig_master(rig)).nodes, before);
    rig_destroy(rig);
}

Test(lapses, a_cached_node_waits_for_its_copy_and_keeps_no_other)
{
    struct rig *rig = rig_start(1);
    struct client client = client_with_session(rig);
    create(&client, "/cached", 0);
    create(&client, "/other/node", PAWL_PARENTS);

    struct client cacher = client_greet(rig_master(rig), "admin");
    struct request request = {METHOD_CREATE_SESSION,
                              .create_session = {text_bytes(TEXT("0123456789abcdef")), 2 * TTL_MS}};
    cr_assert_eq(client_call(&cacher, request), PAWL_OK);
    cacher.header.session = cacher.result.session;
    request = (struct request){METHOD_OPEN, .handle = 1, TEXT("/cached"), PAWL_READ | PAWL_CACHE};
    cr_assert_eq(client_call(&cacher, request), PAWL_OK);
    request = (struct request){METHOD_GET, .handle = 1, .flags = PAWL_CACHE};
    cr_assert(client_call(&cacher, request) == PAWL_OK && cacher.result.cacheable);

    rig_run(rig, TTL_MS + 500);
    cr_assert(exists(&client, "/cached") && !exists(&client, "/other/node"));
    rig_run(rig, TTL_MS);
    cr_assert_not(exists(&client, "/cached"));
    rig_destroy(rig);
}
