#include "handles/access/acl.h"

#include "common/api/validate.h"
#include "handles/access/acl_name.h"
#include "handles/base/contents.h"

/* Who an ACL name allows: the principals in a file, or those with a grant and those of `base`. */
struct roster {
    RB_ENTRY(roster) link;
    struct text name;
    size_t references; /* From ACLs, and one from its file unless that is empty. */
    size_t uses;       /* By nodes in the tree. */
    struct contents *file;
    struct roster *base; /* The file's roster, if the name has grants. */
    bool everyone;
    struct buffer principals; /* Of struct text, sorted, pointing into the file or the name. */
    char storage[];
};

struct acl {
    size_t references;
    struct roster *rosters[RIGHT_COUNT];
};

static int compare_names(const void *left, const void *right)
{
    return bytes_compare(text_bytes(*(const struct text *)left),
                         text_bytes(*(const struct text *)right));
}

static int compare_rosters(const struct roster *left, const struct roster *right)
{
    return compare_names(&left->name, &right->name);
}

RB_PROTOTYPE(roster_tree, roster, link, compare_rosters)
RB_GENERATE(roster_tree, roster, link, compare_rosters)

/* Gives the roster of that name, with no reference added. */
static struct roster *roster_of(struct handles *handles, struct text name)
{
    struct roster key = {.name = name};
    struct roster *roster = RB_FIND(roster_tree, &handles->rosters, &key);
    if (roster == NULL) {
        roster = memory_zeroed(sizeof *roster + name.size);
        roster->name = text_place(roster->storage, name);
        RB_INSERT(roster_tree, &handles->rosters, roster);
    }
    return roster;
}

static struct roster *roster_take(struct handles *handles, struct text name)
{
    struct roster *roster = roster_of(handles, name);
    if (roster->references++ > 0) return roster;
    struct text grants = acl_name_grants(roster->name);
    if (grants.size > 0) {
        roster->base = roster_of(handles, acl_name_file(name));
        roster->base->references++;
    }
    while (grants.size > 0) {
        struct text principal = acl_name_take_grant(&grants);
        buffer_append(&roster->principals, &principal, sizeof principal);
    }
    return roster;
}

static void roster_free(struct handles *handles, struct roster *roster)
{
    RB_REMOVE(roster_tree, &handles->rosters, roster);
    contents_drop(roster->file);
    buffer_free(&roster->principals);
    free(roster);
}

static void roster_drop(struct handles *handles, struct roster *roster)
{
    while (roster != NULL && --roster->references == 0) {
        struct roster *base = roster->base;
        roster_free(handles, roster);
        roster = base;
    }
}

static const struct roster *roster_of_file(const struct roster *roster)
{
    return roster->base != NULL ? roster->base : roster;
}

static bool roster_names(const struct roster *roster, struct text principal)
{
    size_t count = roster->principals.size / sizeof principal;
    return roster->everyone || (count > 0 && bsearch(&principal, roster->principals.data, count,
                                                     sizeof principal, compare_names) != NULL);
}

static bool roster_lists(const struct roster *roster, struct text principal)
{
    return roster_names(roster, principal) ||
           (roster->base != NULL && roster_names(roster->base, principal));
}

void acl_start(struct handles *handles)
{
    handles->administrators = roster_take(handles, TEXT(ADMINISTRATOR));
}

void acl_stop(struct handles *handles)
{
    while (!RB_EMPTY(&handles->rosters)) roster_free(handles, RB_ROOT(&handles->rosters));
}

struct acl *acl_make(struct handles *handles, struct acl_names names)
{
    struct acl *acl = memory_allocate(sizeof *acl);
    acl->references = 1;
    acl->rosters[RIGHT_READ] = roster_take(handles, names.read);
    acl->rosters[RIGHT_WRITE] = roster_take(handles, names.write);
    acl->rosters[RIGHT_CHANGE] = roster_take(handles, names.change);
    return acl;
}

