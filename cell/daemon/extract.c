#include "cell/daemon/extract.h"

#include "cell/core/machine/machine.h"
#include "cell/core/storage/format.h"
#include "cell/daemon/sources.h"
#include "common/api/cell_version.h"
#include "common/api/path.h"
#include "common/base/escape.h"
#include "common/base/file.h"
#include "common/base/invariant.h"
#include "common/wire/export_lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STATUS_NO 1
#define STATUS_USAGE 2
#define WRITE_BYTES ((size_t)64 * 1024)

struct extraction {
    struct handles *handles;
    struct text root;
    struct buffer lines;
    uint64_t nodes;
    int write_error;
};

/* The result lasts until the next read. */
static bool ask(struct extraction *extraction, struct request request, struct result *result)
{
    struct caller administrator = {.principal = TEXT("admin"), .result_budget = SIZE_MAX};
    struct refusal refusal;
    *result = (struct result){0};
    return handles_read(extraction->handles, &administrator, &request, result, &refusal) == PAWL_OK;
}

static void flush(struct extraction *extraction)
{
    if (extraction->write_error == 0)
        extraction->write_error =
            file_write_descriptor(STDOUT_FILENO, buffer_bytes(&extraction->lines));
    extraction->lines.size = 0;
}

/* Contents and ACLs are borrowed from the state, which nothing changes. */
static void print_node(struct extraction *extraction, struct text path)
{
    struct result got, names, listed;
    struct operation list = {PAWL_DO_GET_ACL_LIST, path};
    bool found =
        ask(extraction, (struct request){METHOD_GET, .path = path}, &got) &&
        ask(extraction, (struct request){METHOD_GET_ACL, .path = path}, &names) &&
        ask(extraction, (struct request){METHOD_READ, .read.operations = {&list, 1}}, &listed);
    INVARIANT(found);
    if (!export_includes(extraction->root, path, got.stat.lifetime)) return;
    struct node_entry node = {path, got.stat, got.contents};
    if ((got.stat.marks & PAWL_HAS_ACL_LIST) != 0) node.acl_list = listed.nodes.items[0].acl_list;
    export_write_node(&extraction->lines, &node, names.acl);
    extraction->nodes++;
    if (extraction->lines.size >= WRITE_BYTES) flush(extraction);
}

static void print_descendants(struct extraction *extraction)
{
    struct request list = {METHOD_LIST, .path = extraction->root,
                           .flags = PAWL_RECURSIVE | PAWL_WITH_STAT};
    struct buffer paths = {0};
    char cursor[PAWL_MAX_PATH + 1];
    for (bool more = true; more && extraction->write_error == 0;) {
        struct result page;
        bool listed = ask(extraction, list, &page);
        INVARIANT(listed);
        more = page.more;
        snprintf(cursor, sizeof cursor, "%.*s", TEXT_ARGUMENTS(page.next));
        list.after = text_of(cursor);
        paths.size = 0;
        for (size_t i = 0; i < page.nodes.count; i++)
            buffer_append(&paths, &page.nodes.items[i].path, sizeof(struct text));
        for (size_t i = 0; i < paths.size / sizeof(struct text); i++)
            print_node(extraction, ((const struct text *)paths.data)[i]);
    }
    buffer_free(&paths);
}

static char *print_subtree(struct extraction *extraction, const char *file)
{
    struct result result;
    if (!ask(extraction, (struct request){METHOD_STAT, .path = extraction->root}, &result))
        return memory_format("the backup %s has no %s; extract / to see what it has", file,
                             extraction->root.data);
    bool everyone_is_all =
        ask(extraction, (struct request){METHOD_GET, .path = TEXT(EVERYONE_FILE)}, &result) &&
        export_file_allows_all(result.contents);
    export_write_header(&extraction->lines, extraction->root, handles_revision(extraction->handles),
                        everyone_is_all);
    print_node(extraction, extraction->root);
    print_descendants(extraction);
    export_write_end(&extraction->lines, extraction->nodes);
    flush(extraction);
    if (extraction->write_error == 0) return NULL;
    return memory_format("cannot write to standard output: %s", strerror(extraction->write_error));
}

int extract_print(const char *root, const char *file)
{
    struct restore *restore = restore_create(NULL);
    struct sources sources = {0};
    const char *cause = path_problem(text_of(root), false);
    char *problem = cause != NULL ? memory_format("the path %s %s", root, cause)
                                  : sources_read_file(file, &sources);
    int status = problem != NULL ? STATUS_USAGE : STATUS_NO;
    if (problem == NULL && (cause = restore_read_backup(restore, sources.backup)) != NULL)
        problem = memory_format("the backup %s cannot be used: %s. Use another copy.", file, cause);
    if (problem == NULL) {
        struct extraction extraction = {machine_handles(restore_machine(restore)), text_of(root)};
        handles_set_cell_version(extraction.handles, CELL_VERSION_LATEST);
        problem = print_subtree(&extraction, file);
        buffer_free(&extraction.lines);
    }
    restore_destroy(restore);
    sources_free(&sources);
    if (problem == NULL) return EXIT_SUCCESS;
    char *shown = escape_copy(text_of(problem));
    (void)fprintf(stderr, "pawld: %s\n", shown);
    free(shown);
    free(problem);
    return status;
}
