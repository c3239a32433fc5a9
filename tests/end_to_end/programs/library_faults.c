/* libpawl while its cell is harmed. */
#include "tests/end_to_end/programs/library_checks.h"

enum {
    CREATES = 100000,
    KILLS = 3,
    AHEAD = 10000,
};

static void check_created(struct pawl_call *call, const char *prefix, size_t place)
{
    char expected[PAWL_MAX_PATH + 32];
    snprintf(expected, sizeof expected, "%s%020zu", prefix, place);
    OK(pawl_call_wait(call, PAWL_FOREVER));
    REQUIRE(strcmp(pawl_call_result(call)->path, expected) == 0);
    pawl_call_free(call);
}

/* It does not wait for the kills as ask_for would, so that they meet requests in flight; but it
 * holds each last stretch back until the kill is done, so that none comes too late. */
static void pipelined_creates_apply_once_and_in_order_through_three_fail_overs(const char *path)
{
    static struct pawl_call *calls[CREATES];
    struct pawl_session *session = connect_with(NULL);
    char prefix[PAWL_MAX_PATH];
    snprintf(prefix, sizeof prefix, "%s/", path);
    OK(pawl_node_create(session, path, NULL, 0, PAWL_OPTIONS(.flags = PAWL_DIRECTORY), NULL));
    size_t stretch = CREATES / KILLS;
    for (size_t i = 0; i < CREATES + AHEAD; i++) {
        if (i % stretch == 0 && i / stretch < KILLS) ask_for("find the master");
        if (i % stretch == AHEAD && i / stretch < KILLS) dprintf(STDOUT_FILENO, "kill it\n");
        if (i % stretch == stretch - 1 && i / stretch < KILLS) REQUIRE(getchar() == '\n');
        const struct pawl_options *options = PAWL_OPTIONS(.flags = PAWL_SEQUENTIAL, .pipelined = 1);
        if (i < CREATES)
            EXPECT(PAWL_PENDING, pawl_node_create(session, prefix, NULL, 0, options, &calls[i]));
        if (i >= AHEAD) check_created(calls[i - AHEAD], prefix, i - AHEAD);
    }
    struct pawl_call *call;
    OK(pawl_node_stat(session, path, NULL, &call));
    REQUIRE(pawl_call_result(call)->stat->child_count == CREATES);
    pawl_call_free(call);
    finish(session);
}

static void a_handle_its_lock_a_waiter_and_a_watch_outlive_the_master(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_handle *held, *next;
    struct pawl_watch *watch;
    struct pawl_call *won, *waiting, *change;
    OK(pawl_lock(session, path, NULL, &held, &won));
    pawl_lock(session, path, PAWL_OPTIONS(.pipelined = 1), &next, &waiting);
    OK(pawl_watch_open(session, path, NULL, &watch, NULL));
    ask_for("kill the master");
    OK(pawl_set_contents(held, "x", 1, PAWL_OPTIONS(.flags = PAWL_IF_HOLDING), NULL));
    OK(pawl_check_sequencer(session, pawl_call_result(won)->sequencer, NULL, NULL));
    OK(pawl_watch_next(watch, NULL, &change));
    REQUIRE(pawl_call_result(change)->changes[0]->type == PAWL_CHANGED);
    EXPECT(PAWL_PENDING, pawl_call_wait(waiting, 0));
    OK(pawl_release(held, NULL, NULL));
    collect(PAWL_OK, waiting);
    pawl_call_free(won);
    pawl_call_free(change);
    finish(session);
}

static void post_on_expiry(void *expired, const struct pawl_event *event)
{
    if (event->type == PAWL_EVENT_EXPIRED) sem_post(expired);
}

static void a_handle_of_an_expired_session_never_works(const char *path)
{
    sem_t expired;
    sem_init(&expired, 0, 0);
    struct pawl_session *session =
        connect_with(PAWL_SESSION_OPTIONS(.lease_ms = 1000, .grace_ms = 1000,
                                          .on_event = post_on_expiry, .event_context = &expired));
    struct pawl_handle *held;
    OK(pawl_lock(session, path, PAWL_OPTIONS(.lock_delay_ms = PAWL_NO_LOCK_DELAY), &held, NULL));
    ask_for("pause the cell");
    sem_wait(&expired);
    ask_for("resume the cell");
    EXPECT(PAWL_SESSION_EXPIRED, pawl_holding(held, NULL));
    EXPECT(PAWL_SESSION_EXPIRED, pawl_set_contents(held, "x", 1, NULL, NULL));
    struct pawl_session *successor = connect_with(NULL);
    OK(pawl_lock(successor, path, NULL, &held, NULL));
    finish(successor);
    finish(session);
}

