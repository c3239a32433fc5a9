#include "tools/pawl/setup/ancestry.h"

#include "common/api/lineage.h"
#include "common/base/memory.h"
#include "common/net/address.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define FILE_RESTORES "restores.conf"

static const char *check_cell(const char *text)
{
    return cell_id_parse(text, &(uint64_t){0}) ? NULL : "expected 16 hex digits";
}

static const struct ini_key keys[] = {
    {"revision", INI_NUMBER, offsetof(struct ancestry, revision), true, .maximum = INT64_MAX},
    {"cell", INI_LIST, offsetof(struct ancestry, cells), true, .check = check_cell},
    {"replica", INI_LIST, offsetof(struct ancestry, addresses), true, .check = address_check},
};

int ancestry_read(const char *ca_folder, struct ancestry *ancestry)
{
    *ancestry = (struct ancestry){0};
    if (!folder_has(ca_folder, FILE_RESTORES)) return EXIT_DONE;
    char *file = memory_format("%s/" FILE_RESTORES, ca_folder);
    int status = report_problem(EXIT_USAGE, ini_read(file, keys, COUNT_OF(keys), ancestry));
    free(file);
    return status;
}

static void write_list(struct buffer *text, const char *key, const struct ini_list *list)
{
    for (size_t i = 0; i < list->count; i++) buffer_format(text, "%s = %s\n", key, list->items[i]);
}

int ancestry_write(const char *ca_folder, const struct ancestry *ancestry)
{
    struct buffer text = {0};
    buffer_format(&text,
                  "# \"pawl init --restore\" notes each restore here, and starts the next one "
                  "above them all.\nrevision = %" PRIu64 "\n",
                  ancestry->revision);
    write_list(&text, "cell", &ancestry->cells);
    write_list(&text, "replica", &ancestry->addresses);
    int status = folder_write(ca_folder, FILE_RESTORES, buffer_bytes(&text), 0644);
    buffer_free(&text);
    return status;
}

void ancestry_free(struct ancestry *ancestry)
{
    ini_release(keys, COUNT_OF(keys), ancestry);
}

/* An item that is there already becomes the newest. */
static void add_item(struct ini_list *list, const char *item, size_t limit)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (strcasecmp(list->items[i], item) == 0)
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    while (kept >= limit) {
        free(list->items[0]);
        memmove((void *)list->items, (void *)(list->items + 1), --kept * sizeof(char *));
    }
    list->items = memory_resize((void *)list->items, (kept + 1) * sizeof(char *));
    list->items[kept] = text_copy(text_of(item));
    list->count = kept + 1;
}

void ancestry_add_cell(struct ancestry *ancestry, uint64_t cell)
{
    add_item(&ancestry->cells, hex_words(cell).text, LINEAGE_MAX_CELLS);
}

void ancestry_add_address(struct ancestry *ancestry, const char *address)
{
    add_item(&ancestry->addresses, address, LINEAGE_MAX_ADDRESSES);
}

static uint64_t cell_at(const struct ancestry *ancestry, size_t index)
{
    return strtoull(ancestry->cells.items[index], NULL, 16);
}

uint64_t ancestry_highest_rank(const struct ancestry *ancestry, uint64_t lineage)
{
    uint64_t highest = 0;
    for (size_t i = 0; i < ancestry->cells.count; i++)
        highest = MAX(highest, lineage_rank(lineage, cell_at(ancestry, i)));
    return highest;
}

static int certify_successor(const char *folder, const struct authority *authority, uint64_t cell)
{
    char *certificate = memory_format("%s/%s.crt", folder, hex_words(cell).text);
    char *key = memory_format("%s/%s.key", folder, hex_words(cell).text);
    struct identity subject = {true, LINEAGE_SUCCESSOR_NUMBER, cell,
                               .expires_s = authority->expires_s};
    char *problem =
        certificate_issue(&(struct certificate_files){authority->certificate, authority->key},
                          &subject, &(struct certificate_files){certificate, key});
    free(certificate);
    free(key);
    return report_problem(EXIT_USAGE, problem);
}

/* `authority` is NULL under an external CA. */
static int write_former(const char *folder, const struct ancestry *ancestry,
                        const struct authority *authority, uint64_t lineage, uint64_t cell)
{
    char *former = memory_format("%s/" LINEAGE_FORMER_FOLDER, folder);
    struct buffer text = {0};
    int status = EXIT_DONE;
    for (size_t i = 0; i < ancestry->cells.count && status == EXIT_DONE; i++) {
        uint64_t other = cell_at(ancestry, i);
        if (lineage_rank(lineage, other) >= lineage_rank(lineage, cell)) continue;
        if (text.size == 0) {
            buffer_format(&text, "# This replica stops any replica of these cells, which a restore "
                                 "replaced, that it finds at these addresses.\n");
            status = folder_make(former, 0700);
        }
        buffer_format(&text, "cell = %s\n", hex_words(other).text);
        if (status == EXIT_DONE && authority != NULL)
            status = certify_successor(former, authority, other);
    }
    if (status == EXIT_DONE && text.size > 0) {
        write_list(&text, "replica", &ancestry->addresses);
        status = folder_write(former, LINEAGE_FORMER_FILE, buffer_bytes(&text), 0644);
    }
    buffer_free(&text);
    free(former);
    return status;
}

int ancestry_layout(const char *folder, const struct authority *authority, uint64_t cell)
{
    struct ancestry ancestry;
    int status = ancestry_read(authority->folder, &ancestry);
    if (status == EXIT_DONE)
        status = write_former(folder, &ancestry, authority, authority->roster.lineage, cell);
    ancestry_free(&ancestry);
    return status;
}

int ancestry_layout_external(const char *folder, const struct ancestry *ancestry, uint64_t lineage,
                             uint64_t cell)
{
    return write_former(folder, ancestry, NULL, lineage, cell);
}
