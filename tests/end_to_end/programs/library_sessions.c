/* Sessions that are resumed, renewed on request, or logged in. The path is an empty directory. */
#include "library_checks.h"

#include <sched.h>

static const char secret[PAWL_SECRET_SIZE] = "sixteen bytes..";

static void make_owned(struct pawl_session *session, const char *path)
{
    OK(pawl_node_create(session, path, NULL, 0, PAWL_OPTIONS(.lifetime = PAWL_WITH_SESSION), NULL));
}

static void only_its_secret_resumes_a_session_and_fences_the_former_user(const char *path)
{
    const char *file = under(path, "owned");
    struct pawl_session *first = connect_with(PAWL_SESSION_OPTIONS(.secret = secret)), *refused;
    uint64_t id = pawl_session_id(first);
    EXPECT(PAWL_INVALID, pawl_connect(NULL, PAWL_SESSION_OPTIONS(.resume = id), &refused));
    EXPECT(PAWL_SESSION_EXPIRED,
           pawl_connect(NULL, PAWL_SESSION_OPTIONS(.resume = id, .secret = "another sixteen."),
                        &refused));
    make_owned(first, file);

    const struct pawl_session_options *resuming =
        PAWL_SESSION_OPTIONS(.resume = id, .secret = secret);
    struct pawl_session *second = connect_with(resuming);
    REQUIRE(pawl_session_id(second) == id);
    EXPECT(PAWL_SESSION_MOVED, pawl_node_stat(first, file, NULL, NULL));
    EXPECT(PAWL_SESSION_MOVED, pawl_session_state(first));
    pawl_session_close(first, NULL, NULL);
    pawl_session_abandon(second);

    struct pawl_session *third = connect_with(resuming), *onlooker = connect_with(NULL);
    OK(pawl_node_set(third, file, "still here", 10, NULL, NULL));
    finish(third);
    EXPECT(PAWL_NOT_FOUND, pawl_node_stat(onlooker, file, NULL, NULL));
    struct pawl_agent *agent;
    EXPECT(PAWL_INVALID, pawl_agent_open(pawl_session_client(onlooker), resuming, &agent));
    finish(onlooker);
}

enum {
    KEPT = 20
};

static void sessions_live_only_while_their_caller_renews_them(const char *path)
{
    struct pawl_session *onlooker = connect_with(NULL), *sessions[KEPT + 1];
    struct pawl_client *client = pawl_session_client(onlooker);
    /* The last one outlasts the others' first lease, and is never renewed. */
    for (size_t i = 0; i <= KEPT; i++)
        OK(pawl_session_open(
            client,
            PAWL_SESSION_OPTIONS(.lease_ms = i < KEPT ? 3000 : 4000, .renews_on_request = 1), NULL,
            &sessions[i], NULL));
    const char *file = under(path, "neglected");
    make_owned(sessions[KEPT], file);
    struct pawl_watch *watch;
    OK(pawl_watch_open(onlooker, file, NULL, &watch, NULL));
    do OK(pawl_sessions_renew(sessions, KEPT));
    while (pawl_watch_next(watch, PAWL_OPTIONS(.timeout_ms = 100), NULL) == PAWL_TIMED_OUT);
    EXPECT(PAWL_NOT_FOUND, pawl_node_stat(onlooker, file, NULL, NULL));
    for (size_t i = 0; i < KEPT; i++) OK(pawl_node_stat(sessions[i], path, NULL, NULL));

    EXPECT(PAWL_SESSION_EXPIRED, pawl_node_stat(sessions[KEPT], path, NULL, NULL));
    uint64_t end_ms = pawl_session_lease_end_ms(sessions[0]);
    while (pawl_session_lease_end_ms(sessions[0]) == end_ms) {
        EXPECT(PAWL_SESSION_EXPIRED,
               pawl_sessions_renew((struct pawl_session *[]){sessions[KEPT], sessions[0]}, 2));
        OK(pawl_node_stat(sessions[0], path, NULL, NULL));
    }
    finish(onlooker);
}

static void count_done(void *count, struct pawl_call *call)
{
    (void)call;
    ++*(int *)count;
}

static void an_open_with_a_login_ends_once_however_it_is_cut_short(const char *path)
{
    (void)path;
    struct pawl_client *client;
    EXPECT(PAWL_BAD_CONFIG, pawl_client_open(PAWL_CLIENT_OPTIONS(.login = "hunter2"), &client));
    REQUIRE(strstr(pawl_message(), "hunter2") == NULL);
    OK(pawl_client_open(PAWL_CLIENT_OPTIONS(.login = "ada:one", .manual_dispatch = 1), &client));
    struct pawl_session *session;
    EXPECT(PAWL_INVALID,
           pawl_session_open(client, PAWL_SESSION_OPTIONS(.lease_ms = 1), NULL, &session, NULL));
    int done = 0;
    for (int i = 0; i < KEPT; i++) {
        struct pawl_call *call;
        EXPECT(PAWL_PENDING,
               pawl_session_open(client, NULL,
                                 PAWL_OPTIONS(.on_done = count_done, .context = &done), &session,
                                 &call));
        /* Once the session has an id, its login has left too. */
        while (i % 2 == 1 && pawl_session_id(session) == 0) sched_yield();
        enum pawl_status status = pawl_call_cancel(call);
        REQUIRE(status == PAWL_OK || status == PAWL_NOT_SENT);
        pawl_call_free(call);
        pawl_session_close(session, NULL, NULL);
    }
    pawl_client_close(client);
    REQUIRE(done == KEPT);
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        CHECK(only_its_secret_resumes_a_session_and_fences_the_former_user),
        CHECK(sessions_live_only_while_their_caller_renews_them),
        CHECK(an_open_with_a_login_ends_once_however_it_is_cut_short),
        {0},
    };
    return run_check(checks, argc, argv);
}
