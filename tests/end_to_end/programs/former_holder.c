/* Tries each recipe's write for a session that has been evicted, and prints the statuses.
 *
 *   former_holder connected   on the client of pawl_connect, with a plain agent.
 *   former_holder told        on a client of its own, with pawl_agent_act_for.
 */
#include "tests/end_to_end/programs/ordered.h"

#include <inttypes.h>

static void say(enum pawl_status status)
{
    SAY("%s\n", pawl_status_name(status));
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    bool is_told = strcmp(argv[1], "told") == 0;
    struct pawl_client *client = NULL;
    struct pawl_session *session;
    if (is_told) MUST(pawl_client_open(NULL, &client));
    MUST(is_told ? pawl_session_open(client, NULL, NULL, &session, NULL)
                 : pawl_connect(NULL, NULL, &session));
    struct pawl_agent *agent;
    MUST(pawl_agent_open(pawl_session_client(session), NULL, &agent));
    if (is_told) MUST(pawl_agent_act_for(agent, session));
    struct pawl_item *item, *other;
    MUST(pawl_queue_put(agent, "/queue", "a", 1, NULL, NULL));
    MUST(pawl_queue_take(agent, "/queue", NULL, &item));

    SAY("%" PRIu64 "\n", pawl_session_id(session));
    while (getchar() != EOF) continue;
    say(pawl_queue_put(agent, "/queue", "b", 1, NULL, NULL));
    say(pawl_publish(agent, "/config", &(struct pawl_entry){"file", "b", 1}, 1, NULL, NULL));
    if (is_told) {
        say(pawl_queue_move(agent, item, "/moved", NULL));
        say(pawl_queue_finish(agent, item, NULL, NULL));
        pawl_session_close(session, NULL, NULL);
        session = NULL;
        say(pawl_queue_release(agent, item, NULL));
        say(pawl_queue_take(agent, "/queue", NULL, &other));
    }
    pawl_item_free(item);
    pawl_agent_close(agent);
    pawl_session_close(session, NULL, NULL);
    pawl_client_close(client);
    return 0;
}
