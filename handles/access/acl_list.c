#include "handles/access/acl_list.h"

#include "common/api/methods.h"
#include "handles/access/budget.h"

/* What an entry takes in a record beyond its scheme and id. */
#define STORED_ENTRY_BYTES 8

static const struct acl_entry open_entry = {PAWL_MAY_ALL, WIRE_NAME("world"), WIRE_NAME("anyone")};

static int compare_parties(const struct acl_entry *left, const struct acl_entry *right)
{
    if (left->id.size != right->id.size) return ORDER_OF(left->id.size, right->id.size);
    int order = bytes_compare(text_bytes(left->id), text_bytes(right->id));
    return order != 0 ? order : bytes_compare(text_bytes(left->scheme), text_bytes(right->scheme));
}

static int compare_entries(const struct acl_entry *left, const struct acl_entry *right)
{
    if (left->rights != right->rights) return ORDER_OF(left->rights, right->rights);
    return compare_parties(left, right);
}

static int compare_arrays(acl_entry_array left, acl_entry_array right)
{
    int order = ORDER_OF(left.count, right.count);
    for (size_t i = 0; order == 0 && left.items != right.items && i < left.count; i++)
        order = compare_entries(&left.items[i], &right.items[i]);
    return order;
}

static int compare_lists(const struct acl_list *left, const struct acl_list *right)
{
    return compare_arrays(left->entries, right->entries);
}

RB_GENERATE(acl_list_tree, acl_list, by_entries, compare_lists)

static void begin_draft(struct list_draft *draft)
{
    draft->entries = (acl_entry_array){draft->room, 0};
    draft->bytes = 0;
}

/* False if there is no room for it. */
static bool add_entry(struct list_draft *draft, struct acl_entry entry)
{
    for (size_t i = 0; i < draft->entries.count; i++)
        if (compare_entries(&draft->room[i], &entry) == 0) return true;
    size_t bytes = draft->bytes + entry.scheme.size + entry.id.size;
    if (draft->entries.count == PAWL_MAX_ACL_ENTRIES || bytes > MAX_ACL_LIST_BYTES) return false;
    draft->room[draft->entries.count++] = entry;
    draft->bytes = bytes;
    return true;
}

static void end_draft(struct list_draft *draft)
{
    if (draft->entries.count == 1 && compare_entries(draft->room, &open_entry) == 0)
        begin_draft(draft);
}

/* No refusal quotes an id, which may be a password that was given in place of its hash. */
static enum pawl_status add_checked(struct list_draft *draft, struct acl_entry entry, size_t place,
                                    struct refusal *refusal)
{
    static const char *const advice[] = {
        [SCHEME_WORLD] = "the only id of the scheme world is \"anyone\"",
        [SCHEME_DIGEST] = "a digest is \"user:hash\", in at most 1024 bytes of UTF-8",
        [SCHEME_IP] = "an ip is an IPv4 or IPv6 address, perhaps with \"/bits\"",
        [SCHEME_X509] = "an x509 id is a subject, in 1 to 1024 bytes of UTF-8",
        [SCHEME_UNKNOWN] = "the schemes are world, auth, digest, ip and x509",
    };
    struct party party;
    if (!party_parse(entry.scheme, entry.id, &party))
        return refuse(refusal, PAWL_BAD_ACL_LIST, "entry %zu of the ACL list is not valid: %s",
                      place, advice[party.scheme]);
    if (add_entry(draft, entry)) return PAWL_OK;
    return refuse(refusal, PAWL_OVER_LIMIT,
                  "with the session's credentials, the ACL list is over the limit of %d entries "
                  "and 16 KiB: name fewer identities",
                  PAWL_MAX_ACL_ENTRIES);
}

static enum pawl_status add_credentials(struct list_draft *draft, uint32_t rights, size_t place,
                                        const struct credentials *credentials, bool believed,
                                        struct refusal *refusal)
{
    bool has_any = false;
    for (size_t i = 0; credentials != NULL && i < credentials->count; i++) {
        const struct party *party = &credentials->parties[i];
        if (party->scheme != SCHEME_DIGEST && (party->scheme != SCHEME_X509 || !believed)) continue;
        struct acl_entry entry = {rights, scheme_name(party->scheme), party->id};
        RETURN_IF_FAILED(add_checked(draft, entry, place, refusal));
        has_any = true;
    }
    if (has_any) return PAWL_OK;
    return refuse(refusal, PAWL_BAD_ACL_LIST,
                  "entry %zu of the ACL list has the scheme auth, but the session has no digest "
                  "or x509 credential: identify first",
                  place);
}

enum pawl_status acl_list_draft(struct list_draft *draft, acl_entry_array given,
                                const struct credentials *credentials, bool believed,
                                struct refusal *refusal)
{
    begin_draft(draft);
    if (given.count == 0)
        return refuse(refusal, PAWL_BAD_ACL_LIST,
                      "an ACL list needs an entry: to remove a list, give world:anyone all rights");
    uint32_t expanded = 0; /* A bit for each set of rights that an auth entry has had. */
    for (size_t i = 0; i < given.count; i++) {
        struct acl_entry entry = given.items[i];
        if (entry.rights > PAWL_MAY_ALL)
            return refuse(refusal, PAWL_BAD_ACL_LIST,
                          "entry %zu of the ACL list has unknown rights 0x%x", i + 1,
                          entry.rights & ~(uint32_t)PAWL_MAY_ALL);
        if (!text_equal(entry.scheme, scheme_name(SCHEME_AUTH))) {
            RETURN_IF_FAILED(add_checked(draft, entry, i + 1, refusal));
        } else if ((expanded >> entry.rights & 1) == 0) {
            expanded |= 1U << entry.rights;
            RETURN_IF_FAILED(
                add_credentials(draft, entry.rights, i + 1, credentials, believed, refusal));
        }
    }
    end_draft(draft);
    return PAWL_OK;
}

