#include "client/core/locator/standby.h"

/* The locate is sent beforehand, since a crowd that sent it during the election would delay the
 * heir past its turn. */
static void keep_listening(struct heir_standby *standby, struct contact *contact)
{
    if (!contact_is_spare(contact)) return;
    /* The heir may die with the master, so a later search must not count it as a witness. */
    contact->follows = false;
    if (contact->state == CONTACT_READY)
        contact_listen(contact, locator_timeout_ms(standby->contacts->timeouts,
                                                   TIMEOUT_STANDBY_LISTEN, true, 0));
}

uint64_t heir_standby_step(struct heir_standby *standby, struct replica_address *heir)
{
    struct client_runtime *runtime = standby->contacts->transport->runtime;
    const struct locator_timeouts *timeouts = standby->contacts->timeouts;
    if (heir == NULL) return standby->dial_ms = CLIENT_NEVER;
    if (heir->contact == NULL && standby->dial_ms == CLIENT_NEVER) {
        uint64_t least_ms = locator_timeout_ms(timeouts, TIMEOUT_STANDBY, true, 0);
        uint64_t most_ms = locator_timeout_ms(timeouts, TIMEOUT_STANDBY_SPREAD, true, 0);
        standby->dial_ms =
            locator_back_off(runtime, least_ms, standby->in_crowd ? most_ms : least_ms);
        /* The heir may be dead, and only the master can name another. */
        if (heir->failures > 0) {
            standby->monitor->wants_view = true;
            return runtime->now_ms;
        }
    }
    if (heir->contact == NULL) {
        if (runtime->now_ms < standby->dial_ms) return standby->dial_ms;
        contacts_dial(standby->contacts, heir, false);
    }
    standby->in_crowd = true;
    keep_listening(standby, heir->contact);
    return standby->dial_ms = CLIENT_NEVER;
}
