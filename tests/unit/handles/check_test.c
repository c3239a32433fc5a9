/* The checks that guard later work: the table of handlers, and handles_check. */
#include "common/api/methods.h"
#include "handles/operations/handlers.h"
#include "handles/parts.h"
#include "tests/unit/handles/fixture.h"

SUITE(check);

Test(check, every_change_has_a_handler_and_a_write_set_and_every_read_a_handler)
{
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        /* The cell performs these itself, and none of them alters a node. */
        bool elsewhere = method == METHOD_CLOSE_SESSION || method == METHOD_EVICT ||
                         method == METHOD_SESSIONS || method == METHOD_UNWATCH ||
                         method == METHOD_BEGIN || method == METHOD_END || method == METHOD_RENEW;
        bool is_change = !elsewhere && methods[method].class == CLASS_CHANGE;
        bool is_read = !elsewhere && methods[method].class == CLASS_READ;
        const struct handler *handler = &handlers[method];
        cr_expect((handler->apply != NULL) == is_change &&
                      (handler->write_set != NULL) == is_change &&
                      (handler->read != NULL) == is_read,
                  "the row of %.*s in handlers.c is missing or wrong",
                  TEXT_ARGUMENTS(methods[method].name));
    }
}

Test(check, a_wrong_count_or_charge_is_found)
{
    put(ALICE, "/a/b", "x");
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/a/b", LOCKING));
    MUST(BOB, METHOD_ACQUIRE, .handle = open_node(BOB, "/a/b", LOCKING));
    struct handles *handles = cell->handles;
    struct node *node = tree_find(&handles->tree, TEXT("/a/b"));
    struct handle *holder = TAILQ_FIRST(&node_refs(node)->handles->handles);
    uint64_t *const numbers[] = {
        &node->parent->extra->counts.count,
        &node->parent->extra->descendants,
        &tree_creator(&handles->tree, node)->used.bytes,
        &tree_creator(&handles->tree, node)->used.list_bytes,
        &node_refs(node)->ttl_ms,
        &node_lock(node)->holder_count,
        &node_lock(node)->shared_count,
        &holder->owner->handle_count,
        &handles->budget.used_bytes,
        &handles->locks.waiter_count,
        &handles->table.caching_count,
        &history_at(&handles->history, handles->history.first)->revision,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        ++*numbers[i];
        cr_expect_not_null(handles_check(handles), "number %zu", i);
        --*numbers[i];
        cr_assert_null(handles_check(handles));
    }
}

Test(check, conflicting_holders_and_a_needless_wait_are_found)
{
    MUST(ALICE, METHOD_ACQUIRE, .handle = open_node(ALICE, "/a", LOCKING),
         .acquire.mode = PAWL_SHARED);
    MUST(BOB, METHOD_ACQUIRE, .handle = open_node(BOB, "/a", LOCKING), .acquire.mode = PAWL_SHARED);
    MUST(BOB, METHOD_ACQUIRE, .handle = open_node(BOB, "/a", LOCKING));
    struct lock *lock = node_lock(tree_find(&cell->handles->tree, TEXT("/a")));
    struct claim *holder = &RB_ROOT(&lock->holders)->claim;
    cr_assert_null(handles_check(cell->handles));

    holder->mode = PAWL_EXCLUSIVE;
    lock->shared_count--;
    cr_assert_not_null(handles_check(cell->handles));

    holder->mode = RB_ROOT(&lock->waiters)->claim.mode = PAWL_SHARED;
    lock->shared_count += 2;
    cr_assert_not_null(handles_check(cell->handles));
}
