/* client/recipes/queue.h: what the pawl command needs of a queue beyond pawl_recipes.h. */
#pragma once

#include "client/recipes/queue_steps.h"

/* The session that the agent's claims go with, or NULL. It is valid until the agent's next call
 * that asks the cell. */
struct pawl_session *queue_claims_session(struct pawl_agent *agent);
/* As pawl_queue_release, for an item on which no work began: this claim then counts as no attempt.
 * A cell of version 1 refuses. */
enum pawl_status queue_release_untried(struct pawl_agent *agent, const struct pawl_item *item,
                                       const struct pawl_options *options);
