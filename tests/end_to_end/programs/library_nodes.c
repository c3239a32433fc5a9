/* What cell version 2 lets libpawl do with nodes. The path is an empty directory. */
#include "library_checks.h"

#include <stddef.h>

static const struct pawl_result *result_of(struct pawl_call *call)
{
    return pawl_call_result(call);
}

static struct pawl_session *log_in(const char *login)
{
    struct pawl_session *session;
    OK(pawl_connect(PAWL_CLIENT_OPTIONS(.timeout_ms = 50000, .login = login), NULL, &session));
    return session;
}

static enum pawl_status transact_once(struct pawl_session *session,
                                      struct pawl_transaction *transaction, struct pawl_call **call)
{
    enum pawl_status status = pawl_transact(session, transaction, NULL, call);
    pawl_transaction_free(transaction);
    return status;
}

static void a_file_takes_children_and_writes_give_their_stats(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    const char *file = under(path, "file");
    struct pawl_call *call;
    OK(pawl_node_create(session, file, NULL, 0,
                        PAWL_OPTIONS(.flags = PAWL_NULL_CONTENTS | PAWL_WITH_STAT), &call));
    REQUIRE(result_of(call)->stat->marks == PAWL_IS_NULL);
    REQUIRE(result_of(call)->stat->instance == result_of(call)->revision);
    pawl_call_free(call);
    EXPECT(PAWL_NOT_DIRECTORY, pawl_node_list(session, file, NULL, NULL));
    OK(pawl_node_create(session, under(file, "n"), NULL, 0,
                        PAWL_OPTIONS(.flags = PAWL_SEQUENTIAL | PAWL_TEN_DIGITS), &call));
    REQUIRE(strcmp(result_of(call)->path, under(file, "n0000000000")) == 0);
    pawl_call_free(call);
    OK(pawl_node_set(session, file, "v", 1, PAWL_OPTIONS(.flags = PAWL_WITH_STAT), &call));
    REQUIRE(result_of(call)->stat->marks == 0 && result_of(call)->stat->length == 1);
    pawl_call_free(call);
    OK(pawl_node_list(session, file, PAWL_OPTIONS(.flags = PAWL_WITH_STAT), &call));
    REQUIRE(result_of(call)->count == 1 && result_of(call)->stat->child_count == 1);
    pawl_call_free(call);
    finish(session);
}

static void a_generation_guards_writes_and_a_check_runs_in_order(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    const char *file = under(path, "file");
    OK(pawl_node_create(session, file, "1", 1, NULL, NULL));
    OK(pawl_node_set(session, file, "2", 1, PAWL_OPTIONS(.generation = 1), NULL));
    EXPECT(PAWL_WRONG_REVISION,
           pawl_node_set(session, file, "x", 1, PAWL_OPTIONS(.generation = 1), NULL));
    EXPECT(PAWL_WRONG_REVISION,
           pawl_node_delete(session, file, PAWL_OPTIONS(.flags = PAWL_IF_GENERATION), NULL));
    for (uint64_t generation = 2; generation <= 3; generation++) {
        struct pawl_transaction *transaction = pawl_transaction_create();
        pawl_transaction_then(transaction, PAWL_DO_SET, file, "3", 1, 0, 0);
        pawl_transaction_then(transaction, PAWL_DO_CHECK, file, NULL, 0, 0, 0);
        pawl_transaction_with(transaction, PAWL_OPTIONS(.generation = generation));
        struct pawl_call *call;
        EXPECT(generation == 3 ? PAWL_OK : PAWL_WRONG_REVISION,
               transact_once(session, transaction, &call));
        REQUIRE(result_of(call)->detail == (generation == 3 ? 0 : 2));
        pawl_call_free(call);
    }
    struct pawl_handle *handle;
    OK(pawl_open(session, file, PAWL_OPTIONS(.flags = PAWL_WRITE), &handle, NULL));
    EXPECT(PAWL_WRONG_REVISION,
           pawl_set_contents(handle, "x", 1, PAWL_OPTIONS(.generation = 2), NULL));
    OK(pawl_delete(handle, PAWL_OPTIONS(.generation = 3), NULL));
    finish(session);
}

static void a_guard_a_lifetime_or_a_list_is_never_dropped(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    const char *file = under(path, "file");
    const struct pawl_acl_entry entry = {"world", "anyone", PAWL_MAY_READ};
    const struct pawl_options *misplaced[] = {
        PAWL_OPTIONS(.generation = 1), PAWL_OPTIONS(.ttl_ms = 1),
        PAWL_OPTIONS(.acl_list = &entry, .acl_list_count = 1)};
    struct pawl_agent *agent;
    OK(pawl_agent_open(pawl_session_client(session), NULL, &agent));
    for (size_t i = 0; i < sizeof misplaced / sizeof misplaced[0]; i++) {
        struct pawl_handle *handle;
        EXPECT(PAWL_INVALID, pawl_lock(session, file, misplaced[i], &handle, NULL));
        EXPECT(PAWL_INVALID, pawl_queue_put(agent, file, "x", 1, misplaced[i], NULL));
        struct pawl_transaction *transaction = pawl_transaction_create();
        pawl_transaction_then(transaction, i == 0 ? PAWL_DO_CREATE : PAWL_DO_SET, file, NULL, 0,
                              PAWL_CREATE, 0);
        pawl_transaction_with(transaction, misplaced[i]);
        EXPECT(PAWL_INVALID, transact_once(session, transaction, NULL));
    }
    pawl_agent_close(agent);
    EXPECT(PAWL_BAD_ACL_LIST,
           pawl_node_create(session, file, NULL, 0, PAWL_OPTIONS(.acl_list = &entry), NULL));
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_then(transaction, PAWL_DO_CREATE, file, NULL, 0, 0, 0);
    pawl_transaction_with(transaction, PAWL_OPTIONS(.if_revision = 1));
    EXPECT(PAWL_INVALID, transact_once(session, transaction, NULL));
    REQUIRE(strstr(pawl_message(), "if_revision") != NULL);
    struct pawl_watch *watch;
    EXPECT(PAWL_INVALID,
           pawl_watch_open(session, file, PAWL_OPTIONS(.flags = PAWL_IN_ORDER), &watch, NULL));
    EXPECT(PAWL_NOT_FOUND, pawl_node_stat(session, file, NULL, NULL));

    /* A program of the first release has shorter options, with anything after them. */
    struct pawl_options former = {.size = offsetof(struct pawl_options, generation),
                                  .generation = 7};
    OK(pawl_node_create(session, file, NULL, 0, &former, NULL));
    finish(session);
}

