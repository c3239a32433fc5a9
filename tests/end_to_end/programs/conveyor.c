/* Both ends of the queue /queue.
 *
 *   conveyor put PREFIX COUNT BOUND   puts PREFIX0, PREFIX1 and so on.
 *   conveyor work                     for ever; each completion makes /done/VALUE-NUMBER.
 *   conveyor give-up                  checks that a deadline, and another thread, end each wait.
 */
#include "tests/end_to_end/programs/ordered.h"

#include <pthread.h>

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
    else
        give_up(agent);
    pawl_agent_close(agent);
    pawl_client_close(client);
    return 0;
}
