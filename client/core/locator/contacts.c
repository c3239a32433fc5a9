#include "client/core/locator/contacts.h"

#include "common/base/invariant.h"

#include <stdlib.h>

/* A fail-over takes milliseconds, so this many retries wait for nothing. */
#define FREE_RETRIES 2

static uint64_t now_ms(const struct contacts *contacts)
{
    return contacts->transport->runtime->now_ms;
}

static uint64_t dial_deadline_ms(const struct contacts *contacts,
                                 const struct replica_address *address, bool idle)
{
    return now_ms(contacts) +
           locator_timeout_ms(contacts->timeouts, TIMEOUT_DIAL, idle, address->timeouts);
}

void contacts_dial(struct contacts *contacts, struct replica_address *address, bool idle)
{
    INVARIANT(address->contact == NULL);
    struct contact *contact = address->contact = memory_allocate(sizeof *contact);
    *contact = (struct contact){
        .contacts = contacts,
        .link = client_link_dial(contacts->transport, address->text, contacts->listener, contact),
        .address = address,
        .dialled_idle = idle,
        .deadline_ms = dial_deadline_ms(contacts, address, idle),
    };
    TAILQ_INSERT_TAIL(&contacts->all, contact, entry);
}

void contacts_expire(struct contacts *contacts)
{
    struct contact *contact, *next;
    TAILQ_FOREACH_SAFE (contact, &contacts->all, entry, next) {
        if (now_ms(contacts) < contact->deadline_ms) continue;
        contact->address->timeouts++;
        client_link_fail(contact->link, PAWL_NOT_SENT, TEXT("it did not answer in time"));
    }
}

uint64_t contacts_next_deadline_ms(const struct contacts *contacts)
{
    uint64_t next_ms = CLIENT_NEVER;
    const struct contact *contact;
    TAILQ_FOREACH (contact, &contacts->all, entry) next_ms = MIN(next_ms, contact->deadline_ms);
    return next_ms;
}

void contacts_hurry(struct contacts *contacts, struct replica_address *address)
{
    address->retry_ms = address->timeouts = 0;
    struct contact *contact = address->contact;
    if (contact == NULL || contact->state != CONTACT_DIALING) return;
    /* An idle client's dial has a place in the new master's queue, which is worth keeping. */
    uint64_t afresh_ms = dial_deadline_ms(contacts, address, contact->dialled_idle);
    contact->deadline_ms = contact->dialled_idle ? afresh_ms : MIN(contact->deadline_ms, afresh_ms);
}

bool contact_is_spare(const struct contact *contact)
{
    return contact != contact->contacts->master;
}

void contact_close(struct contact *contact)
{
    if (!contact->link->closed) client_link_close(contact->link);
    if (!contact_is_spare(contact)) contact->contacts->master = NULL;
    contact->address->contact = NULL;
    TAILQ_REMOVE(&contact->contacts->all, contact, entry);
    free(contact);
}

static void locate(struct contact *contact, uint64_t epoch, uint64_t wait_ms)
{
    INVARIANT(contact->state == CONTACT_READY);
    contact->state = CONTACT_LOCATING;
    contact->located_ms = now_ms(contact->contacts);
    struct request request = {
        .method = METHOD_LOCATE, .epoch = epoch, .locate.wait_ms = (uint32_t)wait_ms};
    client_link_ask(contact->link, &request, NULL, NULL);
}

void contact_ask(struct contact *contact)
{
    locate(contact, 0, 0);
}

void contact_listen(struct contact *contact, uint64_t wait_ms)
{
    locate(contact, contact->told_epoch, wait_ms);
    uint64_t answer_ms = locator_timeout_ms(contact->contacts->timeouts, TIMEOUT_ANSWER, false, 0);
    contact->deadline_ms = contact->located_ms + wait_ms + MAX(answer_ms, wait_ms);
}

void contact_on_view(struct contact *contact, const struct cell_view *view)
{
    struct replica_address *address = contact->address;
    /* Hello does not count, or a replica that greets and then fails would get no back-off. */
    if (contact->state != CONTACT_DIALING) address->failures = 0;
    address->replica = view->replica;
    address->answers = true;
    address->timeouts = 0;
    address->refusal = PAWL_OK;
    contact->state = CONTACT_READY;
    contact->deadline_ms = CLIENT_NEVER;
    contact->located_ms = now_ms(contact->contacts);
    contact->follows = view->master != 0 && view->master != view->replica;
    if (view->master != 0) contact->told_epoch = view->epoch;
}

void contacts_on_failure(struct contacts *contacts, struct replica_address *address,
                         enum pawl_status status, struct text reason)
{
    address->answers = false;
    address->refusal = status == PAWL_NOT_SENT ? PAWL_OK : status;
    free(address->reason);
    address->reason = text_copy(reason);
    address->retry_ms = now_ms(contacts);
    if (++address->failures <= FREE_RETRIES && address->refusal == PAWL_OK) return;
    uint64_t pause_ms =
        locator_timeout_ms(contacts->timeouts, TIMEOUT_REDIAL, false, address->failures);
    address->retry_ms = locator_back_off(contacts->transport->runtime, pause_ms / 2, pause_ms);
}
