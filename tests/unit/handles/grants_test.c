/* A new cell, whose root is closed, and the grants that open parts of it. */
#include "common/api/cell_version.h"
#include "tests/unit/handles/fixture.h"

#include <stdio.h>

static void start_new_cell(void)
{
    cell = fixture_found(CELL_VERSION_LATEST, ROOMY_HISTORY);
}

TestSuite(grants, .init = start_new_cell, .fini = cell_stop, .timeout = 120);

static struct request edit_of(enum acl_edit edit, const char *name, const char *path)
{
    return (struct request){METHOD_EDIT_ACLS, .path = text_of(path), .edit_acls.edit = edit,
                            .edit_acls.names = {text_of(name), text_of(name)}};
}

/* One page. `cursor` carries over from the one before. */
static bool edit_page(struct request request, char cursor[PAWL_MAX_PATH + 1])
{
    request.after = text_of(cursor);
    cr_assert_eq(ask(cell, ADMIN, request), PAWL_OK, "%s", cell->refusal.message);
    snprintf(cursor, PAWL_MAX_PATH + 1, "%.*s", TEXT_ARGUMENTS(cell->result.next));
    return cell->result.more;
}

static void edit(enum acl_edit kind, const char *name, const char *path)
{
    char cursor[PAWL_MAX_PATH + 1] = "";
    while (edit_page(edit_of(kind, name, path), cursor)) continue;
}

static bool reads(uint64_t session, const char *path, uint64_t revision)
{
    enum pawl_status status =
        ASK(session, METHOD_GET, .path = text_of(path), .at_revision = revision);
    cr_assert(status == PAWL_OK || status == PAWL_DENIED, "%s", cell->refusal.message);
    return status == PAWL_OK;
}

static void expect_readers(const char *path, const char *name)
{
    MUST(ADMIN, METHOD_GET_ACL, .path = text_of(path));
    cr_assert(text_equal(cell->result.acl.read, text_of(name)), "%.*s",
              TEXT_ARGUMENTS(cell->result.acl.read));
}

Test(grants, a_new_cell_is_for_administrators_and_tells_others_nothing)
{
    put(ADMIN, "/d/there", "");
    cr_assert_eq(handles_root_openness(cell->handles), 0);
    cr_assert_not(reads(BOB, "/", 0) || reads(BOB, "/pawl/acl/admin", 0));
    enum method methods[] = {METHOD_GET, METHOD_SET, METHOD_DELETE, METHOD_CREATE, METHOD_SET_ACL};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        char messages[2][sizeof cell->refusal.message];
        const char *paths[] = {"/d/there", "/d/other"};
        for (size_t j = 0; j < COUNT_OF(paths); j++) {
            EXPECT(PAWL_DENIED, BOB, methods[i], .path = text_of(paths[j]));
            memcpy(messages[j], cell->refusal.message, sizeof messages[j]);
            for (char *name; (name = strstr(messages[j], paths[j] + 3)) != NULL;)
                memset(name, '?', 5);
        }
        cr_assert_str_eq(messages[0], messages[1]);
    }
}

Test(grants, a_denial_keeps_its_first_wording_until_the_cell_version_rises)
{
    handles_set_cell_version(cell->handles, CELL_VERSION_1);
    EXPECT(PAWL_DENIED, BOB, METHOD_CREATE, .path = TEXT("/a/b"));
    cr_assert_str_eq(cell->refusal.message,
                     "bob may not write /: ask to be listed in /pawl/acl/admin");
    EXPECT(PAWL_NOT_FOUND, BOB, METHOD_DELETE, .path = TEXT("/a"));
}

Test(grants, a_path_that_is_too_long_to_advise_is_not_cut_short)
{
    char path[PAWL_MAX_PATH + 1] = "/";
    memset(path + 1, '\'', PAWL_MAX_PATH - 1);
    cr_assert_not(reads(BOB, path, 0));
    cr_assert_not_null(strstr(cell->refusal.message, "pawl acl grant bob PATH --read-only"));
}

Test(grants, a_grant_adds_to_a_shared_file_without_changing_it_and_survives_a_restart)
{
    put(ADMIN, "/pawl/acl/team", "alice\n");
    put(ADMIN, "/a/x", "");
    put(ADMIN, "/b/x", "");
    edit(ACL_EDIT_SET, "team", "/a");
    edit(ACL_EDIT_SET, "team", "/b");
    const char *principals[] = {"zoe", "bob", "carl", "bob"};
    for (size_t i = 0; i < COUNT_OF(principals); i++) edit(ACL_EDIT_GRANT, principals[i], "/a");
    fixture_restart(cell);
    expect_readers("/a/x", "team+bob+carl+zoe");
    cr_assert(reads(BOB, "/a/x", 0) && reads(ALICE, "/a/x", 0) && !reads(BOB, "/b/x", 0));
    put(ADMIN, "/pawl/acl/team", "");
    cr_assert(reads(BOB, "/a/x", 0) && !reads(ALICE, "/a/x", 0));
    edit(ACL_EDIT_REVOKE, "carl", "/a");
    expect_readers("/a/x", "team+bob+zoe");
}

Test(grants, nothing_done_to_the_root_lets_anyone_write_under_pawl)
{
    edit(ACL_EDIT_GRANT, "bob", "/");
    put(BOB, "/pawl2", "");
    cr_assert_not(reads(BOB, "/pawl", 0) || reads(BOB, "/pawl/acl/admin", 0));
    cr_assert_eq(ask(cell, ADMIN, edit_of(ACL_EDIT_GRANT, "bob", "/pawl/acl")), PAWL_INVALID);
    edit(ACL_EDIT_SET, "everyone", "/");
    cr_assert_eq(handles_root_openness(cell->handles), PAWL_READ | PAWL_WRITE);
    EXPECT(PAWL_DENIED, BOB, METHOD_SET, .path = TEXT("/pawl/acl/admin"), .contents = BYTES("bob"));
}

