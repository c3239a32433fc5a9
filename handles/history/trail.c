/* An event is a byte with its type and marks, and then numbers of seven bits to a byte:
 *
 *   its revision, less the last one's
 *   with NEW_TIME    its time, exclusive-or the last one's
 *   with NEW_ACTOR   the account's place; its revision less the session
 *   with NEW_ACL     the ACL's place, from 1; or zero for none
 *   how many bytes its name shares with the last one's; how many follow; and those bytes
 *   from PAWL_AUDIT_GRANTED to PAWL_AUDIT_REVOKED, its revision less its number
 *
 * MessagePack would take three times the room, and this is on the path of every write and lock. */
#include "handles/history/trail.h"

#include <endian.h>

#define MAX_BLOCK_BYTES ((size_t)8 * 1024)
/* So that dropping a block takes only a small part of the trail. */
#define LEAST_BLOCKS 8
/* Every save rewrites the last block, so one with large ACLs is ended early. */
#define MAX_TABLE_BYTES ((size_t)32 * 1024)
#define MAX_NUMBER_BYTES 10
/* Up to this, a loop copies for less than a call does. */
#define SHORT_COPY_BYTES 4
#define MAX_EVENT_BYTES (1 + 8 * MAX_NUMBER_BYTES + PAWL_MAX_PATH)

enum {
    TYPE_BITS = 0x0f,
    IS_MARKED = 0x10, /* A grant is shared, or a deleted node had an ACL of its own. */
    NEW_TIME = 0x20,
    NEW_ACTOR = 0x40,
    NEW_ACL = 0x80,
};

void trail_init(struct trail *trail, struct acls *acls, size_t max_bytes)
{
    *trail = (struct trail){.acls = acls,
                            .max_bytes = max_bytes,
                            .block_bytes = MIN(max_bytes / LEAST_BLOCKS + 1, MAX_BLOCK_BYTES)};
}

static size_t table_count(const struct buffer *table)
{
    return table->size / sizeof(void *);
}

static void *table_at(const struct buffer *table, size_t place)
{
    return ((void **)table->data)[place];
}

/* Its count, if it does not have the item. */
static size_t table_find(const struct buffer *table, const void *item)
{
    size_t place = 0;
    while (place < table_count(table) && table_at(table, place) != item) place++;
    return place;
}

static void note_if_full(struct trail_block *block)
{
    block->has_full_table = table_count(&block->accounts) == TRAIL_TABLE_SIZE ||
                            table_count(&block->acls) == TRAIL_TABLE_SIZE ||
                            block->table_bytes >= MAX_TABLE_BYTES;
}

void trail_block_add_account(struct trail_block *block, const struct account *account)
{
    buffer_append(&block->accounts, (const void *)&account, sizeof(void *));
    block->table_bytes += 2 * sizeof(void *) + account->principal.size;
    note_if_full(block);
}

void trail_block_add_acl(struct trail_block *block, struct acl *acl)
{
    buffer_append(&block->acls, (const void *)&acl, sizeof(void *));
    const struct acl_list *list = acl_list_of(acl);
    block->table_bytes +=
        ACL_NAME_PRICE + acl_stored_bytes(acl) + (list != NULL ? acl_list_weight(list) : 0);
    note_if_full(block);
}

void trail_index_deletion(struct trail *trail, const struct trail_event *event)
{
    size_t bytes = last_acls_add(&trail->last_acls, event->name, event->revision, event->acl);
    trail->last->last_acl_count += bytes > 0;
    trail->last->table_bytes += bytes;
}

static size_t block_weight(const struct trail_block *block)
{
    return sizeof *block + block->events.size + block->table_bytes;
}

static void drop_first(struct trail *trail)
{
    struct trail_block *block = trail_block_at(trail, 0);
    if (block != trail->last)
        trail->bytes -= block_weight(block);
    else
        trail->last = NULL;
    for (size_t i = 0; i < block->last_acl_count; i++) last_acls_drop_oldest(&trail->last_acls);
    for (size_t i = 0; i < table_count(&block->acls); i++)
        acl_drop(trail->acls, table_at(&block->acls, i));
    buffer_free(&block->events);
    buffer_free(&block->accounts);
    buffer_free(&block->acls);
    trail->dropped++;
    trail->first++;
}

void trail_free(struct trail *trail)
{
    while (trail_has_begun(trail)) drop_first(trail);
    buffer_free(&trail->blocks);
    trail->dropped = 0;
}

static void trim(struct trail *trail)
{
    while (trail->bytes > trail->max_bytes) drop_first(trail);
}

struct trail_block *trail_push(struct trail *trail, uint64_t after)
{
    if (trail_has_begun(trail)) {
        struct buffer *events = &trail->last->events;
        if (events->size > 0) {
            events->data = memory_resize(events->data, events->size);
            events->capacity = events->size;
        }
        trail->bytes += block_weight(trail->last);
    }
    /* Closing the gap moves every block, so it waits until as many have been dropped. */
    if (trail->dropped >= trail_block_count(trail)) {
        buffer_consume(&trail->blocks, trail->dropped * sizeof(struct trail_block));
        trail->dropped = 0;
    }
    buffer_append(&trail->blocks, &(struct trail_block){after}, sizeof(struct trail_block));
    return trail->last = trail_block_at(trail, trail_block_count(trail) - 1);
}