struct acl *acl_share(struct acl *acl)
{
    if (acl != NULL) acl->references++;
    return acl;
}

void acl_drop(struct handles *handles, struct acl *acl)
{
    if (acl == NULL || --acl->references > 0) return;
    for (size_t right = 0; right < RIGHT_COUNT; right++) roster_drop(handles, acl->rosters[right]);
    free(acl);
}

static uint64_t roster_weight(const struct roster *roster)
{
    return ACL_NAME_PRICE + ACL_NAME_BYTE_PRICE * roster->name.size;
}

void acl_charge(struct handles *handles, const struct acl *acl)
{
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        if (acl->rosters[right]->uses++ == 0)
            handles->budget.used_bytes += roster_weight(acl->rosters[right]);
}

void acl_refund(struct handles *handles, const struct acl *acl)
{
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        if (--acl->rosters[right]->uses == 0)
            handles->budget.used_bytes -= roster_weight(acl->rosters[right]);
}

struct acl_names acl_names_of(const struct acl *acl)
{
    return (struct acl_names){acl->rosters[RIGHT_READ]->name, acl->rosters[RIGHT_WRITE]->name,
                              acl->rosters[RIGHT_CHANGE]->name};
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

size_t acl_grant_bytes(const struct acl *acl)
{
    size_t bytes = 0;
    for (size_t right = 0; right < RIGHT_COUNT; right++)
        bytes += acl->rosters[right]->name.size - roster_of_file(acl->rosters[right])->name.size;
    return bytes;
}

/* Builds a name that allows nobody whom `source` does not. Two files cannot be combined in one
 * name, so it takes the source's, unless `own` has the administrators', which is narrower still. */
static struct text restricted_name(const struct handles *handles, const struct roster *own,
                                   const struct roster *source, struct buffer *name)
{
    if (own == source || roster_of_file(source)->everyone) return own->name;
    struct text file = roster_of_file(own) == handles->administrators
                           ? TEXT(ADMINISTRATOR)
                           : roster_of_file(source)->name;
    buffer_append(name, file.data, file.size);
    struct text grants[] = {acl_name_grants(own->name), acl_name_grants(source->name)};
    struct text next[] = {acl_name_take_grant(&grants[0]), acl_name_take_grant(&grants[1])};
    while (next[0].size > 0 || next[1].size > 0) {
        bool is_own =
            next[1].size == 0 || (next[0].size > 0 && compare_names(&next[0], &next[1]) < 0);
        struct text principal = next[is_own ? 0 : 1];
        if (roster_lists(own, principal) && roster_lists(source, principal) &&
            name->size + 1 + principal.size <= ACL_NAME_MAX_BYTES)
            acl_name_append_grant(name, principal);
        for (size_t i = 0; i < COUNT_OF(next); i++)
            if (text_equal(next[i], principal)) next[i] = acl_name_take_grant(&grants[i]);
    }
    return bytes_text(buffer_bytes(name));
}

struct acl *acl_restrict(struct handles *handles, struct acl *acl, const struct acl *source)
{
    struct buffer readers = {0}, writers = {0}, changers = {0};
    struct acl_names names;
    names.read =
        restricted_name(handles, acl->rosters[RIGHT_READ], source->rosters[RIGHT_READ], &readers);
    names.write =
        restricted_name(handles, acl->rosters[RIGHT_WRITE], source->rosters[RIGHT_WRITE], &writers);
    names.change = restricted_name(handles, acl->rosters[RIGHT_CHANGE],
                                   source->rosters[RIGHT_CHANGE], &changers);
    struct acl *restricted = acl_has_names(acl, names) ? acl_share(acl) : acl_make(handles, names);
    buffer_free(&readers);
    buffer_free(&writers);
    buffer_free(&changers);
    return restricted;
}

uint32_t handles_root_openness(const struct handles *handles)
{
    const struct acl *acl = handles->root->now.acl;
    /* Whoever may change the names can give itself the rest. */
    if (handles->administrators->everyone || roster_of_file(acl->rosters[RIGHT_CHANGE])->everyone)
        return PAWL_READ | PAWL_WRITE;
    return (roster_of_file(acl->rosters[RIGHT_READ])->everyone ? PAWL_READ : 0) |
           (roster_of_file(acl->rosters[RIGHT_WRITE])->everyone ? PAWL_WRITE : 0);
}

bool handles_is_administrator(const struct handles *handles, struct text principal)
{
    return text_equal(principal, TEXT(ADMINISTRATOR)) ||
           roster_lists(handles->administrators, principal);
}

bool acl_allows(const struct handles *handles, const struct acl *acl, enum right right,
                struct text principal)
{
    return roster_lists(acl->rosters[right], principal) ||
           handles_is_administrator(handles, principal);
}

const struct node *acl_hidden_by(const struct handles *handles, const struct node *node,
                                 size_t top_size, struct text principal)
{
    const struct node *highest = NULL;
    for (; node->path.size > top_size; node = node->parent)
        if (!acl_allows(handles, node->now.acl, RIGHT_READ, principal)) highest = node;
    return highest;
}

static struct text without_byte_order_mark(struct bytes file)
{
    struct bytes mark = text_bytes(TEXT("\xEF\xBB\xBF"));
    return bytes_text(bytes_start_with(file, mark) ? bytes_after(file, mark.size) : file);
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t';
}

/* Takes a line off the front of `rest`, and returns it without its comment and spacing. */
static struct text take_line(struct text *rest)
{
    struct text line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    struct bytes tail = bytes_after(text_bytes(*rest), line.size);
    *rest = bytes_text(bytes_after(tail, bytes_start_with(tail, text_bytes(TEXT("\r\n"))) ? 2 : 1));

