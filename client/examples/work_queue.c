/* Squares the numbers that `pawl queue put /squares/queue N` adds, until none has come for a
 * second. Run as many as you like: a result appears in the same step that removes its item, so only
 * once. */
#include <pawl.h>
#include <stdio.h>
#include <stdlib.h>

static enum pawl_status work_on(struct pawl_agent *agent, const struct pawl_item *item)
{
    double number = strtod(item->contents, NULL);
    char square[32];
    int size = snprintf(square, sizeof square, "%g", number * number);
    struct pawl_transaction *result = pawl_transaction_create();
    pawl_transaction_then(result, PAWL_DO_CREATE, "/squares/results/", square, (size_t)size,
                          PAWL_SEQUENTIAL | PAWL_PARENTS, PAWL_PERMANENT);
    enum pawl_status status = pawl_queue_finish(agent, item, result, NULL);
    pawl_transaction_free(result);
    /* We were too slow, and the item has gone to another worker. */
    return status == PAWL_NOT_HOLDER ? PAWL_OK : status;
}

int main(void)
{
    struct pawl_client *client;
    struct pawl_agent *agent = NULL;
    enum pawl_status status = pawl_client_open(NULL, &client);
    if (status == PAWL_OK) status = pawl_agent_open(client, NULL, &agent);
    while (status == PAWL_OK) {
        struct pawl_item *item;
        status = pawl_queue_take(agent, "/squares/queue", PAWL_OPTIONS(.timeout_ms = 1000), &item);
        if (status == PAWL_OK) status = work_on(agent, item);
        pawl_item_free(item);
    }
    if (status != PAWL_TIMED_OUT) fprintf(stderr, "stopped: %s\n", pawl_message());
    pawl_agent_close(agent);
    pawl_client_close(client);
    return status != PAWL_TIMED_OUT;
}
