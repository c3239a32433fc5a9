#include "handles/access/acl.h"

#include "common/api/validate.h"
#include "handles/access/acl_name.h"

/* Who an ACL name allows: the principals in a file, or those with a grant and those of `base`. */
struct acl_members {
    RB_ENTRY(acl_members) by_name;
    struct text name;
    size_t references; /* From ACLs, and one from its file unless that is empty. */
    size_t uses;       /* By nodes in the tree. */
    struct contents *file;
    struct acl_members *base; /* Those of the file, if the name has grants. */
    bool everyone;
    struct buffer principals; /* Of struct text, sorted, pointing into the file or the name. */
    char storage[];
};

struct acl {
    RB_ENTRY(acl) by_parts;
    size_t references;
    struct acl_members *members[RIGHT_COUNT];
    struct acl_list *list;
};

static int compare_members(const struct acl_members *left, const struct acl_members *right)
{
    return acl_file_compare_names(&left->name, &right->name);
}

RB_PROTOTYPE(acl_members_tree, acl_members, by_name, compare_members)
RB_GENERATE(acl_members_tree, acl_members, by_name, compare_members)

static int compare_acls(const struct acl *left, const struct acl *right)
{
    int order = memcmp(left->members, right->members, sizeof left->members);
    return order != 0 ? order : ORDER_OF((uintptr_t)left->list, (uintptr_t)right->list);
}

RB_PROTOTYPE(acl_tree, acl, by_parts, compare_acls)
RB_GENERATE(acl_tree, acl, by_parts, compare_acls)

/* Makes the entry for that name if need be, and adds no reference. */
static struct acl_members *members_get(struct acls *acls, struct text name)
{
    struct acl_members key = {.name = name};
    struct acl_members *members = RB_FIND(acl_members_tree, &acls->names, &key);
    if (members == NULL) {
        members = memory_zeroed(sizeof *members + name.size);
        members->name = text_place(members->storage, name);
        RB_INSERT(acl_members_tree, &acls->names, members);
    }
    return members;
}

static struct acl_members *members_take(struct acls *acls, struct text name)
{
    struct acl_members *members = members_get(acls, name);
    if (members->references++ > 0) return members;
    struct text grants = acl_name_grants(members->name);
    if (grants.size > 0) {
        members->base = members_get(acls, acl_name_file(name));
        members->base->references++;
    }
    while (grants.size > 0) {
        struct text principal = acl_name_take_grant(&grants);
        buffer_append(&members->principals, &principal, sizeof principal);
    }
    return members;
}

static void members_free(struct acls *acls, struct acl_members *members)
{
    RB_REMOVE(acl_members_tree, &acls->names, members);
    contents_drop(members->file);
    buffer_free(&members->principals);
    free(members);
}

static void members_drop(struct acls *acls, struct acl_members *members)
{
    while (members != NULL && --members->references == 0) {
        struct acl_members *base = members->base;
        members_free(acls, members);
        members = base;
    }
}

static const struct acl_members *members_of_file(const struct acl_members *members)
{
    return members->base != NULL ? members->base : members;
}

static bool members_list(const struct acl_members *members, struct text principal)
{
    size_t count = members->principals.size / sizeof principal;
    return count > 0 && bsearch(&principal, members->principals.data, count, sizeof principal,
                                acl_file_compare_names) != NULL;
}

static bool members_name(const struct acl_members *members, struct text principal)
{
    return members->everyone || members_list(members, principal);
}

static bool members_include(const struct acl_members *members, struct text principal)
{
    return members_name(members, principal) ||
           (members->base != NULL && members_name(members->base, principal));
}

void acls_init(struct acls *acls, struct budget *budget)
{
    *acls = (struct acls){.budget = budget};
    acls->administrators = members_take(acls, TEXT(ADMINISTRATOR));
    for (enum role role = 0; role < ROLE_COUNT; role++)
        acls->roles[role] = members_take(acls, text_of(role_file_name(role)));
}