/* Adds each entry of `list` with those of its rights that `other` gives to all, or to the same id.
 * Ranges of addresses that merely overlap, and entries that do not fit, are left out, which errs
 * towards denying. */
static void add_common_entries(struct list_draft *draft, const struct acl_list *list,
                               const struct acl_list *other)
{
    for (size_t i = 0; i < list->entries.count; i++) {
        struct acl_entry entry = list->entries.items[i];
        uint32_t given = 0;
        for (size_t j = 0; j < other->entries.count; j++)
            if (other->parties[j].scheme == SCHEME_WORLD ||
                compare_parties(&entry, &other->entries.items[j]) == 0)
                given |= other->entries.items[j].rights;
        entry.rights &= given;
        if (entry.rights != 0) (void)add_entry(draft, entry);
    }
}

void acl_list_draft_within(struct list_draft *draft, const struct acl_list *first,
                           const struct acl_list *second)
{
    begin_draft(draft);
    if (first == NULL || second == NULL || first == second) {
        const struct acl_list *only = first != NULL ? first : second;
        if (only != NULL) draft->entries = only->entries;
        return;
    }
    add_common_entries(draft, first, second);
    add_common_entries(draft, second, first);
    if (draft->entries.count == 0)
        (void)add_entry(draft, (struct acl_entry){0, open_entry.scheme, open_entry.id});
    end_draft(draft);
}

bool acl_list_is_sound(acl_entry_array entries)
{
    if (entries.count == 0) return true;
    struct list_draft draft;
    struct refusal refusal;
    return acl_list_draft(&draft, entries, NULL, false, &refusal) == PAWL_OK &&
           draft.entries.count == entries.count;
}

static struct text place_masked(char *storage, struct text digest)
{
    size_t kept = (size_t)((const char *)memchr(digest.data, ':', digest.size) - digest.data) + 1;
    memcpy(storage, digest.data, kept);
    storage[kept] = 'x';
    return (struct text){storage, kept + 1};
}

/* One allocation holds the arrays, and after them each id with room for its masked form. */
static struct acl_list *make_list(acl_entry_array entries)
{
    size_t count = entries.count, size = sizeof(struct acl_list);
    for (size_t i = 0; i < count; i++)
        size += 2 * (sizeof(struct acl_entry) + entries.items[i].id.size) + sizeof(struct party);
    struct acl_list *list = memory_zeroed(size);
    list->entries = (acl_entry_array){(struct acl_entry *)(list + 1), count};
    list->masked = (acl_entry_array){list->entries.items + count, count};
    list->parties = (struct party *)(list->masked.items + count);
    char *storage = (char *)(list->parties + count);
    for (size_t i = 0; i < count; i++) {
        struct acl_entry entry = entries.items[i];
        struct party *party = &list->parties[i];
        entry.id = text_place(storage, entry.id);
        INVARIANT(party_parse(entry.scheme, entry.id, party));
        entry.scheme = scheme_name(party->scheme);
        list->entries.items[i] = list->masked.items[i] = entry;
        if (party->scheme == SCHEME_DIGEST)
            list->masked.items[i].id = place_masked(storage + entry.id.size, entry.id);
        storage += 2 * entry.id.size;
        list->bytes += STORED_ENTRY_BYTES + entry.scheme.size + entry.id.size;
    }
    return list;
}

struct acl_list *acl_list_take(struct acl_list_tree *lists, acl_entry_array entries)
{
    if (entries.count == 0) return NULL;
    struct acl_list key = {.entries = entries};
    struct acl_list *list = RB_FIND(acl_list_tree, lists, &key);
    if (list == NULL) {
        list = make_list(entries);
        RB_INSERT(acl_list_tree, lists, list);
    }
    list->references++;
    return list;
}

void acl_list_drop(struct acl_list_tree *lists, struct acl_list *list)
{
    if (list == NULL || --list->references > 0) return;
    RB_REMOVE(acl_list_tree, lists, list);
    free(list);
}

bool acl_list_has_entries(const struct acl_list *list, acl_entry_array entries)
{
    return list != NULL ? compare_arrays(list->entries, entries) == 0 : entries.count == 0;
}

uint64_t acl_list_weight(const struct acl_list *list)
{
    return ACL_LIST_PRICE + ACL_ENTRY_PRICE * list->entries.count + 2 * list->bytes;
}

static bool is_among(const struct party *named, const struct credentials *credentials,
                     bool believed)
{
    if (named->scheme == SCHEME_WORLD) return true;
    if (credentials == NULL || (named->scheme != SCHEME_DIGEST && !believed)) return false;
    for (size_t i = 0; i < credentials->count; i++)
        if (party_includes(named, &credentials->parties[i])) return true;
    return false;
}

bool acl_list_gives(const struct acl_list *list, uint32_t rights,
                    const struct credentials *credentials, bool believed)
{
    for (size_t i = 0; i < list->entries.count; i++)
        if ((list->entries.items[i].rights & rights) != 0 &&
            is_among(&list->parties[i], credentials, believed))
            return true;
    return false;
}

acl_entry_array acl_list_shown(const struct acl_list *list, bool with_hashes)
{
    if (list == NULL) return (acl_entry_array){(struct acl_entry *)&open_entry, 1};
    return with_hashes ? list->entries : list->masked;
}
