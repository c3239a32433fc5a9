/* Both ends of the queue /queue.
 *
 *   conveyor put PREFIX COUNT BOUND   puts PREFIX0, PREFIX1 and so on.
 *   conveyor work                     for ever; each completion makes /done/VALUE-NUMBER.
 *   conveyor give-up                  checks that a deadline, and another thread, end each wait.
 *   conveyor late                     at a line of input, takes with a deadline, and stays.
 *   conveyor steps                    has a hundred takers wait and work on one session.
 *   conveyor drain                    prints the items, with one request for each.
 */
#include "tests/end_to_end/programs/ordered.h"

#include <pthread.h>

#define STEPPING_TAKERS 100

static void put_all(struct pawl_agent *agent, const char *prefix, uint64_t count, uint32_t bound)
{
    for (uint64_t i = 0; i < count; i++) {
        struct name value = numbered(prefix, i);
        MUST(pawl_queue_put(agent, "/queue", value.text, strlen(value.text),
                            PAWL_OPTIONS(.limit = bound), NULL));
    }
}

static _Noreturn void work(struct pawl_agent *agent)
{
    for (;;) {
        struct pawl_item *item;
        MUST(pawl_queue_take(agent, "/queue", NULL, &item));
        char receipt[128];
        snprintf(receipt, sizeof receipt, "/done/%s-", item->contents);
        struct pawl_transaction *also = pawl_transaction_create();
        pawl_transaction_then(also, PAWL_DO_CREATE, receipt, NULL, 0, PAWL_SEQUENTIAL, 0);
        enum pawl_status status = pawl_queue_finish(agent, item, also, NULL);
        REQUIRE(status == PAWL_OK || status == PAWL_NOT_HOLDER || status == PAWL_OUTCOME_UNKNOWN);
        pawl_transaction_free(also);
        pawl_item_free(item);
    }
}

static void *poison_at_end_of_input(void *agent)
{
    while (getchar() != EOF) continue;
    pawl_agent_poison(agent);
    return NULL;
}

static void give_up(struct pawl_agent *agent)
{
    const struct pawl_options *briefly = PAWL_OPTIONS(.timeout_ms = 50);
    struct pawl_item *item;
    struct pawl_set *set;
    SAY("%s\n", pawl_status_name(pawl_queue_take(agent, "/queue", briefly, &item)));
    SAY("%s\n", pawl_status_name(pawl_fetch_next(agent, "/versions", 0, briefly, &set)));
    SAY("%s\n", pawl_status_name(pawl_wait(agent, "/never", PAWL_UNTIL_EXISTS, 0, briefly, NULL)));
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, poison_at_end_of_input, agent) == 0);
    SAY("%s\n", pawl_status_name(pawl_queue_take(agent, "/queue", NULL, &item)));
    SAY("%s\n", pawl_status_name(pawl_members_next(agent, "/group", NULL, NULL, &set)));
    pthread_join(thread, NULL);
}

static void take_late(struct pawl_agent *agent)
{
    struct pawl_item *item;
    SAY("%s\n",
        pawl_status_name(pawl_queue_take(agent, "/queue", PAWL_OPTIONS(.flags = PAWL_TRY), &item)));
    REQUIRE(getchar() == '\n');
    SAY("%s\n",
        pawl_status_name(pawl_queue_take(agent, "/queue", PAWL_OPTIONS(.timeout_ms = 300), &item)));
    while (getchar() != EOF) continue;
}

/* Each page ends between an item and its claim, or has the claim alone. */
static size_t count_claims_by(struct pawl_agent *agent, uint64_t session)
{
    size_t count = 0;
    struct pawl_queue_page *page = NULL;
    do {
        struct pawl_queue_page *former = page;
        MUST(pawl_queue_list(
            agent, "/queue",
            PAWL_OPTIONS(.limit = 1, .after = former != NULL ? former->next : NULL), &page));
        pawl_queue_page_free(former);
        count += page->count == 1 && page->entries[0]->session == session;
    } while (page->next != NULL);
    pawl_queue_page_free(page);
    return count;
}

