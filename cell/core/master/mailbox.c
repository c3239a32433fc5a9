#include "cell/core/master/mailbox.h"

void mailbox_attach(struct mailbox *mailbox, struct master_client *client)
{
    mailbox->client = client;
    mailbox->principal = master_principal_hold(&mailbox->context->frontend->admission,
                                               mailbox->session->origin.principal);
    LIST_INSERT_HEAD(&client->mailboxes, mailbox, in_client);
}

void mailbox_detach(struct mailbox *mailbox)
{
    LIST_REMOVE(mailbox, in_client);
    master_principal_let_go(mailbox->principal);
    mailbox->principal = NULL;
    mailbox->client = NULL;
}

void mailbox_notify(struct mailbox *mailbox, struct notice notice)
{
    if (mailbox->client == NULL) return;
    notice.session = mailbox->session->id;
    /* A notice about a handle or the session keeps its place among the replies. A watch's changes
     * are what postponed replies wait for, and a cache's notices must stay ahead of renewals. */
    size_t before = mailbox->postponed.size;
    if (before == 0 || notice.type == NOTICE_CHANGES || notice.type == NOTICE_INVALIDATE ||
        notice.type == NOTICE_CURRENT) {
        reply_notice(mailbox_connection(mailbox), &notice);
        return;
    }
    notice_write(&mailbox->postponed, &notice);
    buffers_charge(mailbox_connection(mailbox), mailbox->postponed.size - before);
}

bool mailbox_is_congested(const struct mailbox *mailbox)
{
    return buffers_are_congested(&mailbox->context->frontend->buffers, mailbox_connection(mailbox));
}

void mailbox_postpone_reply(struct mailbox *mailbox, uint32_t id, struct bytes outcome)
{
    size_t before = mailbox->postponed.size;
    rpc_write_response_start(&mailbox->postponed, id);
    buffer_append(&mailbox->postponed, outcome.data, outcome.size);
    buffers_charge(mailbox_connection(mailbox), mailbox->postponed.size - before);
}

static void forget_postponed(struct mailbox *mailbox)
{
    buffers_refund(mailbox_connection(mailbox), mailbox->postponed.size);
    buffer_free(&mailbox->postponed);
}

void mailbox_send_postponed(struct mailbox *mailbox)
{
    if (mailbox->postponed.size == 0) return;
    reply_messages(mailbox_connection(mailbox), buffer_bytes(&mailbox->postponed));
    forget_postponed(mailbox);
}

void mailbox_start_repeating(struct mailbox *mailbox)
{
    mailbox->repeat_from = 1;
    mailbox_go_on_repeating(mailbox);
}

void mailbox_go_on_repeating(struct mailbox *mailbox)
{
    struct handles *handles = mailbox->context->handles;
    while (mailbox->repeat_from != 0 && mailbox->postponed.size == 0 &&
           !mailbox_is_congested(mailbox)) {
        mailbox->repeat_from =
            handles_report_session(handles, mailbox->session->id, mailbox->repeat_from);
        struct consequences report = handles_consequences(handles);
        for (size_t i = 0; i < report.notices.count; i++)
            mailbox_notify(mailbox, report.notices.items[i]);
    }
}

void mailbox_clear(struct mailbox *mailbox)
{
    forget_postponed(mailbox);
    mailbox->repeat_from = 0;
}