void acls_free(struct acls *acls)
{
    while (!RB_EMPTY(&acls->names)) members_free(acls, RB_ROOT(&acls->names));
}

static void acl_free(struct acls *acls, struct acl *acl)
{
    for (size_t right = 0; right < RIGHT_COUNT; right++) members_drop(acls, acl->members[right]);
    acl_list_drop(&acls->lists, acl->list);
    free(acl);
}

struct acl *acl_make(struct acls *acls, struct acl_names names, acl_entry_array list)
{
    struct acl *acl = memory_allocate(sizeof *acl);
    acl->references = 1;
    acl->members[RIGHT_READ] = members_take(acls, names.read);
    acl->members[RIGHT_WRITE] = members_take(acls, names.write);
    acl->members[RIGHT_CHANGE_ACL] = members_take(acls, names.change);
    acl->list = acl_list_take(&acls->lists, list);
    struct acl *same = RB_INSERT(acl_tree, &acls->all, acl);
    if (same == NULL) return acl;
    acl_free(acls, acl);
    return acl_share(same);
}

struct acl *acl_share(struct acl *acl)
{
    if (acl != NULL) acl->references++;
    return acl;
}

bool acl_is_like(const struct acl *model, struct acl_names names, acl_entry_array list)
{
    return model != NULL && acl_list_has_entries(model->list, list) && acl_has_names(model, names);
}

struct acl *acl_share_or_make(struct acls *acls, struct acl *model, struct acl_names names,
                              acl_entry_array list)
{
    return acl_is_like(model, names, list) ? acl_share(model) : acl_make(acls, names, list);
}

void acl_drop(struct acls *acls, struct acl *acl)
{
    if (acl == NULL || --acl->references > 0) return;
    RB_REMOVE(acl_tree, &acls->all, acl);
    acl_free(acls, acl);
}

static uint64_t members_weight(const struct acl_members *members)
{
    return ACL_NAME_PRICE + ACL_NAME_BYTE_PRICE * members->name.size;
}

void acl_charge(struct acls *acls, const struct acl *acl)
{
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        if (acl->members[right]->uses++ == 0)
            acls->budget->used_bytes += members_weight(acl->members[right]);
    if (acl->list != NULL && acl->list->uses++ == 0)
        acls->budget->used_bytes += acl_list_weight(acl->list);
}

void acl_refund(struct acls *acls, const struct acl *acl)
{
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        if (--acl->members[right]->uses == 0) {
            acls->budget->used_bytes -= members_weight(acl->members[right]);
            acls->losses++;
        }
    if (acl->list != NULL && --acl->list->uses == 0)
        acls->budget->used_bytes -= acl_list_weight(acl->list);
}

uint64_t acls_weigh(const struct acls *acls, uint64_t *uses)
{
    uint64_t bytes = 0;
    *uses = 0;
    struct acl_members *members;
    TREE_FOREACH (members, acl_members_tree, &acls->names) {
        *uses += members->uses;
        if (members->uses > 0) bytes += members_weight(members);
    }
    struct acl_list *list;
    TREE_FOREACH (list, acl_list_tree, &acls->lists) {
        *uses += list->uses;
        if (list->uses > 0) bytes += acl_list_weight(list);
    }
    return bytes;
}

struct text acl_name_for(const struct acl *acl, enum right right)
{
    return acl->members[right]->name;
}

struct acl_names acl_names_of(const struct acl *acl)
{
    return (struct acl_names){acl->members[RIGHT_READ]->name, acl->members[RIGHT_WRITE]->name,
                              acl->members[RIGHT_CHANGE_ACL]->name};
}

bool acl_has_names(const struct acl *acl, struct acl_names names)
{
    struct acl_names own = acl_names_of(acl);
    return text_equal(own.read, names.read) && text_equal(own.write, names.write) &&
           text_equal(own.change, names.change);
}

bool acl_names_are_valid(struct acl_names names)
{
    return acl_name_is_valid(names.read) && acl_name_is_valid(names.write) &&
           name_is_valid(names.change);
}