static bool settles(struct pawl_session *session, const struct pawl_item *item,
                    enum pawl_settlement how)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    MUST(
        pawl_transaction_settle(transaction, item, how, how == PAWL_SETTLE_MOVE ? "/moved" : NULL));
    struct pawl_call *call;
    MUST(pawl_transact(session, transaction, NULL, &call));
    bool succeeded = pawl_call_result(call)->succeeded;
    pawl_call_free(call);
    pawl_transaction_free(transaction);
    return succeeded;
}

static void take_by_steps(struct pawl_agent *agent)
{
    struct pawl_session *session = connected();
    struct {
        struct pawl_handle *place;
        struct pawl_call *call;
        struct pawl_item *item;
    } takers[STEPPING_TAKERS];
    for (size_t i = 0; i < STEPPING_TAKERS; i++)
        REQUIRE(pawl_queue_line_up(session, "/queue", PAWL_OPTIONS(.pipelined = 1),
                                   &takers[i].place, &takers[i].call) == PAWL_PENDING);
    for (size_t i = 0; i < STEPPING_TAKERS; i++) {
        struct name value = numbered("", i);
        struct pawl_transaction *put = pawl_transaction_create();
        MUST(pawl_transaction_put(put, "/queue", value.text, strlen(value.text)));
        MUST(pawl_transact(session, put, NULL, NULL));
        pawl_transaction_free(put);
        MUST(pawl_call_wait(takers[i].call, PAWL_FOREVER));
        pawl_call_free(takers[i].call);
        MUST(pawl_queue_claim(session, "/queue", NULL, &takers[i].call));
        MUST(pawl_close(takers[i].place, NULL, NULL));
        takers[i].item = pawl_queue_claimed(takers[i].call);
        pawl_call_free(takers[i].call);
        REQUIRE(takers[i].item != NULL && number_in(takers[i].item->contents) == i);
        REQUIRE(i + 1 == STEPPING_TAKERS || pawl_call_wait(takers[i + 1].call, 0) == PAWL_PENDING);
    }
    REQUIRE(count_claims_by(agent, pawl_session_id(session)) == STEPPING_TAKERS);
    for (size_t i = 0; i < STEPPING_TAKERS; i++) {
        enum pawl_settlement how = i <= PAWL_SETTLE_UNTRIED ? i : PAWL_SETTLE_FINISH;
        REQUIRE(settles(session, takers[i].item, how));
        REQUIRE(i > PAWL_SETTLE_UNTRIED || !settles(session, takers[i].item, how));
        pawl_item_free(takers[i].item);
    }
    MUST(pawl_session_close(session, NULL, NULL));
}

static void drain(void)
{
    struct pawl_session *session = connected();
    struct pawl_call *call;
    MUST(pawl_queue_claim(session, "/queue", NULL, &call));
    for (struct pawl_item *item; (item = pawl_queue_claimed(call)) != NULL; pawl_item_free(item)) {
        pawl_call_free(call);
        SAY("%s\n", item->contents);
        struct pawl_transaction *next = pawl_transaction_create();
        MUST(pawl_transaction_settle(next, item, PAWL_SETTLE_FINISH, NULL));
        pawl_transaction_then(next, PAWL_DO_TAKE, "/queue/items", NULL, 0, 0, 0);
        MUST(pawl_transact(session, next, NULL, &call));
        pawl_transaction_free(next);
    }
    pawl_call_free(call);
    MUST(pawl_session_close(session, NULL, NULL));
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    bool works = strcmp(argv[1], "work") == 0;
    struct pawl_client *client;
    struct pawl_agent *agent;
    MUST(pawl_client_open(NULL, &client));
    MUST(pawl_agent_open(client, PAWL_SESSION_OPTIONS(.lease_ms = works ? 1000 : 0), &agent));
    if (works) work(agent);
    if (argc == 5)
        put_all(agent, argv[2], number_in(argv[3]), (uint32_t)number_in(argv[4]));
    else if (strcmp(argv[1], "late") == 0)
        take_late(agent);
    else if (strcmp(argv[1], "steps") == 0)
        take_by_steps(agent);
    else if (strcmp(argv[1], "drain") == 0)
        drain();
    else
        give_up(agent);
    pawl_agent_close(agent);
    pawl_client_close(client);
    return 0;
}