    const char *comment = memchr(line.data, '#', line.size);
    if (comment != NULL) line.size = (size_t)(comment - line.data);
    while (line.size > 0 && is_space(line.data[line.size - 1])) line.size--;
    while (line.size > 0 && is_space(line.data[0]))
        line = (struct text){line.data + 1, line.size - 1};
    return line;
}

enum pawl_status acl_check_file(struct text path, struct bytes contents, struct refusal *refusal)
{
    if (contents.size > 0 && memchr(contents.data, '\0', contents.size) != NULL)
        return refuse(refusal, PAWL_INVALID,
                      "%.*s, from line 1, is UTF-16 or not text at all: save it as UTF-8",
                      TEXT_ARGUMENTS(path));
    struct text rest = without_byte_order_mark(contents);
    for (size_t number = 1; rest.size > 0; number++) {
        struct text line = take_line(&rest);
        if (line.size == 0 || text_equal(line, TEXT("*")) || name_is_valid(line)) continue;
        return refuse(refusal, PAWL_INVALID,
                      "line %zu of %.*s is not a principal: write one name a line (1 to %d ASCII "
                      "letters, digits and \"._@-\"), \"*\" for everyone, or a \"#\" comment",
                      number, TEXT_ARGUMENTS(path), PAWL_MAX_NAME);
    }
    return PAWL_OK;
}

void acl_install_file(struct handles *handles, struct text name, struct contents *contents)
{
    struct roster *roster = roster_take(handles, name);
    if (roster->file != NULL) roster->references--;
    if (contents != NULL) roster->references++;
    contents_share(contents);
    contents_drop(roster->file);
    roster->file = contents;
    roster->everyone = false;
    buffer_free(&roster->principals);

    for (struct text rest = without_byte_order_mark(contents_bytes(contents)); rest.size > 0;) {
        struct text line = take_line(&rest);
        if (text_equal(line, TEXT("*")))
            roster->everyone = true;
        else if (line.size > 0)
            buffer_append(&roster->principals, &line, sizeof line);
    }
    if (roster->principals.size > 0)
        qsort(roster->principals.data, roster->principals.size / sizeof(struct text),
              sizeof(struct text), compare_names);
    roster_drop(handles, roster);
}