/* An event is added only to a block of fewer than `block_bytes`, so this is room for all. */
static void open_last_block(struct trail *trail)
{
    buffer_reserve(&trail->last->events, trail->block_bytes + MAX_EVENT_BYTES);
    trail_cursor_open(&trail->end, trail->last);
}

static void begin_block(struct trail *trail, uint64_t after)
{
    trail_push(trail, after);
    trim(trail);
    open_last_block(trail);
}

void trail_begin(struct trail *trail, uint64_t revision)
{
    trail_free(trail);
    begin_block(trail, revision);
    trail->unsaved_bytes += block_weight(trail->last);
}

void trail_note_saved(struct trail *trail)
{
    trail->stored_first = trail->first;
    trail->stored_end = trail->first + trail_block_count(trail);
    trail->unsaved_from = trail->stored_end - trail_has_begun(trail);
    trail->unsaved_bytes = 0;
}

void trail_finish_load(struct trail *trail)
{
    trail_note_saved(trail);
    if (!trail_has_begun(trail)) return;
    trim(trail);
    open_last_block(trail);
    while (trail_cursor_next(&trail->end, trail->last)) continue;
}

static bool has_both_names(enum pawl_audit_type type)
{
    return type == PAWL_AUDIT_ADDED || type == PAWL_AUDIT_REMOVED;
}

struct text trail_event_subject(const struct trail_event *event)
{
    if (!audit_type_has_node(event->type)) return event->name;
    if (!has_both_names(event->type)) return (struct text){0};
    size_t start = event->name.size;
    while (start > 0 && event->name.data[start - 1] != '/') start--;
    return bytes_text(bytes_after(text_bytes(event->name), start));
}

struct text trail_event_path(const struct trail_event *event)
{
    if (!audit_type_has_node(event->type)) return TEXT(RESERVED_DIRECTORY);
    size_t tail = has_both_names(event->type) ? 1 + trail_event_subject(event).size : 0;
    return (struct text){event->name.data, event->name.size - MIN(tail, event->name.size)};
}

/* ---- Encoding ---- */

static uint8_t *put_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) *out++ = (uint8_t)(number | 0x80);
    *out = (uint8_t)number;
    return out + 1;
}

static uint64_t word_at(struct text text, size_t offset)
{
    uint64_t word;
    memcpy(&word, text.data + offset, sizeof word);
    return le64toh(word);
}

static size_t shared_size(struct text left, struct text right)
{
    size_t size = 0, most = MIN(left.size, right.size);
    if (most < sizeof(uint64_t)) {
        while (size < most && left.data[size] == right.data[size]) size++;
        return size;
    }
    /* The last word overlaps the one before it. */
    for (size_t last = most - sizeof(uint64_t);; size = MIN(size + sizeof(uint64_t), last)) {
        uint64_t difference = word_at(left, size) ^ word_at(right, size);
        if (difference != 0) return size + (size_t)__builtin_ctzll(difference) / 8;
        if (size == last) return most;
    }
}

static uint8_t *put_name(uint8_t *out, struct trail_cursor *cursor, struct text name)
{
    size_t shared = shared_size(cursor->last.name, name);
    size_t rest = name.size - shared;
    out = put_number(put_number(out, shared), rest);
    cursor->last.name.size = name.size;
    if (rest <= SHORT_COPY_BYTES) {
        for (size_t i = shared; i < name.size; i++)
            *out++ = (uint8_t)(cursor->name[i] = name.data[i]);
        return out;
    }
    memcpy(cursor->name + shared, name.data + shared, rest);
    return (uint8_t *)memcpy(out, name.data + shared, rest) + rest;
}

static size_t place_of_account(struct trail_block *block, const struct account *account)
{
    size_t place = table_find(&block->accounts, account);
    if (place == table_count(&block->accounts)) trail_block_add_account(block, account);
    return place;
}

static size_t place_of_acl(struct trail_block *block, struct acl *acl)
{
    if (acl == NULL) return 0;
    size_t place = table_find(&block->acls, acl);
    if (place == table_count(&block->acls)) trail_block_add_acl(block, acl_share(acl));
    return place + 1;
}

static bool has_room(const struct trail *trail, const struct trail_block *block,
                     const struct trail_event *event)
{
    if (block->events.size >= trail->block_bytes) return false;
    return !block->has_full_table ||
           (table_count(&block->accounts) < TRAIL_TABLE_SIZE &&
            table_find(&block->acls, event->acl) < table_count(&block->acls));
}

static bool has_number(enum pawl_audit_type type)
{
    return type >= PAWL_AUDIT_GRANTED && type <= PAWL_AUDIT_REVOKED;
}