static void a_late_change_can_be_collected_and_one_not_sent_never_happens(const char *path)
{
    struct pawl_session *session = connect_with(PAWL_SESSION_OPTIONS(.lease_ms = 60000));
    struct pawl_call *late, *read;
    const struct pawl_options *hurried = PAWL_OPTIONS(.timeout_ms = 200);
    ask_for("pause the cell");
    EXPECT(PAWL_PENDING, pawl_node_create(session, path, "late", 4, hurried, &late));
    /* A change does not leave while a read before it is unanswered. */
    pawl_node_get(session, path, PAWL_OPTIONS(.pipelined = 1), &read);
    EXPECT(PAWL_NOT_SENT, pawl_node_delete(session, path, hurried, NULL));
    ask_for("resume the cell");
    collect(PAWL_OK, late);
    collect(PAWL_OK, read);
    OK(pawl_node_get(session, path, NULL, NULL));
    finish(session);
}

/* As a daemon does, it names its config by a relative path and then leaves that folder. */
static void a_new_certificate_is_used_at_the_next_dial_wherever_the_program_is(const char *path)
{
    struct pawl_session *session;
    struct pawl_handle *held;
    ask_for("issue a certificate");
    OK(pawl_connect(PAWL_CLIENT_OPTIONS(.config = "ada/client.conf", .timeout_ms = 50000),
                    PAWL_SESSION_OPTIONS(.lease_ms = 60000), &session));
    REQUIRE(chdir("/") == 0);
    OK(pawl_lock(session, path, NULL, &held, NULL));
    ask_for("revoke it and issue another");
    /* Calls are refused until a dial has used the new one. */
    uint64_t until_ms = pawl_now_ms() + 30000;
    enum pawl_status status;
    while ((status = pawl_get_stat(held, NULL, NULL)) == PAWL_DENIED && pawl_now_ms() < until_ms)
        continue;
    OK(status);
    OK(pawl_set_contents(held, "x", 1, PAWL_OPTIONS(.flags = PAWL_IF_HOLDING), NULL));
    finish(session);
}

static void an_operator_can_survey_verify_back_up_and_hand_over(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    struct pawl_client *client = pawl_session_client(session);
    struct pawl_call *call;
    OK(pawl_node_create(session, path, "x", 1, NULL, NULL));
    OK(pawl_cell_verify(client, NULL, &call));
    REQUIRE(pawl_call_result(call)->succeeded && pawl_call_result(call)->cell->count == 3);
    uint32_t master = pawl_call_result(call)->cell->master;
    pawl_call_free(call);

    size_t size = 0;
    uint64_t part = 0;
    for (bool more = true; more; pawl_call_free(call)) {
        OK(pawl_cell_backup(client, part, NULL, &call));
        size += pawl_call_result(call)->contents_size;
        part = pawl_call_result(call)->position;
        more = pawl_call_result(call)->more;
    }
    REQUIRE(size > strlen(path));

    OK(pawl_cell_handover(client, master % 3 + 1, NULL, &call));
    REQUIRE(pawl_call_result(call)->cell->master == master % 3 + 1);
    pawl_call_free(call);
    ask_for("kill the master");
    OK(pawl_node_get(session, path, NULL, NULL));
    OK(pawl_cell_status(client, NULL, &call));
    const struct pawl_cell *cell = pawl_call_result(call)->cell;
    size_t unreachable = 0;
    for (size_t i = 0; i < cell->count; i++) unreachable += cell->replicas[i]->status != PAWL_OK;
    REQUIRE(cell->count == 3 && unreachable == 1);
    pawl_call_free(call);
    finish(session);
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        CHECK(pipelined_creates_apply_once_and_in_order_through_three_fail_overs),
        CHECK(a_handle_its_lock_a_waiter_and_a_watch_outlive_the_master),
        CHECK(a_handle_of_an_expired_session_never_works),
        CHECK(a_late_change_can_be_collected_and_one_not_sent_never_happens),
        CHECK(a_new_certificate_is_used_at_the_next_dial_wherever_the_program_is),
        CHECK(an_operator_can_survey_verify_back_up_and_hand_over),
        {0},
    };
    return run_check(checks, argc, argv);
}
