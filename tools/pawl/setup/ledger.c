#include "tools/pawl/setup/ledger.h"

#include "client/json/json.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#define MAX_LEDGER_BYTES ((size_t)64 << 20)

static char *read_authority_ids(const char *ca_folder, const char *file, struct buffer *ids)
{
    char *path = memory_format("%s/%s", ca_folder, file);
    char *problem = certificate_read_authority_ids(path, ids);
    free(path);
    return problem;
}

static char *read_next_id(const char *ca_folder, uint64_t *id)
{
    *id = 0;
    if (!folder_has(ca_folder, FILE_NEXT_CERTIFICATE)) return NULL;
    struct buffer ids = {0};
    char *problem = read_authority_ids(ca_folder, FILE_NEXT_CERTIFICATE, &ids);
    if (problem == NULL) memcpy(id, ids.data, sizeof *id);
    buffer_free(&ids);
    return problem;
}

/* For the caller to free. */
static char *format_line(const struct ledger_entry *entry)
{
    json_t *object = json_object();
    json_put_text(object, "name", entry->holder.name);
    json_put_flag(object, "replica", entry->holder.is_replica);
    json_put_number(object, "issued_us", entry->holder.issued_us);
    json_put_number(object, "expires_s", entry->holder.expires_s);
    json_put_text(object, "key", hex_words(entry->ids.key).text);
    json_put_text(object, "issuer", hex_words(entry->ids.issuer).text);
    json_put_text(object, "next", hex_words(entry->next_id).text);
    char *line = json_dumps(object, JSON_COMPACT);
    json_decref(object);
    return line;
}

static bool parse_line(struct bytes line, struct ledger_entry *entry)
{
    json_t *object = json_loadb((const char *)line.data, line.size, 0, NULL);
    const char *name, *key, *issuer, *next;
    int is_replica = 0;
    json_int_t issued_us = 0, expires_s = 0;
    bool is_sound = json_unpack(object, "{s:s, s:b, s:I, s:I, s:s, s:s, s:s}", "name", &name,
                                "replica", &is_replica, "issued_us", &issued_us, "expires_s",
                                &expires_s, "key", &key, "issuer", &issuer, "next", &next) == 0 &&
                    issued_us > 0 && expires_s > 0 && strlen(name) < sizeof entry->holder.name &&
                    text_is_printable(text_of(name)) && cell_id_parse(key, &entry->ids.key) &&
                    cell_id_parse(issuer, &entry->ids.issuer) &&
                    cell_id_parse(next, &entry->next_id);
    if (is_sound) {
        entry->holder = (struct identity){is_replica, .issued_us = (uint64_t)issued_us,
                                          .expires_s = (uint64_t)expires_s};
        memcpy(entry->holder.name, name, strlen(name));
    }
    json_decref(object);
    return is_sound;
}

/* Returns 0 or an errno value. A line that a crash cut short must not spoil the next. */
static int append_line(int descriptor, const char *line)
{
    if (flock(descriptor, LOCK_EX) != 0) return errno;
    off_t size = lseek(descriptor, 0, SEEK_END);
    char last = '\n';
    if (size < 0 || (size > 0 && pread(descriptor, &last, 1, size - 1) < 0)) return errno;
    char *text = memory_format("%s%s\n", last == '\n' ? "" : "\n", line);
    int error = (size_t)size + strlen(text) > MAX_LEDGER_BYTES
                    ? EFBIG
                    : file_write_descriptor(descriptor, text_bytes(text_of(text)));
    free(text);
    return error == 0 && fsync(descriptor) != 0 ? errno : error;
}

static char *append(const char *ca_folder, const struct ledger_entry *entry)
{
    char *path = memory_format("%s/" FILE_LEDGER, ca_folder);
    char *line = format_line(entry);
    int descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    int error = descriptor < 0 ? errno : append_line(descriptor, line);
    if (descriptor >= 0) close(descriptor);
    if (error == 0) error = file_sync_parent(path);
    char *problem = error != 0 ? memory_format("cannot write %s: %s", path, strerror(error)) : NULL;
    free(line);
    free(path);
    return problem;
}

void ledger_note(const char *ca_folder, const char *folder, const char *file)
{
    char *certificate = memory_format("%s/%s", folder, file);
    struct ledger_entry entry = {0};
    char *problem = certificate_read_identity(certificate, &entry.holder);
    if (problem == NULL) problem = certificate_read_ids(certificate, &entry.ids);
    if (problem == NULL) problem = read_next_id(ca_folder, &entry.next_id);
    if (problem == NULL) problem = append(ca_folder, &entry);
    if (problem != NULL) report_note("\"pawl cert list\" will not show this one: %s", problem);
    free(problem);
    free(certificate);
}

