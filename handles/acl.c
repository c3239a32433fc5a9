#include "handles/acl.h"

#include "common/wire/validate.h"
#include "handles/contents.h"

struct roster {
    RB_ENTRY(roster) link;
    struct text name;
    size_t references; /* From ACLs, and one from its file unless that is empty. */
    struct contents *file;
    bool everyone;
    struct buffer principals; /* Of struct text, sorted, pointing into the file. */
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

static struct roster *roster_take(struct handles *handles, struct text name)
{
    struct roster key = {.name = name};
    struct roster *roster = RB_FIND(roster_tree, &handles->rosters, &key);
    if (roster == NULL) {
        roster = memory_zeroed(sizeof *roster + name.size);
        roster->name = text_place(roster->storage, name);
        RB_INSERT(roster_tree, &handles->rosters, roster);
    }
    roster->references++;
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
    if (--roster->references == 0) roster_free(handles, roster);
}

static bool roster_lists(const struct roster *roster, struct text principal)
{
    size_t count = roster->principals.size / sizeof principal;
    return roster->everyone || (count > 0 && bsearch(&principal, roster->principals.data, count,
                                                     sizeof principal, compare_names) != NULL);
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
    return name_is_valid(names.read) && name_is_valid(names.write) && name_is_valid(names.change);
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

enum pawl_status acl_require(const struct handles *handles, const struct node *node,
                             enum right right, struct text principal, struct refusal *refusal)
{
    static const char *const deeds[RIGHT_COUNT] = {"read", "write", "change the ACL of"};
    if (acl_allows(handles, node->now.acl, right, principal)) return PAWL_OK;
    return refuse(refusal, PAWL_DENIED,
                  "%.*s may not %s %.*s: ask to be listed in " ACL_DIRECTORY "/%.*s",
                  TEXT_ARGUMENTS(principal), deeds[right], TEXT_ARGUMENTS(node->path),
                  TEXT_ARGUMENTS(node->now.acl->rosters[right]->name));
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
