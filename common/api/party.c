#include "common/api/party.h"

#include <arpa/inet.h>
#include <pawl_types.h>

struct text scheme_name(enum scheme scheme)
{
    static const char *const names[SCHEME_UNKNOWN] = {"world", "auth", "digest", "ip", "x509"};
    return text_of(names[scheme]);
}

static bool parse_bits(struct text digits, struct party *party)
{
    unsigned bits = 0;
    if (digits.size == 0 || digits.size > 3) return false;
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.data[i] < '0' || digits.data[i] > '9') return false;
        bits = 10 * bits + (unsigned)(digits.data[i] - '0');
    }
    if (bits > party->bits) return false;
    party->bits = (uint8_t)bits;
    return true;
}

/* A socket that takes both families reports an IPv4 client as ::ffff:a.b.c.d. */
static void unmap_address(struct party *party)
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    if (party->bits < 8 * sizeof mapped || memcmp(party->address, mapped, sizeof mapped) != 0)
        return;
    memcpy(party->address, party->address + sizeof mapped, sizeof(struct in_addr));
    party->address_size = sizeof(struct in_addr);
    party->bits -= 8 * sizeof mapped;
}

static bool parse_addresses(struct text id, struct party *party)
{
    const char *slash = memchr(id.data, '/', id.size);
    size_t size = slash != NULL ? (size_t)(slash - id.data) : id.size;
    char address[INET6_ADDRSTRLEN] = {0};
    if (size >= sizeof address || memchr(id.data, '\0', size) != NULL) return false;
    memcpy(address, id.data, size);
    bool is_version_6 = strchr(address, ':') != NULL;
    if (inet_pton(is_version_6 ? AF_INET6 : AF_INET, address, party->address) != 1) return false;
    party->address_size = is_version_6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    party->bits = (uint8_t)(8 * party->address_size);
    if (slash != NULL && !parse_bits(bytes_text(bytes_after(text_bytes(id), size + 1)), party))
        return false;
    unmap_address(party);
    return true;
}

/* As in ZooKeeper, the hash itself is not examined, and colons at the end do not count. */
static bool is_digest(struct text id)
{
    while (id.size > 0 && id.data[id.size - 1] == ':') id.size--;
    const char *colon = memchr(id.data, ':', id.size);
    return colon != NULL && colon == memrchr(id.data, ':', id.size);
}

bool party_parse(struct text scheme, struct text id, struct party *party)
{
    *party = (struct party){.id = id};
    while (party->scheme < SCHEME_UNKNOWN && !text_equal(scheme, scheme_name(party->scheme)))
        party->scheme++;
    if (party->scheme == SCHEME_WORLD) return text_equal(id, TEXT("anyone"));
    if (id.size == 0 || id.size > PAWL_MAX_ID || !text_is_utf8(id)) return false;
    if (party->scheme == SCHEME_DIGEST) return is_digest(id);
    if (party->scheme == SCHEME_IP) return parse_addresses(id, party);
    return party->scheme == SCHEME_X509;
}

bool party_includes(const struct party *named, const struct party *credential)
{
    if (named->scheme != credential->scheme) return false;
    if (named->scheme != SCHEME_IP) return text_equal(named->id, credential->id);
    size_t whole = named->bits / 8, rest = named->bits % 8;
    return named->address_size == credential->address_size &&
           memcmp(named->address, credential->address, whole) == 0 &&
           (rest == 0 || (named->address[whole] ^ credential->address[whole]) >> (8 - rest) == 0);
}
