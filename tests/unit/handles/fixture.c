#include "tests/unit/handles/fixture.h"

#include "common/api/methods.h"
#include "common/wire/methods.h"

#include <inttypes.h>
#include <stdlib.h>

struct fixture *cell;

static size_t find_record(const struct fixture *fixture, struct bytes key, bool *found)
{
    size_t low = 0;
    for (size_t high = fixture->record_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (bytes_compare(buffer_bytes(&fixture->records[middle].key), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *found =
        low < fixture->record_count && bytes_equal(buffer_bytes(&fixture->records[low].key), key);
    return low;
}

static void put_record(struct record_sink *sink, struct bytes key, struct bytes value)
{
    struct fixture *fixture = CONTAINER_OF(sink, struct fixture, sink);
    bool found;
    size_t index = find_record(fixture, key, &found);
    if (fixture->on_record != NULL) fixture->on_record(fixture->context, key, !found);
    if (!found) {
        size_t size = sizeof *fixture->records;
        fixture->records = memory_resize(fixture->records, (fixture->record_count + 1) * size);
        memmove(&fixture->records[index + 1], &fixture->records[index],
                (fixture->record_count++ - index) * size);
        fixture->records[index] = (struct kept_record){0};
        buffer_append(&fixture->records[index].key, key.data, key.size);
    }
    struct kept_record *record = &fixture->records[index];
    if (record->save == fixture->saves) cr_assert_fail("one save wrote a record twice");
    record->save = fixture->saves;
    record->value.size = 0;
    buffer_append(&record->value, value.data, value.size);
    if (!handles_record_is_replicated(key)) return;
    fixture->writes++;
    fixture->written_bytes += value.size;
}

static void erase_record(struct record_sink *sink, struct bytes key)
{
    struct fixture *fixture = CONTAINER_OF(sink, struct fixture, sink);
    bool found;
    size_t index = find_record(fixture, key, &found);
    if (!found) cr_assert_fail("a save erased a record that was not stored");
    if (fixture->on_record != NULL) fixture->on_record(fixture->context, key, false);
    buffer_free(&fixture->records[index].key);
    buffer_free(&fixture->records[index].value);
    memmove(&fixture->records[index], &fixture->records[index + 1],
            (--fixture->record_count - index) * sizeof *fixture->records);
    if (handles_record_is_replicated(key)) fixture->writes++;
}

struct fixture *fixture_found(uint32_t founding_version, size_t history_bytes)
{
    struct fixture *fixture = memory_zeroed(sizeof *fixture);
    fixture->sink = (struct record_sink){put_record, erase_record};
    fixture->history_bytes = history_bytes;
    fixture->handles = handles_create(&(struct handles_settings){history_bytes});
    handles_set_cell_version(fixture->handles, founding_version);
    handles_found(fixture->handles, 0xce11, 0);
    fixture_set_version(fixture, CELL_VERSION_LATEST);
    return fixture;
}

void fixture_set_version(struct fixture *fixture, uint32_t cell_version)
{
    fixture->cell_version = cell_version;
    handles_set_cell_version(fixture->handles, cell_version);
}

struct fixture *fixture_start(size_t history_bytes)
{
    return fixture_found(CELL_VERSION_1, history_bytes);
}

void fixture_stop(struct fixture *fixture)
{
    handles_destroy(fixture->handles);
    for (size_t i = 0; i < fixture->record_count; i++) {
        buffer_free(&fixture->records[i].key);
        buffer_free(&fixture->records[i].value);
    }
    free(fixture->records);
    buffer_free(&fixture->words);
    free(fixture);
}

void fixture_save(struct fixture *fixture)
{
    fixture->saves++;
    fixture->writes = 0;
    fixture->written_bytes = 0;
    handles_save(fixture->handles, &fixture->sink);
}

bool fixture_load(struct fixture *fixture)
{
    handles_destroy(fixture->handles);
    fixture->handles = handles_create(
        &(struct handles_settings){fixture->history_bytes, .audit_bytes = fixture->audit_bytes});
    handles_set_cell_version(fixture->handles, fixture->cell_version);
    for (size_t i = 0; i < fixture->record_count; i++)
        if (!handles_load(fixture->handles, buffer_bytes(&fixture->records[i].key),
                          buffer_bytes(&fixture->records[i].value)))
            return false;
    return handles_finish_load(fixture->handles);
}

void fixture_check(const struct fixture *fixture)
{
    const char *problem = handles_check(fixture->handles);
    if (problem != NULL) cr_assert_fail("the state fails %s", problem);
}

void fixture_restart(struct fixture *fixture)
{
    fixture_check(fixture);
    fixture_save(fixture);
    cr_assert(fixture_load(fixture));
    fixture_check(fixture);
}

struct text principal_of(uint64_t session)
{
    return text_of(session == ADMIN ? "admin" : session <= ALICE_AGAIN ? "alice" : "bob");
}

enum pawl_status ask(struct fixture *fixture, uint64_t session, struct request request)
{
    fixture->refusal.failure = (struct failure){0};
    fixture->refusal.message[0] = '\0';
    enum pawl_status status =
        request_validate_at(&request, fixture->cell_version, &fixture->refusal);
    if (status != PAWL_OK) return status;
    struct caller caller = {session, principal_of(session), fixture->time_ms, WINDOW_RESULT_BYTES};
    if (methods[request.method].class == CLASS_READ)
        return handles_read(fixture->handles, &caller, &request, &fixture->result,
                            &fixture->refusal);
    request.number = ++fixture->number;
    fixture->time_ms++;
    handles_begin_batch(fixture->handles);
    return handles_change(fixture->handles, &caller, &request, &fixture->result, &fixture->refusal);
}

uint64_t put(uint64_t session, const char *path, const char *contents)
{
    MUST(session, METHOD_SET, .path = text_of(path), .flags = PAWL_CREATE | PAWL_PARENTS,
         .contents = text_bytes(text_of(contents)));
    return cell->result.revision;
}

uint64_t open_node(uint64_t session, const char *path, uint32_t flags)
{
    MUST(session, METHOD_OPEN, .handle = ++cell->last_handle, .path = text_of(path),
         .flags = flags);
    return cell->last_handle;
}

static struct buffer *start_words(void)
{
    cell->words.size = 0;
    *buffer_reserve(&cell->words, 1) = '\0';
    return &cell->words;
}

const char *contents_at(const char *path, uint64_t revision)
{
    MUST(ADMIN, METHOD_GET, .path = text_of(path), .at_revision = revision);
    buffer_format(start_words(), "%.*s", TEXT_ARGUMENTS(bytes_text(cell->result.contents)));
    return (const char *)cell->words.data;
}

struct pawl_stat stat_at(const char *path, uint64_t revision)
{
    MUST(ADMIN, METHOD_STAT, .path = text_of(path), .at_revision = revision);
    return cell->result.stat;
}

const char *paths_listed(uint64_t session, struct request request)
{
    struct buffer *words = start_words();
    const struct result *result = &cell->result;
    char cursor[2 * PAWL_MAX_PATH];
    do {
        cr_assert_eq(ask(cell, session, request), PAWL_OK, "%s", cell->refusal.message);
        bool claims = request.method == METHOD_LOCKS;
        for (size_t i = 0; i < result->nodes.count; i++) {
            struct text path = claims ? result->claims.items[i].path : result->nodes.items[i].path;
            buffer_format(
                words, "%s%.*s ",
                claims
                    ? (const char *[]){"holds:", "waits:", "delay:"}[result->claims.items[i].state]
                    : "",
                TEXT_ARGUMENTS(path));
        }
        if (result->more) memcpy(cursor, result->next.data, result->next.size);
        request.after = (struct text){cursor, result->next.size};
    } while (result->more);
    return (const char *)words->data;
}

const char *notices_sent(void)
{
    static const char *const names[] = {"granted", "conflict",
                                        "invalid", [NOTICE_DENIED] = "denied"};
    struct buffer *words = start_words();
    struct consequences consequences = handles_consequences(cell->handles);
    for (size_t i = 0; i < consequences.notices.count; i++)
        buffer_format(words, "%s:%" PRIu64 " ", names[consequences.notices.items[i].type],
                      consequences.notices.items[i].session);
    return (const char *)words->data;
}

const char *changes_seen(uint64_t session, const char *path, uint32_t flags, uint64_t after)
{
    static const char *const names[] = {"created", "changed", "deleted", "elected", "vacated"};
    struct buffer *words = start_words();
    struct watch_filter filter = {principal_of(session), text_of(path), flags | PAWL_WITH_CONTENTS,
                                  session};
    while (after < handles_revision(cell->handles)) {
        struct notice notice = {0};
        handles_changes_after(cell->handles, &filter, after, 100, &notice);
        if (notice.status != PAWL_OK) return status_name(notice.status);
        for (size_t i = 0; i < notice.changes.count; i++) {
            const struct change_entry *change = &notice.changes.items[i];
            buffer_format(words, "%s:%.*s=%.*s ", names[change->type], TEXT_ARGUMENTS(change->path),
                          TEXT_ARGUMENTS(bytes_text(change->contents)));
        }
        after = notice.revision;
    }
    return (const char *)words->data;
}

struct pawl_quota use_of(uint64_t session)
{
    MUST(session, METHOD_QUOTAS, .principal = principal_of(session));
    return cell->result.quotas.items[0].used;
}

void expire(uint64_t session)
{
    handles_end_session(cell->handles, session, true);
    handles_begin_batch(cell->handles);
    cr_assert(handles_sweep(cell->handles, session, UINT32_MAX, cell->time_ms));
}

void cell_start(void)
{
    cell = fixture_start(ROOMY_HISTORY);
}

void cell_stop(void)
{
    fixture_stop(cell);
}
