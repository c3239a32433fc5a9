#include "client/core/locator/locator.h"

struct client_link *locator_master(const struct locator *locator)
{
    return locator->contacts.master != NULL ? locator->contacts.master->link : NULL;
}

static struct locator *locator_of(const struct contact *contact)
{
    return CONTAINER_OF(contact->contacts, struct locator, contacts);
}

static void close_contact(struct locator *locator, struct contact *contact)
{
    bool was_master = !contact_is_spare(contact);
    contact_close(contact);
    if (!was_master) return;
    locator->standby.dial_ms = CLIENT_NEVER;
    locator->listener.on_master_lost(locator->listener.context);
}

/* Any replica's view can add an address, but only a fresh one from the master can remove one. */
static void learn_members(struct locator *locator, const struct contact *contact,
                          const struct cell_view *view)
{
    struct known_cell *cell = &locator->cell;
    struct address_book *book = &locator->book;
    const struct contact *master = locator->contacts.master;
    if (view->members.count == 0 || view->members.count > CLIENT_MAX_ADDRESSES) return;
    bool fresh = known_cell_is_fresh(cell, view, master != NULL, contact == master);
    if (fresh) {
        known_cell_take_members(cell, view);
        address_book_prune(book, view->members);
    }
    for (size_t i = 0; i < view->members.count; i++) {
        struct replica_address *address = address_book_add(book, view->members.items[i].address);
        if (address != NULL) address->listed_as = view->members.items[i].id;
    }
    const struct client_effects *effects = &locator->runtime->effects;
    for (size_t i = 0; i < book->count && effects->may_dial != NULL; i++)
        effects->may_dial(effects->context, book->items[i]->text);
    /* Asking the likely winner first saves each client a handshake, just when all want one. */
    if (fresh) address_book_prefer(book, address_book_heir(book, cell));
    /* A follower that names another heir only makes us ask the master. If we believed both, two
     * that differed would have us dial to and fro. */
    if (master != NULL && contact != master && view->heir != 0 && view->heir != cell->heir)
        locator->monitor.wants_view = true;
}

/* The view names a master. If that starts a new epoch, the old master's contact is freed. */
static void learn_master(struct locator *locator, const struct cell_view *view)
{
    struct known_cell *cell = &locator->cell;
    if (view->epoch > cell->epoch) {
        known_cell_take_master(cell, view);
        if (locator->contacts.master != NULL) close_contact(locator, locator->contacts.master);
        struct replica_address *named = address_book_master(&locator->book, cell);
        if (named != NULL) contacts_hurry(&locator->contacts, named);
    } else if (view->epoch == cell->epoch && address_book_master(&locator->book, cell) == NULL) {
        /* The replica that first named this master lagged, and did not list its address. */
        known_cell_take_master(cell, view);
    }
}

static void on_view(struct locator *locator, struct contact *contact,
                    const struct client_outcome *outcome)
{
    struct known_cell *cell = &locator->cell;
    struct client_link *link = contact->link;
    const struct cell_view *view = &outcome->result.view;
    bool leads = view->master == view->replica;
    struct failure failure = outcome->failure;
    if (failure.status == PAWL_OK) failure = known_cell_check(cell, view, link->replica);
    if (failure.status == PAWL_OK && !contact_is_spare(contact) && !leads)
        failure = client_failure(PAWL_NOT_SENT, "it is master no longer");
    if (failure.status != PAWL_OK) {
        client_link_fail(link, failure.status, failure.message);
        return;
    }
    contact_on_view(contact, view);
    locator->runtime->needs_flush = true;
    if (known_cell_take_id(cell, view)) locator->listener.on_new_cell(locator->listener.context);
    if (cell->id == 0 || view->cell == cell->id) learn_members(locator, contact, view);
    if (view->master != 0) learn_master(locator, view);
    if (link->closed || !leads || view->epoch != cell->epoch || locator->contacts.master != NULL)
        return;
    locator->contacts.master = contact;
    master_monitor_on_new_link(&locator->monitor);
    locator->listener.on_master(locator->listener.context, view);
}

static void on_answer(struct client_link *link, const struct link_answer *answer)
{
    struct contact *contact = link->owner;
    struct locator *locator = locator_of(contact);
    const struct locator_listener *listener = &locator->listener;
    const struct client_outcome *outcome = &answer->outcome;
    enum pawl_status status = outcome->failure.status;
    if (outcome->method == METHOD_HELLO || outcome->method == METHOD_LOCATE) {
        on_view(locator, contact, outcome);
    } else if (status >= PAWL_NOT_MASTER && status <= PAWL_OUT_OF_ORDER &&
               listener->on_misdirected(listener->context, answer)) {
        client_link_fail(link, PAWL_NOT_SENT, outcome->failure.message);
    } else {
        contact->address->failures = 0;
        master_monitor_on_result(&locator->monitor, &outcome->result);
        listener->on_answer(listener->context, answer);
    }
}

static void on_notice(struct client_link *link, const struct notice *notice)
{
    const struct locator_listener *listener = &locator_of(link->owner)->listener;
    if (!contact_is_spare(link->owner)) listener->on_notice(listener->context, notice);
}

static void on_failure(struct client_link *link, enum pawl_status status, struct text reason)
{
    struct contact *contact = link->owner;
    struct locator *locator = locator_of(contact);
    struct replica_address *address = contact->address;
    close_contact(locator, contact);
    contacts_on_failure(&locator->contacts, address, status, reason);
    if (address->refusal == PAWL_OK || locator->contacts.master != NULL) return;
    /* One refusal may be that replica's own fault, so only a majority's is reported. */
    master_search_ask_all(&locator->search);
    if (address_book_count_refusals(&locator->book) <= locator->cell.size / 2) return;
    struct refusal refusal;
    refuse(&refusal, address->refusal, "%s: %s", address->text, address->reason);
    locator->listener.on_refused(locator->listener.context, refusal.failure);
}