void trail_add(struct trail *trail, const struct trail_event *restrict event)
{
    struct trail_event *last = &trail->end.last;
    INVARIANT(event->revision >= last->revision && event->actor.account != NULL);
    if (!has_room(trail, trail->last, event)) begin_block(trail, last->revision);

    struct trail_block *block = trail->last;
    uint8_t *start = block->events.data + block->events.size;
    unsigned head =
        event->type | (event->mode == PAWL_SHARED || event->had_own_acl ? IS_MARKED : 0);
    uint8_t *out = put_number(start + 1, event->revision - last->revision);
    last->revision = event->revision;
    if (event->time_ms != last->time_ms) {
        head |= NEW_TIME;
        out = put_number(out, event->time_ms ^ last->time_ms);
        last->time_ms = event->time_ms;
    }
    if (event->actor.account != last->actor.account ||
        event->actor.session != last->actor.session) {
        head |= NEW_ACTOR;
        out = put_number(out, place_of_account(block, event->actor.account));
        out = put_number(out, event->revision - event->actor.session);
        last->actor = event->actor;
    }
    if (event->acl != last->acl) {
        head |= NEW_ACL;
        out = put_number(out, place_of_acl(block, event->acl));
        last->acl = event->acl;
    }
    out = put_name(out, &trail->end, event->name);
    if (has_number(event->type)) out = put_number(out, event->revision - event->number);
    *start = (uint8_t)head;
    block->events.size += (size_t)(out - start);
    trail->unsaved_bytes += (size_t)(out - start);
    if (event->had_own_acl) trail_index_deletion(trail, event);
}

/* ---- Decoding ---- */

size_t trail_find(const struct trail *trail, uint64_t revision)
{
    size_t low = 0;
    for (size_t high = trail_block_count(trail); high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (trail_block_at(trail, middle)->after <= revision)
            low = middle;
        else
            high = middle;
    }
    return low;
}

void trail_cursor_open(struct trail_cursor *cursor, const struct trail_block *block)
{
    cursor->last = (struct trail_event){.revision = block->after, .name.data = cursor->name};
    cursor->offset = 0;
}

static bool take_number(struct bytes *rest, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < MIN(rest->size, MAX_NUMBER_BYTES); i++) {
        *number |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] >= 0x80) continue;
        *rest = bytes_after(*rest, i + 1);
        return true;
    }
    return false;
}

/* Of a number that was given as its distance from the event's revision. */
static bool take_earlier(struct bytes *rest, const struct trail_event *event, uint64_t *number)
{
    if (!take_number(rest, number)) return false;
    *number = event->revision - *number;
    return true;
}

static bool take_marked(struct bytes *rest, unsigned head, const struct trail_block *block,
                        struct trail_event *event)
{
    uint64_t number;
    if ((head & NEW_TIME) != 0) {
        if (!take_number(rest, &number)) return false;
        event->time_ms ^= number;
    }
    if ((head & NEW_ACTOR) != 0) {
        if (!take_number(rest, &number) || number >= table_count(&block->accounts) ||
            !take_earlier(rest, event, &event->actor.session))
            return false;
        event->actor.account = table_at(&block->accounts, number);
    }
    if ((head & NEW_ACL) != 0) {
        if (!take_number(rest, &number) || number > table_count(&block->acls)) return false;
        event->acl = number > 0 ? table_at(&block->acls, number - 1) : NULL;
    }
    return event->actor.account != NULL && (event->acl != NULL) == audit_type_has_node(event->type);
}

static bool take_name(struct bytes *rest, struct trail_cursor *cursor)
{
    uint64_t shared, size;
    if (!take_number(rest, &shared) || !take_number(rest, &size) ||
        shared > cursor->last.name.size || size > MIN(rest->size, PAWL_MAX_PATH - shared))
        return false;
    if (size > 0) memcpy(cursor->name + shared, rest->data, size);
    cursor->last.name.size = shared + size;
    *rest = bytes_after(*rest, size);
    return true;
}

bool trail_cursor_next(struct trail_cursor *cursor, const struct trail_block *block)
{
    if (cursor->offset == block->events.size) return false;
    unsigned head = block->events.data[cursor->offset];
    struct bytes rest = bytes_after(buffer_bytes(&block->events), cursor->offset + 1);
    struct trail_event *event = &cursor->last;
    event->type = head & TYPE_BITS;
    event->had_own_acl = (head & IS_MARKED) != 0 && event->type == PAWL_AUDIT_DELETED;
    event->mode = (head & IS_MARKED) != 0 && !event->had_own_acl ? PAWL_SHARED : PAWL_EXCLUSIVE;
    event->number = 0;
    uint64_t step;
    if (event->type > PAWL_AUDIT_REMOVED || !take_number(&rest, &step) ||
        step > UINT64_MAX - event->revision)
        return false;
    event->revision += step;
    if (!take_marked(&rest, head, block, event) || !take_name(&rest, cursor) ||
        (has_number(event->type) && !take_earlier(&rest, event, &event->number)))
        return false;
    cursor->offset = block->events.size - rest.size;
    return true;
}
