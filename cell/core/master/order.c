#include "cell/core/master/order.h"

#include <sys/param.h>

void session_order_init(struct session_order *own, struct mailbox *mailbox,
                        struct session_copies *copies)
{
    *own = (struct session_order){mailbox};
    session_changes_init(&own->changes, mailbox);
    session_reads_init(&own->reads, mailbox, &own->watches, copies);
    watch_set_init(&own->watches, mailbox);
}

/* Rule 1. */
static bool read_is_ready(const struct order *order, const struct session_order *own)
{
    const struct waiting_read *read = TAILQ_FIRST(&own->reads.waiting);
    return read != NULL && read_barrier_has_passed(order->barrier, read->barrier) &&
           read->request.number <= own->mailbox->session->results.applied;
}

/* Rule 2. */
static uint64_t last_change_allowed(const struct session_order *own)
{
    const struct waiting_read *read = TAILQ_FIRST(&own->reads.waiting);
    return read != NULL ? read->request.number : UINT64_MAX;
}

bool order_on_change(const struct order *order, struct session_order *own,
                     const struct rpc_message *message, const struct request *request)
{
    return changes_on_request(order->changes, &own->changes, message, request,
                              last_change_allowed(own));
}

void order_retry_changes(const struct order *order, struct session_order *own)
{
    changes_retry(order->changes, &own->changes, last_change_allowed(own));
}

void order_on_read(const struct order *order, struct session_order *own,
                   const struct rpc_message *message, const struct request *request)
{
    /* A read that names a change which has not come would wait for ever. */
    if (request->number > changes_last_number(&own->changes))
        reply_status(mailbox_connection(own->mailbox), message->id, PAWL_OUT_OF_ORDER, 0);
    else
        reads_add(order->reads, &own->reads, message, request);
}

/* Rule 4. */
void order_reply_to_change(const struct order *order, struct session_order *own, uint32_t id,
                           enum method method, struct bytes outcome)
{
    bool after_watches = method == METHOD_TRANSACT && !RB_EMPTY(&own->watches.by_id);
    if (after_watches) own->postponed_revision = handles_revision(order->changes->context->handles);
    if (after_watches || own->mailbox->postponed.size > 0)
        mailbox_postpone_reply(own->mailbox, id, outcome);
    else
        reply_outcome(mailbox_connection(own->mailbox), id, outcome);
}

bool order_has_output(const struct session_order *own)
{
    return own->reads.count > 0 || !TAILQ_EMPTY(&own->watches.awake) ||
           own->mailbox->postponed.size > 0 || own->mailbox->repeat_from != 0 ||
           own->watches.owes_watched;
}

/* Rule 5. */
static void send_watched(const struct order *order, struct session_order *own, size_t *effort)
{
    if (!own->watches.owes_watched || own->mailbox->postponed.size > 0) return;
    if (watches_feed(order->watches, &own->watches, effort))
        watches_send_watched(order->watches, &own->watches);
}

bool order_send(const struct order *order, struct session_order *own, size_t *effort)
{
    struct mailbox *mailbox = own->mailbox;
    if (mailbox_is_congested(mailbox)) return false;
    const struct connection *connection = &mailbox_connection(mailbox)->connection;
    size_t unsent = connection_unsent(connection);
    bool caught_up = watches_feed(order->watches, &own->watches, effort);
    if (mailbox->postponed.size > 0 && watches_have_reached(&own->watches, own->postponed_revision))
        mailbox_send_postponed(mailbox);
    mailbox_go_on_repeating(mailbox);

    /* Rule 3. The first read is answered even if the watches have just used up the connection's
     * room, or a busy watch would starve the session's reads. A read may add a watch. */
    bool answered = false;
    while (caught_up && read_is_ready(order, own)) {
        size_t spent = reads_answer_first(order->reads, &own->reads);
        *effort -= MIN(spent, *effort);
        answered = true;
        if (*effort == 0 || mailbox_is_congested(mailbox)) break;
        caught_up = watches_feed(order->watches, &own->watches, effort);
    }
    if (connection_unsent(connection) != unsent) watches_note_output(&own->watches);
    send_watched(order, own, effort);
    return answered;
}

void order_drop(const struct order *order, struct session_order *own, enum pawl_status status)
{
    /* Postponed replies are of changes that took effect, so a client that is there gets them. */
    if (status != PAWL_OK) mailbox_send_postponed(own->mailbox);
    mailbox_clear(own->mailbox);
    changes_drop(order->changes, &own->changes, status);
    reads_drop(&own->reads, status);
    watches_drop(order->watches, &own->watches);
}
