#include "cell/core/frontend/admission.h"

#include "common/api/validate.h"
#include "common/base/invariant.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* One place in this many is kept from any one principal, so that others can still get in. */
#define KEPT_SHARE 16

void admission_init(struct admission *admission)
{
    *admission = (struct admission){0};
    TAILQ_INIT(&admission->admitted);
    admission_limit(admission, INT64_MAX, "");
}

void admission_limit(struct admission *admission, uint64_t max_clients, const char *setting)
{
    admission->statistics.max_clients = max_clients;
    admission->max_per_principal = max_clients - max_clients / KEPT_SHARE;
    refuse(&admission->past_share, PAWL_OVER_LIMIT,
           "one principal may have %" PRIu64 " of the replica's %" PRIu64
           " client connections; close some, or raise %s",
           admission->max_per_principal, max_clients, setting);
    refuse(&admission->full, PAWL_OVER_LIMIT,
           "the replica is at its limit of %" PRIu64 " client connections; close some, or raise %s",
           max_clients, setting);
}

struct principal_usage *admission_usage(const struct admission *admission, struct text principal)
{
    struct principal_usage *usage = NULL;
    HASH_FIND(hh, admission->principals, principal.data, principal.size, usage);
    return usage;
}

static bool is_admin(struct text principal)
{
    return text_equal(principal, TEXT("admin"));
}

/* Under an external CA, the first administrator has a name of its own. */
static bool has_spare_places(const struct admission *admission, struct text principal)
{
    return is_admin(principal) ||
           (admission->has_external && handles_is_administrator(admission->handles, principal));
}

static bool knows(const struct admission *admission, struct text principal)
{
    return principal.size > 0 && !admission->is_blank &&
           handles_know(admission->handles, principal);
}

struct identity admission_identify(const struct admission *admission, struct identity identity)
{
    if (!identity.is_external) return identity;
    struct text principal = text_of(identity.name);
    if (admission->rescue_admin != NULL && strcmp(identity.name, admission->rescue_admin) == 0 &&
        !handles_is_revoked(admission->handles, principal, identity.issued_us)) {
        identity.is_rescuer = true;
        snprintf(identity.name, sizeof identity.name, "admin");
    }
    return identity;
}

static bool must_be_known(const struct identity *identity)
{
    return identity->is_external && !identity->is_rescuer;
}

bool admission_is_stranger(const struct admission *admission, const struct identity *identity)
{
    return must_be_known(identity) && !knows(admission, text_of(identity->name));
}

void admission_refuse_stranger(const struct admission *admission, struct text principal,
                               struct refusal *refusal)
{
    if (admission->is_blank)
        refuse(refusal, PAWL_NOT_SENT,
               "this replica admits no client until it has received the cell's state");
    else if (principal.size == 0)
        refuse(refusal, PAWL_DENIED,
               "the certificate names no principal: its common name, or the rest of its URI if the "
               "cell has principal_uri, must be 1 to %d letters, digits and \"._@-\"",
               PAWL_MAX_NAME);
    else if (is_admin(principal))
        refuse(refusal, PAWL_DENIED,
               "under an external CA the name admin has no rights; use a certificate that "
               "/pawl/acl/admin lists");
    else
        refuse(refusal, PAWL_DENIED,
               "the cell does not know %.*s; an administrator can run \"pawl acl grant %.*s PATH\"",
               TEXT_ARGUMENTS(principal), TEXT_ARGUMENTS(principal));
}

const struct refusal *admission_check_room(const struct admission *admission, struct text principal)
{
    bool has_spare = has_spare_places(admission, principal);
    const struct admission_statistics *counts = &admission->statistics;
    const struct principal_usage *usage = admission_usage(admission, principal);
    if (counts->open >= counts->max_clients + (has_spare ? ADMISSION_ADMIN_PLACES : 0))
        return &admission->full;
    if (!has_spare && usage != NULL && usage->open >= admission->max_per_principal)
        return &admission->past_share;
    return NULL;
}

static struct principal_usage *find_or_add(struct admission *admission, struct text principal)
{
    struct principal_usage *usage = admission_usage(admission, principal);
    if (usage == NULL) {
        INVARIANT(principal.size < sizeof usage->principal);
        usage = memory_zeroed(sizeof *usage);
        memcpy(usage->principal, principal.data, principal.size);
        TAILQ_INIT(&usage->buffering);
        HASH_ADD_KEYPTR(hh, admission->principals, usage->principal, principal.size, usage);
    }
    return usage;
}

