/* Under an external CA, a certificate proves a name and permits nothing. */
#include "common/api/lineage.h"
#include "tests/unit/cell/rig.h"

TestSuite(strangers, .timeout = 120);

static const struct request hello = {METHOD_HELLO, .hello.version = PROTOCOL_VERSION};
static const struct identity ada = {.name = "ada", .issued_us = 1, .is_external = true};
static const struct identity admin = {.name = "admin", .issued_us = 1, .is_external = true};

static bool was_closed(const struct client *client)
{
    return client->end->other->closed;
}

static enum pawl_status hello_from(struct node *node, struct identity identity)
{
    struct client client = client_open(node, identity);
    return client_call(&client, hello);
}

static void admit(struct client *administrator, const char *principals)
{
    struct request set = {METHOD_SET, .path = TEXT("/pawl/acl/admitted"), .flags = PAWL_CREATE,
                          .contents = text_bytes(text_of(principals))};
    cr_assert_eq(client_call(administrator, set), PAWL_OK);
}

static const char *address_of(uint32_t number)
{
    return rig_plan(RIG_NODES, number).members[number - 1].address.data;
}

static bool is_linked(struct node *node, uint64_t cell, uint32_t number, const char *certified)
{
    node->rig->certified = certified;
    struct client peer =
        client_open(node, (struct identity){true, number, cell, "peer", .is_external = true});
    rig_run(node->rig, 20);
    return !was_closed(&peer);
}

Test(strangers, they_take_no_place_from_principals_that_the_cell_knows)
{
    struct rig *rig = rig_start(1);
    struct node *node = rig_master(rig);
    struct client administrator = client_with_session(rig);
    admit(&administrator, "ada");
    replica_limit_clients(node->replica, 2, "its limit");
    struct identity eve = {.name = "eve", .is_external = true};
    struct client last = {0};
    for (int i = 0; i < FRONTEND_MAX_TURNED_AWAY; i++) last = client_open(node, eve);

    cr_assert_null(replica_on_opened(node->replica, NULL, &eve, false, rig->now_ms));
    cr_assert_eq(hello_from(node, ada), PAWL_OK);
    RIG_UNTIL(rig, was_closed(&last));
    rig_destroy(rig);
}

Test(strangers, they_cannot_keep_a_members_host_from_asking_to_rejoin)
{
    struct rig *rig = rig_start(3);
    struct node *node = rig_master(rig);
    struct identity eve = {.name = "eve", .is_external = true};
    struct identity blank = {.is_external = true};
    for (int i = 0; i < FRONTEND_MAX_TURNED_AWAY; i++) client_open(node, eve);
    rig->certified = "elsewhere:1";
    cr_assert_null(replica_on_opened(node->replica, NULL, &blank, false, rig->now_ms));

    rig->certified = address_of(2);
    struct client last = {0};
    for (int i = 0; i < FRONTEND_REJOIN_PLACES; i++) last = client_open(node, blank);
    cr_assert_null(replica_on_opened(node->replica, NULL, &blank, false, rig->now_ms));
    struct request rejoin = {METHOD_REJOIN, .rejoin = {text_of(address_of(2)), 0, 77}};
    cr_assert_eq(client_call(&last, rejoin), PAWL_OK);
    rig_destroy(rig);
}

Test(strangers, what_follows_a_hello_at_once_is_not_served)
{
    struct rig *rig = rig_start(1);
    struct client client = client_open(rig_master(rig), ada);
    client_send(&client, hello);
    client_send(&client, (struct request){METHOD_STATUS});

    cr_assert_eq(client_receive(&client, METHOD_HELLO), PAWL_DENIED);
    RIG_UNTIL(rig, was_closed(&client));
    cr_assert_eq(client.end->input.size, 0);
    rig_destroy(rig);
}

