/* ACL lists, and the credentials that they name. */
#include "tests/simulation/model/parts.h"

#include <arpa/inet.h>

static struct acl_entry anyone = {PAWL_MAY_ALL, {"world", 5}, {"anyone", 6}};

struct network_id {
    uint8_t address[16];
    unsigned long width; /* In bits; zero if the id is malformed. */
    unsigned long prefix;
};

static struct network_id parse_network(struct text id)
{
    struct network_id network = {0};
    char text[PAWL_MAX_ID + 1];
    (void)snprintf(text, sizeof text, "%.*s", TEXT_ARGUMENTS(id));
    char *slash = strchr(text, '/');
    if (slash != NULL) *slash = '\0';
    if (inet_pton(AF_INET, text, network.address) == 1) network.width = 32;
    if (inet_pton(AF_INET6, text, network.address) == 1) network.width = 128;
    network.prefix = network.width;
    if (slash == NULL) return network;
    char *end = NULL;
    network.prefix = strtoul(slash + 1, &end, 10);
    if (end == slash + 1 || *end != '\0' || network.prefix > network.width) network.width = 0;
    return network;
}

static bool is_in_network(struct text address, struct text id)
{
    struct network_id one = parse_network(address);
    struct network_id network = parse_network(id);
    for (size_t bit = 0; bit < network.prefix; bit++)
        if (((one.address[bit / 8] ^ network.address[bit / 8]) & 0x80 >> bit % 8) != 0)
            return false;
    return one.width == network.width;
}

static bool is_well_formed(const struct acl_entry *entry)
{
    size_t colons = 0;
    for (size_t i = 0; i < entry->id.size; i++) colons += entry->id.data[i] == ':';
    if (text_equal(entry->scheme, TEXT("world"))) return text_equal(entry->id, anyone.id);
    if (text_equal(entry->scheme, TEXT("digest"))) return colons == 1;
    if (text_equal(entry->scheme, TEXT("ip"))) return parse_network(entry->id).width != 0;
    return text_equal(entry->scheme, TEXT("x509")) && entry->id.size > 0;
}

credential_array lists_credentials(const struct model_session *session)
{
    size_t count = session->identities.count;
    return count > 0 ? session->identities.items[count - 1].credentials : (credential_array){0};
}

bool lists_believe(const struct model *model, const struct model_session *session)
{
    return nodes_forbid(model, session, TEXT("role.gateway")) == 0;
}

void lists_identify(struct model *model, struct model_session *session, credential_array given)
{
    struct credential *kept = decoder_allocate(&model->memory, (given.count + 1) * sizeof *kept);
    for (size_t i = 0; i < given.count; i++)
        kept[i] = (struct credential){model_keep_text(model, given.items[i].scheme),
                                      model_keep_text(model, given.items[i].id)};
    VECTOR_PUSH(session->identities,
                (struct model_identity){model->totals.revision, {kept, given.count}});
}

static bool names(const struct acl_entry *entry, credential_array credentials, bool believed)
{
    for (size_t i = 0; i < credentials.count; i++) {
        const struct credential *credential = &credentials.items[i];
        if (!text_equal(credential->scheme, entry->scheme)) continue;
        if (!believed && !text_equal(entry->scheme, TEXT("digest"))) continue;
        if (text_equal(entry->scheme, TEXT("ip")) ? is_in_network(credential->id, entry->id)
                                                  : text_equal(credential->id, entry->id))
            return true;
    }
    return text_equal(entry->scheme, anyone.scheme);
}

bool lists_allow(acl_entry_array list, credential_array credentials, bool believed, uint32_t rights)
{
    for (size_t i = 0; i < list.count; i++)
        if ((list.items[i].rights & rights) != 0 && names(&list.items[i], credentials, believed))
            return true;
    return list.count == 0;
}

uint64_t lists_forbid(const struct model *model, const struct model_session *session,
                      const struct model_version *version, uint32_t rights)
{
    if (version->list.count == 0) return 0;
    if (nodes_is_administrator(session) && session->identities.count == 0) return 0;
    return REFUSAL_IF(!lists_allow(version->list, lists_credentials(session),
                                   lists_believe(model, session), rights),
                      PAWL_DENIED);
}

static bool is_same_entry(const struct acl_entry *one, const struct acl_entry *other)
{
    return one->rights == other->rights && text_equal(one->scheme, other->scheme) &&
           text_equal(one->id, other->id);
}

