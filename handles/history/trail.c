/* An event is a byte with its type and marks, and then numbers of seven bits to a byte:
 *
 *   its revision, less the last one's
 *   with NEW_TIME    its time, exclusive-or the last one's
 *   with NEW_ACTOR   the account's place; its revision less the session
 *   with NEW_ACL     the ACL's place, from 1; or zero for none
 *   how many bytes its name shares with the last one's; how many follow; and those bytes
 *   from PAWL_AUDIT_GRANTED on, its revision less its number
 *
 * MessagePack would take three times the room, and this is on the path of every write and lock. */
#include "handles/history/trail.h"

#define MAX_BLOCK_BYTES ((size_t)8 * 1024)
/* So that dropping a block takes only a small part of the trail. */
#define LEAST_BLOCKS 8
/* Every save rewrites the last block, so one with large ACLs is ended early. */
#define MAX_TABLE_BYTES ((size_t)32 * 1024)
#define MAX_NUMBER_BYTES 10
#define MAX_EVENT_BYTES (1 + 8 * MAX_NUMBER_BYTES + PAWL_MAX_PATH)

enum {
    TYPE_BITS = 0x0f,
    IS_SHARED = 0x10,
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

void trail_block_add_account(struct trail_block *block, const struct account *account)
{
    buffer_append(&block->accounts, (const void *)&account, sizeof(void *));
    block->table_bytes += 2 * sizeof(void *) + account->principal.size;
}

void trail_block_add_acl(struct trail_block *block, struct acl *acl)
{
    buffer_append(&block->acls, (const void *)&acl, sizeof(void *));
    const struct acl_list *list = acl_list_of(acl);
    block->table_bytes +=
        ACL_NAME_PRICE + acl_stored_bytes(acl) + (list != NULL ? acl_list_weight(list) : 0);
}

static size_t block_weight(const struct trail_block *block)
{
    return sizeof *block + block->events.size + block->table_bytes;
}

static struct trail_block *last_block(const struct trail *trail)
{
    return trail_block_at(trail, trail_block_count(trail) - 1);
}

static void drop_first(struct trail *trail)
{
    struct trail_block *block = trail_block_at(trail, 0);
    if (block != last_block(trail)) trail->bytes -= block_weight(block);
    for (size_t i = 0; i < table_count(&block->acls); i++)
        acl_drop(trail->acls, table_at(&block->acls, i));
    buffer_free(&block->events);
    buffer_free(&block->accounts);
    buffer_free(&block->acls);
    buffer_consume(&trail->blocks, sizeof *block);
    trail->first++;
}

void trail_free(struct trail *trail)
{
    while (trail_has_begun(trail)) drop_first(trail);
    buffer_free(&trail->blocks);
}

static void trim(struct trail *trail)
{
    while (trail->bytes > trail->max_bytes) drop_first(trail);
}

struct trail_block *trail_push(struct trail *trail, uint64_t after)
{
    if (trail_has_begun(trail)) {
        struct buffer *events = &last_block(trail)->events;
        if (events->size > 0) {
            events->data = memory_resize(events->data, events->size);
            events->capacity = events->size;
        }
        trail->bytes += block_weight(last_block(trail));
    }
    buffer_append(&trail->blocks, &(struct trail_block){after}, sizeof(struct trail_block));
    return last_block(trail);
}

static struct trail_block *begin_block(struct trail *trail, uint64_t after)
{
    trail_push(trail, after);
    trim(trail);
    struct trail_block *block = last_block(trail);
    buffer_reserve(&block->events, trail->block_bytes + MAX_EVENT_BYTES);
    trail_cursor_open(&trail->end, block);
    return block;
}

static void mark_unsaved(struct trail *trail, size_t bytes)
{
    trail->unsaved_from = MIN(trail->unsaved_from, trail->first + trail_block_count(trail) - 1);
    trail->unsaved_bytes += bytes;
}

void trail_begin(struct trail *trail, uint64_t revision)
{
    trail_free(trail);
    mark_unsaved(trail, block_weight(begin_block(trail, revision)));
}

void trail_finish_load(struct trail *trail)
{
    trail->stored_first = trail->first;
    trail->stored_end = trail->unsaved_from = trail->first + trail_block_count(trail);
    if (!trail_has_begun(trail)) return;
    trim(trail);
    trail_cursor_open(&trail->end, last_block(trail));
    while (trail_cursor_next(&trail->end, last_block(trail))) continue;
}

/* ---- Encoding ---- */

static uint8_t *put_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) *out++ = (uint8_t)(number | 0x80);
    *out = (uint8_t)number;
    return out + 1;
}

static size_t shared_size(struct text left, struct text right)
{
    size_t size = 0, most = MIN(left.size, right.size);
    while (size + 8 <= most && memcmp(left.data + size, right.data + size, 8) == 0) size += 8;
    while (size < most && left.data[size] == right.data[size]) size++;
    return size;
}

static uint8_t *put_name(uint8_t *out, struct trail_cursor *cursor, struct text name)
{
    size_t shared = shared_size(cursor->last.name, name);
    size_t rest = name.size - shared;
    out = put_number(put_number(out, shared), rest);
    cursor->last.name.size = name.size;
    if (rest == 0) return out;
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
    if (block->events.size >= trail->block_bytes ||
        table_count(&block->accounts) == TRAIL_TABLE_SIZE)
        return false;
    return (table_count(&block->acls) < TRAIL_TABLE_SIZE && block->table_bytes < MAX_TABLE_BYTES) ||
           table_find(&block->acls, event->acl) < table_count(&block->acls);
}

static bool has_number(enum pawl_audit_type type)
{
    return type >= PAWL_AUDIT_GRANTED;
}

void trail_add(struct trail *trail, const struct trail_event *event)
{
    struct trail_event *last = &trail->end.last;
    INVARIANT(event->revision >= last->revision && event->actor.account != NULL);
    struct trail_block *block = last_block(trail);
    if (!has_room(trail, block, event)) block = begin_block(trail, last->revision);

    uint8_t *start = buffer_reserve(&block->events, MAX_EVENT_BYTES);
    unsigned head = event->type | (event->mode == PAWL_SHARED ? IS_SHARED : 0);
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
    mark_unsaved(trail, (size_t)(out - start));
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
    event->mode = (head & IS_SHARED) != 0 ? PAWL_SHARED : PAWL_EXCLUSIVE;
    event->number = 0;
    uint64_t step;
    if (event->type > PAWL_AUDIT_REVOKED || !take_number(&rest, &step) ||
        step > UINT64_MAX - event->revision)
        return false;
    event->revision += step;
    if (!take_marked(&rest, head, block, event) || !take_name(&rest, cursor) ||
        (has_number(event->type) && !take_earlier(&rest, event, &event->number)))
        return false;
    cursor->offset = block->events.size - rest.size;
    return true;
}