Test(strangers, one_whose_grant_is_on_its_way_is_not_refused)
{
    struct rig *rig = rig_start(3);
    struct client administrator = client_with_session(rig);
    struct client early = client_open(rig_follower(rig), ada);
    client_send(&early, hello);
    admit(&administrator, "ada");

    RIG_UNTIL(rig, was_closed(&early));
    cr_assert_eq(early.end->input.size, 0, "it was told that it is unknown");
    cr_assert_eq(hello_from(rig_follower(rig), ada), PAWL_OK);
    rig_destroy(rig);
}

Test(strangers, every_replica_drops_a_principal_that_is_no_longer_named)
{
    struct rig *rig = rig_start(3);
    struct client administrator = client_with_session(rig);
    admit(&administrator, "ada\nbob");
    rig_run(rig, 200);
    struct client gone = client_open(rig_follower(rig), ada);
    struct client kept = client_open(
        rig_follower(rig), (struct identity){.name = "bob", .issued_us = 1, .is_external = true});
    cr_assert(client_call(&gone, hello) == PAWL_OK && client_call(&kept, hello) == PAWL_OK);

    admit(&administrator, "bob");
    RIG_UNTIL(rig, was_closed(&gone));
    cr_assert_not(was_closed(&kept));
    rig_destroy(rig);
}

Test(strangers, a_newcomers_stand_in_state_makes_nobody_an_administrator)
{
    struct rig *rig = rig_create(1);
    struct format_plan plan = rig_plan(1, 2);
    plan.join = true;
    node_format(&rig->nodes[2], &plan);
    cr_assert_null(node_start(&rig->nodes[2]));

    /* Nor is it denied, since that would count towards a majority's refusal. */
    cr_assert_eq(hello_from(&rig->nodes[2], admin), PAWL_NOT_SENT);
    rig_destroy(rig);
}

Test(strangers, a_rescuer_whose_certificate_is_revoked_is_dropped)
{
    struct rig *rig = rig_create(1);
    rig->nodes[1].settings.frontend.rescue_admin = "ada";
    cr_assert_null(node_start(&rig->nodes[1]));
    struct client administrator = client_with_session(rig);
    struct client rescuer = client_open(rig_master(rig), ada);
    cr_assert_eq(client_call(&rescuer, hello), PAWL_OK);

    struct request revoke = {METHOD_REVOKE, .principal = TEXT("ada"), .revoke.issued_before_us = 2};
    cr_assert_eq(client_call(&administrator, revoke), PAWL_OK);
    rig_run(rig, 200);
    cr_assert(was_closed(&rescuer));
    cr_assert_eq(hello_from(rig_master(rig), ada), PAWL_DENIED);
    rig_destroy(rig);
}

Test(strangers, a_claim_to_be_a_replica_is_believed_only_from_the_right_host)
{
    struct rig *rig = rig_create(3);
    struct node *node = &rig->nodes[1];
    node->settings.peers.other_addresses = (const char *const[]){"listed:1"};
    node->settings.peers.other_address_count = 1;
    cr_assert_null(node_start(node));
    rig_run(rig, 20);

    cr_assert_not(is_linked(node, RIG_CELL, 2, "elsewhere:1"));
    cr_assert_not(is_linked(node, RIG_CELL, 2, address_of(3)));
    cr_assert_not(is_linked(node, RIG_CELL, 9, "elsewhere:1"));
    cr_assert(is_linked(node, RIG_CELL, 2, address_of(2)));
    cr_assert(is_linked(node, RIG_CELL, 9, address_of(3)));
    cr_assert(is_linked(node, RIG_CELL, 10, "listed:1"));

    cr_assert_not(is_linked(node, RIG_CELL, LINEAGE_SUCCESSOR_NUMBER, "elsewhere:1"));
    cr_assert_null(node->stopped);
    is_linked(node, RIG_CELL, LINEAGE_SUCCESSOR_NUMBER, address_of(3));
    cr_assert_not_null(node->stopped);
    rig_destroy(rig);
}