Test(grants, an_edit_in_pages_misses_nothing_that_is_made_or_deleted_meanwhile)
{
    edit(ACL_EDIT_GRANT, "bob", "/d");
    char path[PAWL_MAX_PATH + 32], cursor[PAWL_MAX_PATH + 1] = "";
    for (int i = 0; i < 1800; i++) {
        snprintf(path, sizeof path, "/d/%d/%d", i % 7, i);
        put(BOB, path, "");
    }
    int pages = 0;
    for (; edit_page(edit_of(ACL_EDIT_REVOKE, "bob", "/d"), cursor); pages++) {
        MUST(ADMIN, METHOD_DELETE, .path = text_of(cursor));
        for (int i = 0; i < 8; i++) {
            snprintf(path, sizeof path, "/d/%d/+new%d/x", i, pages);
            put(ADMIN, path, "");
        }
    }
    cr_assert_gt(pages, 0);
    char *all = text_copy(text_of(paths_listed(
        ADMIN, (struct request){METHOD_LIST, .path = TEXT("/d"), .flags = PAWL_RECURSIVE})));
    for (char *rest = all, *each; (each = strsep(&rest, " ")) != NULL && *each != '\0';)
        cr_assert_not(reads(BOB, each, 0), "%s", each);
    free(all);
}

Test(grants, grants_on_one_node_have_a_limit)
{
    char name[PAWL_MAX_NAME + 1];
    enum pawl_status status = PAWL_OK;
    for (int i = 0; i < 100 && status == PAWL_OK; i++) {
        snprintf(name, sizeof name, "%064d", i);
        status = ask(cell, ADMIN, edit_of(ACL_EDIT_GRANT, name, "/d"));
    }
    cr_assert_eq(status, PAWL_OVER_LIMIT);
    fixture_restart(cell);
}

Test(grants, a_grant_does_not_reveal_the_past)
{
    uint64_t before = put(ADMIN, "/d/x", "secret");
    put(ADMIN, "/d/x", "scrubbed");
    edit(ACL_EDIT_GRANT, "bob", "/d");
    cr_assert(reads(BOB, "/d/x", 0) && !reads(BOB, "/d/x", before));
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_RECURSIVE, before - 1), "");
}

Test(grants, closing_a_path_closes_the_past_of_what_was_deleted_there)
{
    const struct {
        enum acl_edit edit;
        const char *name, *path, *remade;
    } ways[] = {{ACL_EDIT_REVOKE, "bob", "/d"},
                {ACL_EDIT_SET, "admin", "/d"},
                {ACL_EDIT_SET, "admin", "/d/e", "/d/e/y"},
                {ACL_EDIT_REVOKE, "bob", "/d/e/x", "/d/e/x"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        cell_stop();
        start_new_cell();
        edit(ACL_EDIT_GRANT, "bob", "/d");
        uint64_t then = put(BOB, "/d/e/x", "secret");
        MUST(BOB, METHOD_DELETE, .path = TEXT("/d/e/x"));
        MUST(BOB, METHOD_DELETE, .path = TEXT("/d/e"));
        cr_assert(reads(BOB, "/d/e/x", then));
        if (ways[i].remade != NULL) put(ADMIN, ways[i].remade, "");
        edit(ways[i].edit, ways[i].name, ways[i].path);
        for (int restarts = 0; restarts < 2; restarts++) {
            cr_assert_not(reads(BOB, "/d/e/x", then), "way %zu", i);
            const char *seen = changes_seen(BOB, "/d/e/x", PAWL_WITH_CONTENTS, then - 1);
            cr_assert_null(strstr(seen, "secret"), "way %zu", i);
            fixture_restart(cell);
        }
    }
}

Test(grants, a_watcher_hears_that_its_directory_was_deleted_from_a_closed_root)
{
    edit(ACL_EDIT_GRANT, "bob", "/d");
    uint64_t start = put(BOB, "/d/x", "");
    MUST(ADMIN, METHOD_DELETE, .path = TEXT("/d/x"));
    MUST(ADMIN, METHOD_DELETE, .path = TEXT("/d"));
    cr_assert_str_eq(changes_seen(BOB, "/d", PAWL_RECURSIVE, start), "deleted:/d/x= deleted:/d= ");
}

Test(grants, a_restricted_node_is_for_those_who_have_both_its_source_and_its_directory)
{
    put(ADMIN, "/pawl/acl/team", "alice\n");
    edit(ACL_EDIT_GRANT, "alice", "/source");
    edit(ACL_EDIT_GRANT, "carl", "/source");
    edit(ACL_EDIT_GRANT, "bob", "/copies");
    MUST(ADMIN, METHOD_SET_ACL, .path = TEXT("/copies"), .set_acl.names.write = TEXT("team"));
    edit(ACL_EDIT_GRANT, "alice", "/copies");
    MUST(ALICE, METHOD_TRANSACT,
         .transact.then = OPERATIONS({PAWL_DO_RESTRICT, TEXT("/source")},
                                     {PAWL_DO_CREATE, TEXT("/copies/a/x"), PAWL_PARENTS}));
    expect_readers("/copies/a", "admin+alice+bob");
    expect_readers("/copies/a/x", "admin+alice");
}
