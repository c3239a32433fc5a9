/* client/recipes/queue_steps.h: a queue's claimed items and its transactions, which the blocking
 * calls and the steps of pawl_queues.h share. An item is a directory that holds its value, and a
 * claim is its one child, so a listing shows which are free and how often each has been tried. */
#pragma once

#include "common/base/bytes.h"

#include <pawl.h>

/* PAWL_INVALID, with a message, unless the paths of that queue's items and claims would fit. */
enum pawl_status queue_check_path(const char *directory);
/* The path of one of the queue's nodes, for the caller to free. */
char *queue_path(const char *directory, const char *name);

/* The item that a transaction's last operation claimed or read, or NULL. */
const struct pawl_node *queue_claimed_node(const struct pawl_result *result);
/* For the `node` that a claim at that revision read. Nobody asks for the session unless an agent
 * made the claim. */
struct pawl_item *queue_make_item(const struct pawl_node *node, uint64_t revision,
                                  uint64_t session);
uint64_t queue_item_session(const struct pawl_item *item);

struct pawl_transaction *queue_make_take(const char *directory);
void queue_add_put(struct pawl_transaction *transaction, const char *directory,
                   struct bytes contents);
/* As pawl_transaction_settle, but the caller must see that a moved item stays as protected. */
enum pawl_status queue_add_settlement(struct pawl_transaction *transaction,
                                      const struct pawl_item *item, enum pawl_settlement settlement,
                                      const char *directory);
