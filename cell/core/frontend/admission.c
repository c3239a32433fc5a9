#include "cell/core/frontend/admission.h"

#include "common/api/validate.h"

#include <inttypes.h>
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

const struct refusal *admission_check_room(const struct admission *admission, struct text principal)
{
    const struct admission_statistics *counts = &admission->statistics;
    const struct principal_usage *usage = admission_usage(admission, principal);
    if (counts->open >= counts->max_clients + (is_admin(principal) ? ADMISSION_ADMIN_PLACES : 0))
        return &admission->full;
    if (!is_admin(principal) && usage != NULL && usage->open >= admission->max_per_principal)
        return &admission->past_share;
    return NULL;
}

void admission_open(struct admission *admission, struct client_connection *client)
{
    struct text principal = client_connection_principal(client);
    struct principal_usage *usage = admission_usage(admission, principal);
    if (usage == NULL) {
        _Static_assert(sizeof usage->principal >= sizeof client->connection.identity.name, "fits");
        usage = memory_zeroed(sizeof *usage);
        memcpy(usage->principal, principal.data, principal.size);
        TAILQ_INIT(&usage->buffering);
        HASH_ADD_KEYPTR(hh, admission->principals, usage->principal, principal.size, usage);
    }
    usage->open++;
    admission->statistics.open++;
    client->usage = usage;
}

static bool is_revoked(const struct admission *admission, const struct client_connection *client)
{
    return handles_is_revoked(admission->handles, client_connection_principal(client),
                              client->connection.identity.issued_us);
}

enum pawl_status admission_admit(struct admission *admission, struct client_connection *client,
                                 struct refusal *refusal)
{
    struct principal_usage *usage = client->usage;
    struct text principal = text_of(usage->principal);
    if (!name_is_valid(principal))
        return refuse(
            refusal, PAWL_DENIED,
            "the certificate's name cannot be a principal's: issue one with \"pawl cert issue\"");
    if (is_revoked(admission, client))
        return refuse(refusal, PAWL_DENIED, "this certificate of %s was revoked: ask for a new one",
                      usage->principal);
    uint64_t limit = handles_quota(admission->handles, principal).connections;
    if (usage->connections > 0 && usage->connections >= limit && !is_admin(principal))
        return refuse(refusal, PAWL_OVER_LIMIT,
                      "%s has reached its quota of %" PRIu64
                      " connections: close some, or raise it with \"pawl quota set\"",
                      usage->principal, limit);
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
    if (--usage->open > 0) return;
    HASH_DEL(admission->principals, usage);
    free(usage);
}

void admission_close_revoked(struct admission *admission)
{
    struct client_connection *client = NULL;
    TAILQ_FOREACH (client, &admission->admitted, admitted_entry) {
        if (is_revoked(admission, client))
            client_connection_dismiss(client, "its certificate was revoked");
    }
}