static void add_once(struct model *model, acl_entry_array *list, struct acl_entry entry)
{
    for (size_t i = 0; i < list->count; i++)
        if (is_same_entry(&list->items[i], &entry)) return;
    list->items[list->count++] = (struct acl_entry){
        entry.rights, model_keep_text(model, entry.scheme), model_keep_text(model, entry.id)};
}

/* Returns whether the session has any credential that "auth" stands for. */
static bool add_own(struct model *model, const struct model_session *session, acl_entry_array *list,
                    uint32_t rights)
{
    credential_array own = lists_credentials(session);
    bool any = false;
    for (size_t i = 0; i < own.count; i++) {
        if (!text_equal(own.items[i].scheme, TEXT("digest")) &&
            !(text_equal(own.items[i].scheme, TEXT("x509")) && lists_believe(model, session)))
            continue;
        add_once(model, list, (struct acl_entry){rights, own.items[i].scheme, own.items[i].id});
        any = true;
    }
    return any;
}

uint64_t lists_resolve(struct model *model, const struct model_session *session,
                       acl_entry_array given, acl_entry_array *list)
{
    size_t most = given.count * (lists_credentials(session).count + 1) + 1;
    *list = (acl_entry_array){decoder_allocate(&model->memory, most * sizeof *given.items)};
    for (size_t i = 0; i < given.count; i++) {
        const struct acl_entry *entry = &given.items[i];
        bool is_own = text_equal(entry->scheme, TEXT("auth"));
        if (is_own ? !add_own(model, session, list, entry->rights) : !is_well_formed(entry))
            return REFUSAL(PAWL_BAD_ACL_LIST);
        if (!is_own) add_once(model, list, *entry);
    }
    if (list->count == 1 && is_same_entry(&list->items[0], &anyone)) list->count = 0;
    model->has_had_lists |= list->count > 0;
    return REFUSAL_IF(given.count == 0, PAWL_BAD_ACL_LIST);
}

bool lists_are_equal(acl_entry_array one, acl_entry_array other)
{
    for (size_t i = 0; i < one.count && i < other.count; i++)
        if (!is_same_entry(&one.items[i], &other.items[i])) return false;
    return one.count == other.count;
}

static void add_shared(struct model *model, acl_entry_array *both, acl_entry_array one,
                       acl_entry_array other)
{
    for (size_t i = 0; i < one.count; i++) {
        struct acl_entry entry = one.items[i];
        entry.rights = 0;
        for (size_t j = 0; j < other.count; j++)
            if (text_equal(other.items[j].id, anyone.id) || text_equal(other.items[j].id, entry.id))
                entry.rights |= one.items[i].rights & other.items[j].rights;
        if (entry.rights != 0) add_once(model, both, entry);
    }
}

acl_entry_array lists_intersect(struct model *model, acl_entry_array one, acl_entry_array other)
{
    if (other.count == 0 || lists_are_equal(one, other)) return one;
    if (one.count == 0) return other;
    acl_entry_array both = {
        decoder_allocate(&model->memory, (one.count + other.count) * sizeof anyone)};
    add_shared(model, &both, one, other);
    add_shared(model, &both, other, one);
    if (both.count == 0) add_once(model, &both, (struct acl_entry){0, anyone.scheme, anyone.id});
    if (both.count == 1 && is_same_entry(both.items, &anyone)) both.count = 0;
    return both;
}

void lists_put(struct model_version *version, acl_entry_array list)
{
    version->list = list;
    version->stat.marks &= ~(uint64_t)PAWL_HAS_ACL_LIST;
    if (list.count > 0) version->stat.marks |= PAWL_HAS_ACL_LIST;
}

acl_entry_array lists_show(struct model *model, const struct model_session *session,
                           const struct model_version *version)
{
    acl_entry_array list = version->list;
    if (list.count == 0) return (acl_entry_array){&anyone, 1};
    if (lists_forbid(model, session, version, PAWL_MAY_ADMINISTER) == 0) return list;
    struct acl_entry *shown = decoder_allocate(&model->memory, list.count * sizeof *shown);
    for (size_t i = 0; i < list.count; i++) {
        shown[i] = list.items[i];
        if (!text_equal(shown[i].scheme, TEXT("digest"))) continue;
        char *id = decoder_allocate(&model->memory, shown[i].id.size + 1);
        memcpy(id, shown[i].id.data, shown[i].id.size);
        char *hash = (char *)memchr(id, ':', shown[i].id.size) + 1;
        *hash = 'x';
        shown[i].id = (struct text){id, (size_t)(hash + 1 - id)};
    }
    return (acl_entry_array){shown, list.count};
}