struct acl_names acl_names_replacing(const struct acl *acl, struct acl_names given)
{
    struct acl_names names = acl_names_of(acl);
    if (given.read.size > 0) names.read = given.read;
    if (given.write.size > 0) names.write = given.write;
    if (given.change.size > 0) names.change = given.change;
    return names;
}

const struct acl_list *acl_list_of(const struct acl *acl)
{
    return acl->list;
}

acl_entry_array acl_entries_of(const struct acl *acl)
{
    return acl->list != NULL ? acl->list->entries : (acl_entry_array){0};
}

size_t acl_list_bytes(const struct acl *acl)
{
    return acl->list != NULL ? acl->list->bytes : 0;
}

size_t acl_stored_bytes(const struct acl *acl)
{
    size_t bytes = acl_list_bytes(acl);
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        bytes += acl->members[right]->name.size - members_of_file(acl->members[right])->name.size;
    return bytes;
}

/* Builds a name that allows nobody whom `source` does not. Two files cannot be combined in one
 * name, so it takes the source's, unless `own` has the administrators', which is narrower still. */
static struct text restricted_name(const struct acls *acls, const struct acl_members *own,
                                   const struct acl_members *source, struct buffer *name)
{
    if (own == source || members_of_file(source)->everyone) return own->name;
    struct text file = members_of_file(own) == acls->administrators ? TEXT(ADMINISTRATOR)
                                                                    : members_of_file(source)->name;
    buffer_append(name, file.data, file.size);
    struct text grants[] = {acl_name_grants(own->name), acl_name_grants(source->name)};
    struct text next[] = {acl_name_take_grant(&grants[0]), acl_name_take_grant(&grants[1])};
    while (next[0].size > 0 || next[1].size > 0) {
        bool is_own = next[1].size == 0 ||
                      (next[0].size > 0 && acl_file_compare_names(&next[0], &next[1]) < 0);
        struct text principal = next[is_own ? 0 : 1];
        if (members_include(own, principal) && members_include(source, principal) &&
            name->size + 1 + principal.size <= ACL_NAME_MAX_BYTES)
            acl_name_append_grant(name, principal);
        for (size_t i = 0; i < COUNT_OF(next); i++)
            if (text_equal(next[i], principal)) next[i] = acl_name_take_grant(&grants[i]);
    }
    return bytes_text(buffer_bytes(name));
}

struct acl *acl_restrict(struct acls *acls, struct acl *acl, const struct acl *source)
{
    struct buffer readers = {0}, writers = {0}, changers = {0};
    struct acl_names names;
    names.read =
        restricted_name(acls, acl->members[RIGHT_READ], source->members[RIGHT_READ], &readers);
    names.write =
        restricted_name(acls, acl->members[RIGHT_WRITE], source->members[RIGHT_WRITE], &writers);
    names.change = restricted_name(acls, acl->members[RIGHT_CHANGE_ACL],
                                   source->members[RIGHT_CHANGE_ACL], &changers);
    struct list_draft draft;
    acl_list_draft_within(&draft, acl->list, source->list);
    struct acl *restricted = acl_share_or_make(acls, acl, names, draft.entries);
    buffer_free(&readers);
    buffer_free(&writers);
    buffer_free(&changers);
    return restricted;
}

uint32_t acl_openness(const struct acls *acls, const struct acl *acl)
{
    /* Whoever may change the names can give itself the rest. */
    if (acls->administrators->everyone || members_of_file(acl->members[RIGHT_CHANGE_ACL])->everyone)
        return PAWL_READ | PAWL_WRITE;
    return (members_of_file(acl->members[RIGHT_READ])->everyone ? PAWL_READ : 0) |
           (members_of_file(acl->members[RIGHT_WRITE])->everyone ? PAWL_WRITE : 0);
}

bool acl_is_administrator(const struct acls *acls, struct text principal)
{
    return text_equal(principal, TEXT(ADMINISTRATOR)) ||
           members_include(acls->administrators, principal);
}

