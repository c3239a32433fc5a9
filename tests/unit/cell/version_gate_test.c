/* A request that the cell version lacks, while one replica still runs the earlier release. */
#include "tests/unit/cell/rig.h"

TestSuite(version_gate, .timeout = 120);

static void restart_at(struct rig *rig, uint32_t number, uint32_t version)
{
    if (rig->nodes[number].replica != NULL) node_crash(&rig->nodes[number]);
    rig->nodes[number].settings.paxos.version = version;
    cr_assert_null(node_start(&rig->nodes[number]));
}

/* Replica 3 is the old one. It joins last, so another is master. */
static struct rig *start_half_upgraded(void)
{
    struct rig *rig = rig_create(3);
    for (uint32_t number = 1; number <= 3; number++) {
        struct format_plan plan = rig_plan(3, number);
        plan.cell_version = CELL_VERSION_1;
        node_format(&rig->nodes[number], &plan);
        restart_at(rig, number, number == 3 ? CELL_VERSION_1 : CELL_VERSION_2);
    }
    rig_master(rig);
    node_crash(&rig->nodes[3]);
    rig_master(rig);
    restart_at(rig, 3, CELL_VERSION_1);
    rig_run(rig, 1000);
    cr_assert_neq(rig_master(rig)->number, 3);
    return rig;
}

static const struct request withdraw = {METHOD_WITHDRAW, .sequencer = {"none", 4}};

static void expect_refusal(const struct client *client)
{
    cr_assert(text_equal(client->failure.message,
                         TEXT("the cell still runs at version 1, which cannot do this: upgrade and "
                              "start replica 3")),
              "%.*s", TEXT_ARGUMENTS(client->failure.message));
}

Test(version_gate, a_new_change_is_refused_each_time_and_the_session_goes_on)
{
    struct rig *rig = start_half_upgraded();
    struct client client = client_with_session(rig);
    cr_assert_eq(client_call(&client, withdraw), PAWL_UNSUPPORTED);
    expect_refusal(&client);

    client.header.number--;
    cr_assert_eq(client_call(&client, withdraw), PAWL_UNSUPPORTED, "sent again");
    expect_refusal(&client);

    client_fill(&client, 1, 1);
    rig_verify(rig);
    cr_assert_null(rig->nodes[3].stopped, "the old replica was sent an entry that it cannot read");
    rig_destroy(rig);
}

Test(version_gate, secrets_and_new_fields_stay_out_of_the_log)
{
    struct rig *rig = start_half_upgraded();
    struct client client = client_with_session(rig);
    struct bytes secret = text_bytes(TEXT("0123456789abcdef"));
    struct operation guarded = {PAWL_DO_SET, TEXT("/a"), .generation = 1};
    const struct request requests[] = {
        {METHOD_CREATE_SESSION, .create_session = {.nonce = secret, .secret = secret}},
        {METHOD_RESUME, .resume = {secret, 1}},
        {METHOD_IDENTIFY},
        {METHOD_READ},
        {METHOD_WATCH, .path = TEXT("/a"), PAWL_IN_ORDER, .watch.id = 1},
        {METHOD_CREATE, .path = TEXT("/a"), .create.ttl_ms = 1},
        {METHOD_DELETE, .path = TEXT("/a"), .generation = 1},
        {METHOD_TRANSACT, .transact.otherwise = {&guarded, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        cr_assert_eq(client_call(&client, requests[i]), PAWL_UNSUPPORTED, "request %zu", i);
        expect_refusal(&client);
    }

    struct operation missing = {PAWL_DO_DELETE, TEXT("/none")};
    struct request refused = {METHOD_TRANSACT, .transact.then = {&missing, 1}};
    cr_assert_eq(client_call(&client, refused), PAWL_NOT_FOUND);
    cr_assert_eq(client.failure.revision, 0, "the release stores no revision in a refusal");
    rig_verify(rig);
    rig_destroy(rig);
}

Test(version_gate, the_change_reaches_the_state_machine_after_the_last_upgrade)
{
    struct rig *rig = start_half_upgraded();
    restart_at(rig, 3, CELL_VERSION_2);
    RIG_UNTIL(rig, node_statistics(&rig->nodes[3]).cell_version == CELL_VERSION_2);
    struct client client = client_with_session(rig);
    cr_assert_eq(client_call(&client, withdraw), PAWL_INVALID, "its sequencer is malformed");
    rig_destroy(rig);
}

Test(version_gate, a_refused_change_that_is_sent_again_after_the_upgrade_is_still_unsupported)
{
    struct rig *rig = start_half_upgraded();
    struct client client = client_with_session(rig);
    struct request open = {METHOD_OPEN, .handle = 1, TEXT("/a"), PAWL_WRITE | PAWL_CREATE};
    cr_assert_eq(client_call(&client, open), PAWL_OK);
    struct request set = {METHOD_SET, .handle = 1, .flags = PAWL_WITH_STAT};
    cr_assert_eq(client_call(&client, set), PAWL_UNSUPPORTED);
    restart_at(rig, 3, CELL_VERSION_2);
    RIG_UNTIL(rig, node_statistics(&rig->nodes[3]).cell_version == CELL_VERSION_2);

    client.header.number--;
    cr_assert_eq(client_call(&client, set), PAWL_UNSUPPORTED);
    cr_assert_eq(client_call(&client, set), PAWL_OK);
    set.handle = 2;
    cr_assert_eq(client_call(&client, set), PAWL_HANDLE_CLOSED);
    client.header.number--;
    cr_assert_eq(client_call(&client, set), PAWL_HANDLE_CLOSED, "sent again");
    rig_destroy(rig);
}

Test(version_gate, with_no_replica_to_blame_the_refusal_says_to_try_again)
{
    struct version_gate gate = {0};
    version_gate_set(&gate, CELL_VERSION_1, "");
    struct refusal refusal;
    cr_assert_not(version_gate_admits(&gate, &withdraw));
    cr_assert_eq(version_gate_refuse(&gate, &refusal), PAWL_UNSUPPORTED);
    cr_assert(
        text_equal(refusal.failure.message, TEXT("the cell is finishing its upgrade: try again")));
}
