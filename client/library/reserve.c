#include "client/library/reserve.h"

#include "common/net/fork_order.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#define MIB ((size_t)1024 * 1024)
/* The reserve takes no real memory until it is used. Connections close when half of it is in use;
 * each half can hold the largest message with its copies. */
#define RESERVE_BYTES (48 * MIB)
#define SHORT_BYTES MIB
/* A heap that can give this much is not full. */
#define PROBE_BYTES (4 * MIB)

/* The linker's --wrap chooses these names. */
void *heap_malloc(size_t size) __asm__("__real_malloc");
void *heap_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *heap_realloc(void *memory, size_t size) __asm__("__real_realloc");
void heap_free(void *memory) __asm__("__real_free");
void *reserve_malloc(size_t size) __asm__("__wrap_malloc");
void *reserve_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *reserve_realloc(void *memory, size_t size) __asm__("__wrap_realloc");
void reserve_free(void *memory) __asm__("__wrap_free");

/* The header of a piece of the reserve, and the unit in which pieces are measured. */
struct piece {
    _Alignas(max_align_t) size_t units; /* Its header included. */
    struct piece *next_free;            /* In the order of addresses. */
};

static struct piece reserve[RESERVE_BYTES / sizeof(struct piece)];
static struct piece *first_free = reserve;
static atomic_size_t used_bytes;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static bool is_from_reserve(const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)reserve < sizeof reserve;
}

/* Cuts from the end of the first free piece that is larger, so that piece stays in the list. */
static void *take(size_t size)
{
    if (size >= sizeof reserve) return NULL;
    size_t units = size / sizeof(struct piece) + 2;
    pthread_mutex_lock(&mutex);
    if (reserve->units == 0) reserve->units = sizeof reserve / sizeof(struct piece);
    struct piece *piece = first_free;
    while (piece != NULL && piece->units <= units) piece = piece->next_free;
    if (piece != NULL) {
        piece->units -= units;
        piece += piece->units;
        piece->units = units;
        used_bytes += units * sizeof *piece;
    }
    pthread_mutex_unlock(&mutex);
    return piece != NULL ? piece + 1 : NULL;
}

static void join_with_next(struct piece *piece)
{
    if (piece + piece->units != piece->next_free) return;
    piece->units += piece->next_free->units;
    piece->next_free = piece->next_free->next_free;
}

static void give_back(struct piece *piece)
{
    pthread_mutex_lock(&mutex);
    used_bytes -= piece->units * sizeof *piece;
    struct piece *before = first_free;
    while (before->next_free != NULL && before->next_free < piece) before = before->next_free;
    piece->next_free = before->next_free;
    before->next_free = piece;
    join_with_next(piece);
    join_with_next(before);
    pthread_mutex_unlock(&mutex);
}

void *reserve_malloc(size_t size)
{
    void *memory = heap_malloc(size);
    return memory != NULL ? memory : take(size);
}

void *reserve_calloc(size_t count, size_t size)
{
    void *memory = heap_calloc(count, size);
    size_t total;
    if (memory != NULL || __builtin_mul_overflow(count, size, &total)) return memory;
    memory = take(total);
    return memory != NULL ? memset(memory, 0, total) : NULL;
}

void *reserve_realloc(void *memory, size_t size)
{
    size_t old_size;
    if (is_from_reserve(memory)) {
        old_size = (((struct piece *)memory - 1)->units - 1) * sizeof(struct piece);
    } else {
        old_size = malloc_usable_size(memory);
        void *resized = heap_realloc(memory, size);
        if (resized != NULL || size == 0) return resized;
    }
    void *moved = reserve_malloc(size);
    if (moved == NULL || memory == NULL) return moved;
    memcpy(moved, memory, old_size < size ? old_size : size);
    reserve_free(memory);
    return moved;
}

void reserve_free(void *memory)
{
    if (is_from_reserve(memory))
        give_back((struct piece *)memory - 1);
    else
        heap_free(memory);
}

static bool heap_lacks(size_t wanted)
{
    void *probe = wanted < SIZE_MAX / 2 ? heap_malloc(wanted + PROBE_BYTES) : NULL;
    heap_free(probe);
    return probe == NULL;
}

bool reserve_is_short(size_t wanted)
{
    return (wanted > SHORT_BYTES || used_bytes > SHORT_BYTES) && heap_lacks(wanted);
}

bool reserve_is_critical(void)
{
    return used_bytes > RESERVE_BYTES / 2 && heap_lacks(0);
}

static void before_fork(void)
{
    pthread_mutex_lock(&mutex);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor(FORK_ORDER_RESERVE))) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork);
}
