#include "handles/access/credentials.h"

#include "handles/access/budget.h"

static bool is_valid(const struct credential *credential)
{
    struct party party;
    bool can_be_named = party_parse(credential->scheme, credential->id, &party);
    if (party.scheme == SCHEME_IP) return can_be_named && party.bits == 8 * party.address_size;
    return (party.scheme == SCHEME_DIGEST || party.scheme == SCHEME_X509) &&
           party.id.size <= PAWL_MAX_ID;
}

bool credentials_are_valid(credential_array given)
{
    for (size_t i = 0; i < given.count; i++)
        if (!is_valid(&given.items[i])) return false;
    return given.count <= PAWL_MAX_IDENTITIES;
}

struct credentials *credentials_make(credential_array given)
{
    size_t size = sizeof(struct credentials);
    for (size_t i = 0; i < given.count; i++) size += sizeof(struct party) + given.items[i].id.size;
    struct credentials *credentials = memory_allocate(size);
    credentials->count = given.count;
    char *storage = (char *)&credentials->parties[given.count];
    for (size_t i = 0; i < given.count; i++) {
        struct text id = text_place(storage, given.items[i].id);
        storage += id.size;
        (void)party_parse(given.items[i].scheme, id, &credentials->parties[i]);
    }
    return credentials;
}

credential_array credentials_list(const struct credentials *credentials,
                                  struct credential room[PAWL_MAX_IDENTITIES])
{
    for (size_t i = 0; i < credentials->count; i++) {
        const struct party *party = &credentials->parties[i];
        room[i] = (struct credential){scheme_name(party->scheme), party->id};
    }
    return (credential_array){room, credentials->count};
}

uint64_t credentials_weight(const struct credentials *credentials)
{
    uint64_t weight = 0;
    for (size_t i = 0; credentials != NULL && i < credentials->count; i++)
        weight += CREDENTIAL_PRICE + credentials->parties[i].id.size;
    return weight;
}