bool acl_allows(const struct acls *acls, const struct acl *acl, enum right right,
                struct text principal)
{
    return members_include(acl->members[right], principal) || acl_is_administrator(acls, principal);
}

bool acl_has_role(const struct acls *acls, enum role role, struct text principal)
{
    return members_include(acls->roles[role], principal);
}

bool acl_may_act_as(const struct acls *acls, enum role role, struct text principal)
{
    return acl_has_role(acls, role, principal) || acl_is_administrator(acls, principal);
}

bool acl_is_believed(const struct acls *acls, struct text principal)
{
    return acl_may_act_as(acls, ROLE_GATEWAY, principal);
}

bool acl_list_allows(const struct acls *acls, const struct acl *acl, uint32_t rights,
                     const struct asker *asker)
{
    if (acl->list == NULL) return true;
    if (asker->credentials == NULL && acl_is_administrator(acls, asker->principal)) return true;
    return acl_list_gives(acl->list, rights, asker->credentials,
                          acl_is_believed(acls, asker->principal));
}

enum pawl_status acl_check_file(struct text path, struct bytes contents, struct refusal *refusal)
{
    if (contents.size > 0 && memchr(contents.data, '\0', contents.size) != NULL)
        return refuse(refusal, PAWL_INVALID,
                      "%.*s, from line 1, is UTF-16 or not text at all: save it as UTF-8",
                      TEXT_ARGUMENTS(path));
    struct text rest = acl_file_lines(contents);
    for (size_t number = 1; rest.size > 0; number++) {
        struct text line = acl_file_take_line(&rest);
        if (line.size == 0 || text_equal(line, TEXT("*")) || name_is_valid(line)) continue;
        return refuse(refusal, PAWL_INVALID,
                      "line %zu of %.*s is not a principal: write one name a line (1 to %d ASCII "
                      "letters, digits and \"._@-\"), \"*\" for everyone, or a \"#\" comment",
                      number, TEXT_ARGUMENTS(path), PAWL_MAX_NAME);
    }
    return PAWL_OK;
}

void acl_install_file(struct acls *acls, struct text name, struct contents *contents)
{
    struct acl_members *members = members_take(acls, name);
    if (members->file != NULL) members->references--;
    if (contents != NULL) members->references++;
    contents_share(contents);
    contents_drop(members->file);
    members->file = contents;
    acls->file_changes++;
    acls->losses++;
    buffer_free(&members->principals);
    acl_file_list_names(contents_bytes(contents), &members->principals);
    /* "*" comes before every name. */
    members->everyone = members_list(members, TEXT("*"));
    if (members->everyone) buffer_consume(&members->principals, sizeof(struct text));
    members_drop(acls, members);
}

/* The history may still hold a name with grants that no node has. */
static bool members_are_in_force(const struct acl_members *members)
{
    return members->base == NULL || members->uses > 0;
}

bool acls_know(const struct acls *acls, struct text principal)
{
    if (text_equal(principal, TEXT(ADMINISTRATOR)))
        return members_list(acls->administrators, principal);
    struct acl_members key = {.name = TEXT(ADMITTED_FILE)};
    struct acl_members *members =
        RB_FIND(acl_members_tree, (struct acl_members_tree *)&acls->names, &key);
    if (members != NULL && members_name(members, principal)) return true;
    TREE_FOREACH (members, acl_members_tree, &acls->names)
        if (members_are_in_force(members) && members_list(members, principal)) return true;
    return false;
}

void acls_visit_mentions(const struct acls *acls,
                         void (*visit)(void *context, struct text principal), void *context)
{
    struct acl_members *members;
    TREE_FOREACH (members, acl_members_tree, &acls->names) {
        if (!members_are_in_force(members)) continue;
        const struct text *principals = (const struct text *)members->principals.data;
        for (size_t i = 0; i < members->principals.size / sizeof *principals; i++)
            visit(context, principals[i]);
    }
}
