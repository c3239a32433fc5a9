#include "tests/simulation/stories/story.h"

#define ROLE "/pawl/acl/role.gateway"
#define SECRET text_bytes(TEXT("sixteen bytes..."))

TestSuite(acting, .timeout = 120);

/* A cell with an open root, in which "edge" and "spare" are gateways. Returns the administrator. */
static struct sim_session *start(uint64_t seed)
{
    struct sim_session *admin = story_connect(story_start((struct sim_options){.seed = seed}), 0);
    struct request request = {METHOD_SET_ACL, .path = TEXT("/"),
                              .set_acl.names = {TEXT("everyone"), TEXT("everyone")}};
    cr_assert_eq(story_wait(sim_submit(admin, NULL, request, 0)), PAWL_OK);
    cr_assert_eq(story_set(admin, ROLE, "edge\nspare\n"), PAWL_OK);
    return admin;
}

static struct sim_session *open_for(struct sim *cell, const char *client, const char *caller,
                                    uint64_t resume)
{
    struct sim_session *session = sim_session_start(
        sim_client_start(cell, client),
        (struct session_settings){.secret = SECRET, .resume = resume, .caller = text_of(caller)});
    story_wait(session->opening);
    return session;
}

Test(acting, a_gateway_that_loses_its_role_is_cut_off_and_its_lock_lasts_out_the_lease)
{
    struct sim_session *admin = start(51);
    struct sim *cell = admin->client->sim;
    struct sim_session *session = open_for(cell, "edge", "ann", 0);
    story_lock(session, "/primary");
    story_kill_master(cell);
    cr_assert_eq(story_set(session, "/note", "from ann"), PAWL_OK);

    cr_assert_eq(story_set(admin, ROLE, ""), PAWL_OK);
    sim_run(cell, SECOND);

    cr_assert_str_eq(story_get(session, "/note"), "session_expired");
    cr_assert_eq(story_try_lock(admin, "/primary"), PAWL_LOCK_HELD);
    story_lock(admin, "/primary");
    sim_stop(cell);
}

Test(acting, a_session_moves_between_gateways_and_to_its_caller_but_never_back)
{
    struct sim *cell = start(52)->client->sim;
    uint64_t id = open_for(cell, "edge", "ann", 0)->model->id;

    cr_assert_eq(open_for(cell, "spare", "bob", id)->opening->status, PAWL_DENIED);
    cr_assert_eq(open_for(cell, "spare", "", id)->opening->status, PAWL_DENIED);
    cr_assert_eq(open_for(cell, "bob", "ann", id)->opening->status, PAWL_DENIED);
    cr_assert_eq(open_for(cell, "spare", "ann", id)->opening->status, PAWL_OK);
    cr_assert_eq(open_for(cell, "ann", "", id)->opening->status, PAWL_OK);
    cr_assert_eq(open_for(cell, "edge", "ann", id)->opening->status, PAWL_DENIED);
    sim_stop(cell);
}