static void drop_if_unused(struct admission *admission, struct principal_usage *usage)
{
    if (usage->open > 0 || usage->is_held) return;
    HASH_DEL(admission->principals, usage);
    free(usage);
}

struct principal_usage *admission_hold(struct admission *admission, struct text principal)
{
    struct principal_usage *usage = find_or_add(admission, principal);
    usage->is_held = true;
    return usage;
}

void admission_let_go(struct admission *admission, struct principal_usage *usage)
{
    usage->is_held = false;
    drop_if_unused(admission, usage);
}

void admission_open(struct admission *admission, struct client_connection *client)
{
    struct principal_usage *usage = find_or_add(admission, client_connection_principal(client));
    usage->open++;
    admission->statistics.open++;
    client->usage = usage;
}

static bool is_revoked(const struct admission *admission, const struct client_connection *client)
{
    const struct identity *identity = &client->connection.identity;
    const char *certified = identity->is_rescuer ? admission->rescue_admin : identity->name;
    return handles_is_revoked(admission->handles, text_of(certified), identity->issued_us);
}

enum pawl_status admission_admit(struct admission *admission, struct client_connection *client,
                                 struct refusal *refusal)
{
    struct principal_usage *usage = client->usage;
    struct text principal = text_of(usage->principal);
    const struct identity *identity = &client->connection.identity;
    /* It may have lost its grant since it connected. */
    if (admission_is_stranger(admission, identity)) {
        admission_refuse_stranger(admission, principal, refusal);
        return refusal->failure.status;
    }
    if (!name_is_valid(principal))
        return refuse(
            refusal, PAWL_DENIED,
            "the certificate's name cannot be a principal's: issue one with \"pawl cert issue\"");
    if (is_revoked(admission, client))
        return refuse(refusal, PAWL_DENIED, "this certificate of %s was revoked: ask for a new one",
                      usage->principal);
    uint64_t limit = handles_quota(admission->handles, principal).connections;
    if (usage->connections > 0 && usage->connections >= limit &&
        !has_spare_places(admission, principal))
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "%s has reached its quota of %" PRIu64
                      " connections: close some, or raise it with \"pawl quota set\"",
                      usage->principal, limit);
    admission->has_external |= identity->is_external;
    usage->connections++;
    admission->statistics.admitted++;
    client->serial = ++admission->last_serial;
    TAILQ_INSERT_TAIL(&admission->admitted, client, admitted_entry);
    return PAWL_OK;
}

void admission_close(struct admission *admission, struct client_connection *client)
{
    struct principal_usage *usage = client->usage;
    if (client->serial != 0) {
        TAILQ_REMOVE(&admission->admitted, client, admitted_entry);
        usage->connections--;
        admission->statistics.admitted--;
    }
    admission->statistics.open--;
    usage->open--;
    drop_if_unused(admission, usage);
}

void admission_close_revoked(struct admission *admission)
{
    struct client_connection *client = NULL;
    TAILQ_FOREACH (client, &admission->admitted, admitted_entry) {
        if (is_revoked(admission, client))
            client_connection_dismiss(client, "its certificate was revoked");
    }
}

bool admission_may_have_strangers(const struct admission *admission)
{
    return admission->has_external &&
           admission->checked_losses != handles_mention_losses(admission->handles);
}

static void note_mention(void *context, struct text principal)
{
    struct principal_usage *usage = admission_usage(context, principal);
    if (usage != NULL && !is_admin(principal)) usage->is_known = true;
}

/* One pass over the mentions settles nearly every principal, where asking about each would take a
 * pass for each. */
void admission_close_strangers(struct admission *admission)
{
    admission->checked_losses = handles_mention_losses(admission->handles);
    admission->stranger_checks++;
    struct principal_usage *usage = NULL;
    for (usage = admission->principals; usage != NULL; usage = usage->hh.next)
        usage->is_known = false;
    handles_visit_mentions(admission->handles, note_mention, admission);
    for (usage = admission->principals; usage != NULL; usage = usage->hh.next)
        usage->is_known = usage->is_known || knows(admission, text_of(usage->principal));
    struct client_connection *client = NULL;
    TAILQ_FOREACH (client, &admission->admitted, admitted_entry) {
        if (must_be_known(&client->connection.identity) && !client->usage->is_known)
            client_connection_dismiss(client, "no ACL file or grant names it any longer");
    }
}
