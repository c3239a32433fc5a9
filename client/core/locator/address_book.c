#include "client/core/locator/address_book.h"

#include <stdlib.h>

static void free_address(struct replica_address *address)
{
    free(address->text);
    free(address->reason);
    free(address);
}

void address_book_free(struct address_book *book)
{
    for (size_t i = 0; i < book->count; i++) free_address(book->items[i]);
}

struct replica_address *address_book_add(struct address_book *book, struct text text)
{
    for (size_t i = 0; i < book->count; i++)
        if (text_equal(text_of(book->items[i]->text), text)) return book->items[i];
    if (book->count == CLIENT_MAX_ADDRESSES || !text_is_printable(text)) return NULL;
    struct replica_address *address = memory_zeroed(sizeof *address);
    address->text = text_copy(text);
    return book->items[book->count++] = address;
}

static uint32_t member_at(const struct replica_address *address, member_array members)
{
    for (size_t i = 0; i < members.count; i++)
        if (text_equal(members.items[i].address, text_of(address->text)))
            return members.items[i].id;
    return 0;
}

void address_book_prune(struct address_book *book, member_array members)
{
    size_t kept = 0;
    for (size_t i = 0; i < book->count; i++) {
        struct replica_address *address = book->items[i];
        address->listed_as = member_at(address, members);
        if (address->configured || address->contact != NULL || address->listed_as != 0)
            book->items[kept++] = address;
        else
            free_address(address);
    }
    book->count = kept;
}

struct replica_address *address_book_master(const struct address_book *book,
                                            const struct known_cell *cell)
{
    struct replica_address *best = NULL;
    for (size_t i = 0; i < book->count && cell->master != 0; i++) {
        struct replica_address *address = book->items[i];
        if (address->replica != cell->master && strcmp(address->text, cell->master_address) != 0)
            continue;
        if (best == NULL || address->failures < best->failures) best = address;
    }
    return best;
}

struct replica_address *address_book_heir(const struct address_book *book,
                                          const struct known_cell *cell)
{
    struct replica_address *best = NULL;
    for (size_t i = 0; i < book->count && cell->heir != 0; i++) {
        struct replica_address *address = book->items[i];
        if (address->replica != cell->heir && address->listed_as != cell->heir) continue;
        if (best == NULL || address->failures < best->failures) best = address;
    }
    return best;
}

void address_book_prefer(struct address_book *book, const struct replica_address *address)
{
    for (size_t i = 0; i < book->count; i++)
        if (book->items[i] == address && replica_address_is_proven(address)) book->next = i;
}

bool address_book_has_alias(const struct address_book *book)
{
    for (size_t i = 0; i < book->count; i++)
        if (book->items[i]->listed_as == 0) return true;
    return false;
}

size_t address_book_count_refusals(const struct address_book *book)
{
    size_t count = 0;
    for (size_t i = 0; i < book->count; i++) count += book->items[i]->refusal != PAWL_OK;
    return count;
}

void address_book_explain(const struct address_book *book, size_t cell_size,
                          struct refusal *refusal)
{
    const struct replica_address *failed = NULL;
    size_t answering = 0;
    for (size_t i = 0; i < book->count; i++) {
        const struct replica_address *address = book->items[i];
        answering += address->answers;
        if (address->reason != NULL && (failed == NULL || address->refusal != PAWL_OK))
            failed = address;
    }
    /* Each replica counts its own connections, so the master alone may be over the limit. */
    if (failed != NULL && failed->refusal != PAWL_OK &&
        (answering == 0 || failed->refusal == PAWL_OVER_LIMIT))
        refuse(refusal, failed->refusal, "%s: %s", failed->text, failed->reason);
    else if (answering > 0)
        refuse(refusal, PAWL_NOT_SENT,
               "the cell has no master that can be reached, though %zu of its %zu replicas "
               "answered",
               answering, cell_size);
    else if (failed != NULL)
        refuse(refusal, PAWL_NOT_SENT, "no replica of the cell can be reached (%s: %s)",
               failed->text, failed->reason);
    else
        refuse(refusal, PAWL_NOT_SENT, "no replica of the cell answered in time");
}

bool replica_address_is_proven(const struct replica_address *address)
{
    return address->configured || address->replica != 0;
}
