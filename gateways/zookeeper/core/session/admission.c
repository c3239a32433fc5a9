#include "gateways/zookeeper/core/session/admission.h"

#include "common/base/hash.h"

#include <stdlib.h>

struct zk_address {
    UT_hash_handle hh;
    uint32_t connections;
    uint32_t left_sessions;
};

struct zk_left_session {
    STAILQ_ENTRY(zk_left_session) link;
    struct zk_address *address;
    uint64_t gone_ms;
};

void zk_admission_init(struct zk_admission *admission, struct zk_context *context)
{
    *admission = (struct zk_admission){context};
    STAILQ_INIT(&admission->left);
}

static void forget_if_unused(struct zk_admission *admission, struct zk_address *address)
{
    if (address->connections > 0 || address->left_sessions > 0) return;
    HASH_DEL(admission->addresses, address);
    free(address);
}

static void forget_gone_sessions(struct zk_admission *admission, uint64_t now_ms)
{
    struct zk_left_session *left = NULL;
    while ((left = STAILQ_FIRST(&admission->left)) != NULL && left->gone_ms <= now_ms) {
        STAILQ_REMOVE_HEAD(&admission->left, link);
        left->address->left_sessions--;
        forget_if_unused(admission, left->address);
        free(left);
    }
}

void zk_admission_free(struct zk_admission *admission)
{
    forget_gone_sessions(admission, UINT64_MAX);
}

static struct zk_address *refuse_connection(struct zk_context *context, struct text name,
                                            const char *holder, uint32_t limit, const char *option)
{
    context->statistics.refused_connections++;
    zk_log(context, "refused a client at %.*s: %s has its %u connections; see %s",
           TEXT_ARGUMENTS(name), holder, limit, option);
    return NULL;
}

struct zk_address *zk_admission_begin(struct zk_admission *admission, struct text name)
{
    struct zk_context *context = admission->context;
    const struct zk_settings *settings = &context->settings;
    forget_gone_sessions(admission, context->now_ms);
    if (context->statistics.connections >= settings->max_connections)
        return refuse_connection(context, name, "the gateway", settings->max_connections,
                                 "--max-connections");
    struct zk_address *address = NULL;
    HASH_FIND(hh, admission->addresses, name.data, name.size, address);
    if (address != NULL && address->connections >= settings->max_connections_per_address)
        return refuse_connection(context, name, "that address",
                                 settings->max_connections_per_address,
                                 "--max-connections-per-address");
    if (address == NULL) {
        address = memory_zeroed(sizeof *address + name.size);
        memcpy(address + 1, name.data, name.size);
        HASH_ADD_KEYPTR(hh, admission->addresses, address + 1, name.size, address);
    }
    address->connections++;
    context->statistics.connections++;
    return address;
}

void zk_admission_end(struct zk_admission *admission, struct zk_address *address,
                      bool leaves_new_session)
{
    struct zk_context *context = admission->context;
    address->connections--;
    context->statistics.connections--;
    if (leaves_new_session) {
        struct zk_left_session *left = memory_allocate(sizeof *left);
        left->address = address;
        left->gone_ms = context->now_ms + PAWL_MAX_LEASE_MS;
        STAILQ_INSERT_TAIL(&admission->left, left, link);
        address->left_sessions++;
    }
    forget_if_unused(admission, address);
}

bool zk_address_may_make_session(const struct zk_address *address)
{
    return address->left_sessions < ZK_MAX_LEFT_SESSIONS;
}