static int order_of(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

/* A revocation sorts ahead of its principal's certificates, since it has no line or time. */
static int by_key_and_line(const void *one, const void *other)
{
    const struct ledger_entry *left = one, *right = other;
    int order = strcmp(left->holder.name, right->holder.name);
    if (order == 0) order = order_of(left->ids.key, right->ids.key);
    return order != 0 ? order : order_of(left->line, right->line);
}

static int by_time(const void *one, const void *other)
{
    const struct ledger_entry *left = one, *right = other;
    int order = strcmp(left->holder.name, right->holder.name);
    return order != 0 ? order : order_of(left->holder.issued_us, right->holder.issued_us);
}

/* Keeps the last line for each key, and gives each its principal's revocation. */
static void condense(struct ledger *ledger)
{
    if (ledger->count == 0) return;
    qsort(ledger->items, ledger->count, sizeof *ledger->items, by_key_and_line);
    size_t kept = 0;
    uint64_t revoked_us = 0;
    for (size_t i = 0; i < ledger->count; i++) {
        struct ledger_entry entry = ledger->items[i];
        const struct ledger_entry *next = i + 1 < ledger->count ? &ledger->items[i + 1] : NULL;
        bool name_goes_on = next != NULL && strcmp(next->holder.name, entry.holder.name) == 0;
        revoked_us = MAX(revoked_us, entry.revoked_before_us);
        entry.revoked_before_us = entry.holder.is_replica ? 0 : revoked_us;
        if (!name_goes_on || (entry.line != 0 && next->ids.key != entry.ids.key))
            ledger->items[kept++] = entry;
        if (!name_goes_on) revoked_us = 0;
    }
    ledger->count = kept;
    qsort(ledger->items, ledger->count, sizeof *ledger->items, by_time);
}

static void parse_lines(const char *path, struct bytes rest, struct buffer *entries)
{
    struct bytes mark = text_bytes(TEXT("\xEF\xBB\xBF"));
    if (bytes_start_with(rest, mark)) rest = bytes_after(rest, mark.size);
    size_t damaged = 0, first_damaged = 0;
    for (size_t number = 1; rest.size > 0; number++) {
        const uint8_t *end = memchr(rest.data, '\n', rest.size);
        struct bytes line = {rest.data, end != NULL ? (size_t)(end - rest.data) + 1 : rest.size};
        rest = bytes_after(rest, line.size);
        struct ledger_entry entry = {.line = number};
        if (parse_line(line, &entry))
            buffer_append(entries, &entry, sizeof entry);
        else if (strspn((const char *)line.data, " \t\r\n") < line.size && damaged++ == 0)
            first_damaged = number;
    }
    if (damaged > 0)
        report_note("left out %zu damaged line(s) of %s, from line %zu", damaged, path,
                    first_damaged);
}

static char *read_lines(const char *ca_folder, struct buffer *entries)
{
    char *path = memory_format("%s/" FILE_LEDGER, ca_folder);
    struct buffer text = {0};
    int error = file_read(path, MAX_LEDGER_BYTES, &text);
    char *problem = error != 0 && error != ENOENT
                        ? memory_format("cannot read %s: %s", path, file_error_text(error))
                        : NULL;
    if (error == 0) parse_lines(path, buffer_bytes(&text), entries);
    buffer_free(&text);
    free(path);
    return problem;
}

static char *read_revocations(const char *ca_folder, struct buffer *entries)
{
    struct name_times revoked;
    char *problem = records_read(ca_folder, FILE_REVOKED, &revoked);
    for (size_t i = 0; i < revoked.count; i++) {
        struct ledger_entry entry = {.revoked_before_us = revoked.items[i].time_us};
        snprintf(entry.holder.name, sizeof entry.holder.name, "%s", revoked.items[i].name);
        buffer_append(entries, &entry, sizeof entry);
    }
    name_times_free(&revoked);
    return problem;
}

int ledger_read(const char *ca_folder, struct ledger *ledger)
{
    *ledger = (struct ledger){0};
    struct buffer entries = {0};
    char *problem = read_authority_ids(ca_folder, FILE_TRUSTED, &ledger->trusted);
    if (problem == NULL) problem = read_next_id(ca_folder, &ledger->next_id);
    if (problem == NULL) problem = read_lines(ca_folder, &entries);
    if (problem == NULL) problem = read_revocations(ca_folder, &entries);
    ledger->items = (struct ledger_entry *)entries.data;
    ledger->count = entries.size / sizeof *ledger->items;
    condense(ledger);
    return report_problem(EXIT_USAGE, problem);
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->items);
    buffer_free(&ledger->trusted);
}

bool ledger_is_revoked(const struct ledger_entry *entry)
{
    return entry->holder.issued_us < entry->revoked_before_us;
}

bool ledger_has_expired(const struct ledger_entry *entry)
{
    return entry->holder.expires_s < clock_wall_ms() / 1000;
}

bool ledger_is_trusted(const struct ledger *ledger, const struct ledger_entry *entry)
{
    const uint64_t *ids = (const uint64_t *)ledger->trusted.data;
    for (size_t i = 0; i < ledger->trusted.size / sizeof *ids; i++)
        if (ids[i] == entry->ids.issuer) return true;
    return false;
}
