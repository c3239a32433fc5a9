#include "client/core/locator/search.h"

static uint64_t now_ms(const struct master_search *search)
{
    return search->contacts->transport->runtime->now_ms;
}

static uint64_t timeout_ms(const struct master_search *search, enum locator_timeout which,
                           bool idle)
{
    return locator_timeout_ms(search->contacts->timeouts, which, idle, search->width - 1);
}

void master_search_begin(struct master_search *search)
{
    search->width = 1;
    search->first_epoch = search->cell->epoch;
    search->widened_ms = now_ms(search);
}

void master_search_ask_all(struct master_search *search)
{
    search->width = CLIENT_MAX_ADDRESSES;
}

/* A witness is a follower that has named the master, and will tell us of the next. While we have
 * one, asking more replicas adds nothing but handshakes. Returns until when that holds. */
static uint64_t witnessed_until_ms(const struct master_search *search,
                                   const struct replica_address *named, bool idle)
{
    if (named == NULL || named->refusal != PAWL_OK) return 0;
    /* A master that we fail to reach may only be swamped, so a witness is believed for a while. But
     * not if the master has answered and denied it, or another address may be the way to it. */
    bool reachable = named->failures == 0 && replica_address_is_proven(named);
    if (!reachable && (named->answers || address_book_has_alias(search->book))) return 0;
    uint64_t until_ms = 0;
    const struct contact *contact;
    TAILQ_FOREACH (contact, &search->contacts->all, entry) {
        if (!contact_is_spare(contact) || contact->address == named || !contact->follows ||
            contact->told_epoch != search->cell->epoch)
            continue;
        if (reachable) return CLIENT_NEVER;
        uint64_t word_ms = contact->link->heard_ms + timeout_ms(search, TIMEOUT_WITNESS, idle);
        until_ms = MAX(until_ms, word_ms);
    }
    return until_ms;
}

/* Drops the dials whose handshakes are not done yet, to spare those replicas the work. */
static void narrow(struct master_search *search, const struct replica_address *named)
{
    search->width = 1;
    struct contact *contact, *next;
    TAILQ_FOREACH_SAFE (contact, &search->contacts->all, entry, next)
        if (contact_is_spare(contact) && contact->link->replica == 0 && contact->address != named)
            contact_close(contact);
}

/* Returns when to widen next. */
static uint64_t widen(struct master_search *search, bool idle)
{
    struct address_book *book = search->book;
    if (search->width >= book->count) return CLIENT_NEVER;
    uint64_t due_ms = search->widened_ms + timeout_ms(search, TIMEOUT_WIDEN, idle);
    if (now_ms(search) < due_ms) return due_ms;
    search->width++;
    search->widened_ms = now_ms(search);
    /* All idle clients ask the heir first. If it keeps them waiting, they spread over the rest. */
    if (idle) book->next = client_random(search->contacts->transport->runtime) % book->count;
    return search->widened_ms + timeout_ms(search, TIMEOUT_WIDEN, idle);
}

/* Dials the address if its back-off is over. Otherwise brings `wake_ms` forward to that time. */
static bool try_address(struct master_search *search, struct replica_address *address, bool idle,
                        uint64_t *wake_ms)
{
    if (address == NULL || address->contact != NULL) return false;
    uint64_t retry_ms = address->retry_ms;
    /* A client with a link to one replica will hear of a new master there. */
    if (address->failures > 1 && !TAILQ_EMPTY(&search->contacts->all))
        retry_ms += timeout_ms(search, TIMEOUT_IDLE_REDIAL, idle);
    if (retry_ms > now_ms(search)) {
        *wake_ms = MIN(*wake_ms, retry_ms);
        return false;
    }
    /* The master that we had is counting down our lease. A new one starts it afresh. */
    bool had_it = search->cell->epoch == search->first_epoch &&
                  address == address_book_master(search->book, search->cell);
    contacts_dial(search->contacts, address, idle && !had_it);
    return true;
}

uint64_t master_search_step(struct master_search *search, bool idle)
{
    struct address_book *book = search->book;
    struct replica_address *named = address_book_master(book, search->cell);
    uint64_t wake_ms = witnessed_until_ms(search, named, idle);
    if (now_ms(search) < wake_ms)
        narrow(search, named);
    else
        wake_ms = widen(search, idle);
    if (search->contacts->master == NULL) try_address(search, named, idle, &wake_ms);

    size_t asked = 0;
    struct contact *contact;
    TAILQ_FOREACH (contact, &search->contacts->all, entry) {
        if (!contact_is_spare(contact)) continue;
        asked += contact->address != named;
        if (contact->state == CONTACT_READY)
            contact_listen(contact, timeout_ms(search, TIMEOUT_LISTEN, idle));
    }
    for (size_t i = 0; i < book->count && asked < search->width; i++)
        asked += try_address(search, book->items[book->next++ % book->count], idle, &wake_ms);
    return wake_ms;
}