static void a_container_goes_after_a_child_whose_time_has_run_out(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    const char *container = under(path, "container");
    OK(pawl_node_create(session, container, NULL, 0, PAWL_OPTIONS(.lifetime = PAWL_CONTAINER),
                        NULL));
    struct pawl_call *call;
    OK(pawl_node_create(session, under(container, "brief"), NULL, 0,
                        PAWL_OPTIONS(.ttl_ms = 50, .flags = PAWL_WITH_STAT), &call));
    REQUIRE(result_of(call)->stat->lifetime == PAWL_WITH_TTL &&
            result_of(call)->stat->ttl_ms == 50);
    pawl_call_free(call);
    await_absence(session, container);
    finish(session);
}

static void a_list_admits_only_its_login_until_it_is_replaced(const char *path)
{
    struct pawl_session *owner = log_in("ada:one"), *other = log_in("ada:two");
    const char *file = under(path, "file");
    const struct pawl_acl_entry list[] = {{"auth", NULL, PAWL_MAY_ALL},
                                          {"world", "anyone", PAWL_MAY_READ}};
    OK(pawl_node_create(owner, file, "v", 1, PAWL_OPTIONS(.acl_list = list, .acl_list_count = 1),
                        NULL));
    EXPECT(PAWL_DENIED, pawl_node_get(other, file, NULL, NULL));
    struct pawl_transaction *transaction = pawl_transaction_create();
    pawl_transaction_then(transaction, PAWL_DO_SET_ACL_LIST, file, NULL, 0, 0, 0);
    pawl_transaction_with(transaction, PAWL_OPTIONS(.flags = PAWL_IF_GENERATION, .acl_list = list,
                                                    .acl_list_count = 2));
    EXPECT(PAWL_DENIED, pawl_transact(other, transaction, NULL, NULL));
    OK(pawl_transact(owner, transaction, NULL, NULL));
    EXPECT(PAWL_WRONG_REVISION, transact_once(owner, transaction, NULL));
    EXPECT(PAWL_DENIED, pawl_node_set(other, file, "x", 1, NULL, NULL));
    struct pawl_call *call;
    OK(pawl_read(other, &(struct pawl_query){file, PAWL_DO_GET_ACL_LIST}, 1, NULL, &call));
    const struct pawl_node *node = result_of(call)->nodes[0];
    REQUIRE(node->acl_list_count == 2 && strcmp(node->acl_list[0].id, "ada:x") == 0);
    REQUIRE(strcmp(node->acl_list[1].scheme, "world") == 0 &&
            node->acl_list[1].rights == PAWL_MAY_READ);
    pawl_call_free(call);
    finish(owner);
    finish(other);
}

static void one_read_answers_each_query_on_its_own(const char *path)
{
    struct pawl_session *session = connect_with(NULL);
    const char *file = under(path, "a/b");
    OK(pawl_node_create(session, file, "v", 1,
                        PAWL_OPTIONS(.flags = PAWL_PARENTS, .lifetime = PAWL_WITH_SESSION), NULL));
    const struct pawl_query queries[] = {{file, PAWL_DO_GET},
                                         {under(path, "absent"), PAWL_DO_STAT},
                                         {"/pawl/acl/admin", PAWL_DO_GET},
                                         {path, PAWL_DO_LIST_NAMES},
                                         {path, PAWL_DO_COUNT},
                                         {path, PAWL_DO_LIST_OWNED}};
    struct pawl_call *call;
    OK(pawl_read(session, queries, 6, NULL, &call));
    const struct pawl_node *const *nodes = result_of(call)->nodes;
    REQUIRE(result_of(call)->count == 6 && strcmp(nodes[0]->contents, "v") == 0);
    REQUIRE(nodes[1]->status == PAWL_NOT_FOUND && nodes[2]->status == PAWL_DENIED);
    REQUIRE(strcmp(nodes[3]->contents, "a\n") == 0 && nodes[4]->descendants == 2);
    REQUIRE(strcmp(nodes[5]->contents, under(path, "a/b\n")) == 0);
    pawl_call_free(call);
    EXPECT(PAWL_INVALID,
           pawl_read(session, &(struct pawl_query){file, PAWL_DO_DELETE}, 1, NULL, NULL));
    EXPECT(PAWL_OVER_LIMIT, pawl_read(session, queries, SIZE_MAX, NULL, NULL));
    finish(session);
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        CHECK(a_file_takes_children_and_writes_give_their_stats),
        CHECK(a_generation_guards_writes_and_a_check_runs_in_order),
        CHECK(a_guard_a_lifetime_or_a_list_is_never_dropped),
        CHECK(a_container_goes_after_a_child_whose_time_has_run_out),
        CHECK(a_list_admits_only_its_login_until_it_is_replaced),
        CHECK(one_read_answers_each_query_on_its_own),
        {0},
    };
    return run_check(checks, argc, argv);
}