static bool is_asking(enum locator_state state)
{
    return state == LOCATOR_SEARCHING || state == LOCATOR_DOUBTING;
}

/* `late_ms` is when a master that someone needs counts as late. */
static enum locator_state next_state(const struct locator *locator, bool needed, uint64_t late_ms)
{
    uint64_t now_ms = locator->runtime->now_ms;
    if (locator->contacts.master == NULL) return needed ? LOCATOR_SEARCHING : LOCATOR_UNUSED;
    if (now_ms >= late_ms) return LOCATOR_DOUBTING;
    /* A client that has only just arrived has no cause to expect another search. */
    if (is_asking(locator->state) && locator->standby.in_crowd) return LOCATOR_LINGERING;
    bool lingers = locator->state == LOCATOR_LINGERING && now_ms < locator->linger_ms;
    return lingers ? LOCATOR_LINGERING : LOCATOR_SETTLED;
}

static void enter(struct locator *locator, enum locator_state state)
{
    if (is_asking(state) && !is_asking(locator->state)) {
        master_search_begin(&locator->search);
        if (locator->cell.master != 0) locator->standby.in_crowd = true;
    }
    if (state == LOCATOR_LINGERING && locator->state != LOCATOR_LINGERING)
        locator->linger_ms = locator->runtime->now_ms +
                             locator_timeout_ms(&locator->timeouts, TIMEOUT_LINGER, false, 0);
    locator->state = state;
}

/* Closes every spare link but the standby. Returns when the standby next needs a step. */
static uint64_t rest(struct locator *locator, bool wants_standby)
{
    struct replica_address *heir =
        wants_standby ? address_book_heir(&locator->book, &locator->cell) : NULL;
    struct contact *contact, *next;
    TAILQ_FOREACH_SAFE (contact, &locator->contacts.all, entry, next)
        if (contact_is_spare(contact) && contact->address != heir) contact_close(contact);
    return heir_standby_step(&locator->standby, heir);
}

/* Does the state's work. Returns when more is due. */
static uint64_t act(struct locator *locator, struct locator_demand demand)
{
    switch (locator->state) {
    case LOCATOR_SEARCHING:
    case LOCATOR_DOUBTING:
        return master_search_step(&locator->search, !demand.callers);
    case LOCATOR_LINGERING:
        return locator->linger_ms;
    case LOCATOR_SETTLED:
        return rest(locator, demand.sessions);
    case LOCATOR_UNUSED:
        break;
    }
    return rest(locator, false);
}

uint64_t locator_step(struct locator *locator, struct locator_demand demand)
{
    struct contacts *contacts = &locator->contacts;
    bool needed = demand.sessions || demand.callers;
    uint64_t monitor_ms = CLIENT_NEVER, late_ms = CLIENT_NEVER;
    contacts_expire(contacts);
    if (contacts->master != NULL) monitor_ms = master_monitor_step(&locator->monitor);
    if (contacts->master != NULL && needed) late_ms = master_monitor_late_ms(&locator->monitor);

    enter(locator, next_state(locator, needed, late_ms));
    uint64_t wake_ms = act(locator, demand);
    if (locator->state != LOCATOR_DOUBTING) wake_ms = MIN(wake_ms, late_ms);
    uint64_t expiry_ms = contacts_next_deadline_ms(contacts);
    return MIN(wake_ms, MIN(monitor_ms, expiry_ms));
}

void locator_init(struct locator *locator, struct client_transport *transport,
                  const char *const *addresses, size_t address_count,
                  struct locator_listener listener)
{
    static const struct link_listener link_listener = {on_answer, on_notice, on_failure};
    struct contacts *contacts = &locator->contacts;
    *locator = (struct locator){
        .runtime = transport->runtime,
        .listener = listener,
        .timeouts.lease_ms = PAWL_MAX_LEASE_MS,
        .cell.lineage = transport->lineage,
        .book.next = client_random(transport->runtime) % CLIENT_MAX_ADDRESSES,
        .contacts = {transport, &locator->timeouts, &link_listener},
        .monitor = {contacts},
        .search = {&locator->cell, &locator->book, contacts},
        .standby = {contacts, &locator->monitor, .dial_ms = CLIENT_NEVER},
    };
    TAILQ_INIT(&contacts->all);
    for (size_t i = 0; i < address_count; i++) {
        struct replica_address *address = address_book_add(&locator->book, text_of(addresses[i]));
        if (address != NULL) address->configured = true;
    }
    locator->cell.size = locator->book.count;
}

void locator_free(struct locator *locator)
{
    while (!TAILQ_EMPTY(&locator->contacts.all))
        close_contact(locator, TAILQ_FIRST(&locator->contacts.all));
    address_book_free(&locator->book);
    known_cell_free(&locator->cell);
}

void locator_note_lease(struct locator *locator, uint32_t lease_ms)
{
    locator->timeouts.lease_ms = MIN(locator->timeouts.lease_ms, lease_ms);
}

void locator_expect_cell(struct locator *locator, uint64_t cell)
{
    locator->cell.id = cell;
}

void locator_explain(const struct locator *locator, struct refusal *refusal)
{
    if (locator->contacts.master == NULL)
        address_book_explain(&locator->book, locator->cell.size, refusal);
    else
        refuse(refusal, PAWL_NOT_SENT, "the cell's master, at %s, did not answer in time",
               locator->contacts.master->address->text);
}
