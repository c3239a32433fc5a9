#include "gateways/zookeeper/import/lifetimes.h"

#include "gateways/zookeeper/wire/jute.h"
#include "gateways/zookeeper/wire/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SNAPSHOT_MAGIC 0x5a4b534e /* "ZKSN" */
#define LOG_MAGIC 0x5a4b4c47      /* "ZKLG" */
/* A node's stored owner is this for a container. For a TTL node, its low bits are the TTL. */
#define CONTAINER_OWNER (UINT64_C(1) << 63)
#define TTL_BITS ((UINT64_C(1) << 40) - 1)

struct birth {
    uint64_t czxid;
    uint64_t path_hash;
    uint64_t created_ms; /* Ensembles that were set up alike differ only in this. */
    uint64_t owner;
    uint64_t place; /* One multi can create a path twice, and the later one counts. */
};

struct data_file {
    char *path;
    uint64_t zxid; /* From its name. A log starts there, and a snapshot has all up to there. */
    bool is_log;
};

static void add_birth(struct lifetimes *lifetimes, struct text path, struct birth birth)
{
    birth.path_hash = hash_checksum(text_bytes(path));
    birth.place = lifetimes->births.size;
    buffer_append(&lifetimes->births, &birth, sizeof birth);
    lifetimes->last_czxid = MAX(lifetimes->last_czxid, birth.czxid);
}

static uint32_t adler32(struct bytes bytes)
{
    enum {
        MODULUS = 65521,
        RUN = 4096 /* The sums cannot overflow in so few bytes. */
    };
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < bytes.size; low %= MODULUS, high %= MODULUS)
        for (size_t end = MIN(i + RUN, bytes.size); i < end; i++) high += low += bytes.data[i];
    return high << 16 | low;
}

static void skip(struct jute_reader *reader, size_t ints, size_t longs)
{
    while (ints-- > 0) jute_read_int(reader);
    while (longs-- > 0) jute_read_long(reader);
}

static void skip_acl_list(struct jute_reader *reader)
{
    for (size_t left = jute_read_count(reader, 12); left > 0; left--) {
        jute_read_int(reader);
        jute_read_text(reader);
        jute_read_text(reader);
    }
}

static bool read_header(struct jute_reader *reader, int32_t magic)
{
    bool matches = jute_read_int(reader) == magic;
    skip(reader, 1, 1);
    return matches;
}

static bool read_snapshot(struct lifetimes *lifetimes, struct bytes file)
{
    struct jute_reader reader = {file};
    if (!read_header(&reader, SNAPSHOT_MAGIC)) return false;
    for (size_t sessions = jute_read_count(&reader, 12); sessions > 0; sessions--)
        skip(&reader, 1, 1);
    for (size_t lists = jute_read_count(&reader, 12); lists > 0; lists--) {
        jute_read_long(&reader);
        skip_acl_list(&reader);
    }
    /* The root's path is empty here, and "/" follows the last node. */
    for (struct text path; !text_equal(path = jute_read_text(&reader), TEXT("/"));) {
        jute_read_bytes(&reader);
        jute_read_long(&reader); /* Its list. */
        struct birth birth = {(uint64_t)jute_read_long(&reader)};
        jute_read_long(&reader); /* Its mzxid. */
        birth.created_ms = (uint64_t)jute_read_long(&reader);
        skip(&reader, 3, 1); /* Its mtime and versions. */
        birth.owner = (uint64_t)jute_read_long(&reader);
        jute_read_long(&reader);
        if (reader.failed) return false;
        add_birth(lifetimes, path, birth);
    }
    uint32_t sum = adler32(bytes_of(file.data, file.size - reader.rest.size));
    return jute_read_long(&reader) == sum;
}

static void read_operation(struct lifetimes *lifetimes, int32_t type, struct birth birth,
                           struct jute_reader reader)
{
    if (type != ZK_CREATE && type != ZK_CREATE_2 && type != ZK_CREATE_CONTAINER &&
        type != ZK_CREATE_TTL)
        return;
    struct text path = jute_read_text(&reader);
    birth.owner = type == ZK_CREATE_CONTAINER ? CONTAINER_OWNER : 0;
    if (type == ZK_CREATE_TTL) {
        jute_read_bytes(&reader);
        skip_acl_list(&reader);
        jute_read_int(&reader);
        birth.owner = (uint64_t)jute_read_long(&reader);
    }
    if (!reader.failed) add_birth(lifetimes, path, birth);
}

static void read_transaction(struct lifetimes *lifetimes, struct bytes record)
{
    struct jute_reader reader = {record};
    skip(&reader, 1, 1); /* Its session and xid. */
    struct birth birth = {(uint64_t)jute_read_long(&reader)};
    birth.created_ms = (uint64_t)jute_read_long(&reader);
    int32_t type = jute_read_int(&reader);
    read_operation(lifetimes, type, birth, reader);
    for (size_t left = type == ZK_MULTI ? jute_read_count(&reader, 8) : 0; left > 0; left--) {
        type = jute_read_int(&reader);
        read_operation(lifetimes, type, birth, (struct jute_reader){jute_read_bytes(&reader)});
    }
}

/* A log ends in padding or in a torn record. Damage before that shows later, as missing nodes. */
static bool read_log(struct lifetimes *lifetimes, struct bytes file)
{
    struct jute_reader reader = {file};
    if (!read_header(&reader, LOG_MAGIC)) return true;
    for (;;) {
        int64_t sum = jute_read_long(&reader);
        struct bytes record = jute_read_bytes(&reader);
        jute_read_bool(&reader); /* A byte that ends each record. */
        if (reader.failed || record.size == 0 || sum != adler32(record)) return true;
        read_transaction(lifetimes, record);
    }
}

/* Returns an errno value: EBADMSG for a snapshot that is unfinished or damaged. */
static int read_file(struct lifetimes *lifetimes, const struct data_file *file)
{
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return errno;
    struct stat facts;
    int error = fstat(descriptor, &facts) != 0 ? errno : 0;
    size_t size = error == 0 ? (size_t)facts.st_size : 0;
    void *data = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (data == MAP_FAILED) error = errno;
    close(descriptor);
    if (error != 0) return error;
    bool is_whole = (file->is_log ? read_log : read_snapshot)(lifetimes, bytes_of(data, size));
    if (size > 0) munmap(data, size);
    return is_whole ? 0 : EBADMSG;
}

static void add_file(struct buffer *files, const char *folder, const char *name)
{
    bool is_log = strncmp(name, "log.", strlen("log.")) == 0;
    if (!is_log && strncmp(name, "snapshot.", strlen("snapshot.")) != 0) return;
    char *end;
    struct data_file file = {.zxid = strtoull(strchr(name, '.') + 1, &end, 16), .is_log = is_log};
    if (*end != '\0') return;
    file.path = memory_format("%s/%s", folder, name);
    buffer_append(files, &file, sizeof file);
}

static char *list_files(struct buffer *files, const char *given)
{
    char *inner = memory_format("%s/version-2", given);
    const char *folder = access(inner, F_OK) == 0 ? inner : given;
    DIR *listing = opendir(folder);
    char *problem = NULL;
    if (listing == NULL) {
        problem = memory_format("cannot read the folder %s: %s", folder, strerror(errno));
    } else {
        for (struct dirent *entry; (entry = readdir(listing)) != NULL;)
            add_file(files, folder, entry->d_name);
        closedir(listing);
    }
    free(inner);
    return problem;
}

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int newest_first(const void *left, const void *right)
{
    return compare_numbers(((const struct data_file *)right)->zxid,
                           ((const struct data_file *)left)->zxid);
}

static char *unreadable(const struct data_file *file, int error)
{
    return memory_format("cannot read %s: %s", file->path, strerror(error));
}

static char *read_files(struct lifetimes *lifetimes, struct data_file *files, size_t count)
{
    if (count > 0) qsort(files, count, sizeof *files, newest_first);
    const struct data_file *snapshot = NULL;
    for (size_t i = 0; i < count && snapshot == NULL; i++) {
        if (files[i].is_log) continue;
        lifetimes->births.size = lifetimes->last_czxid = 0;
        int error = read_file(lifetimes, &files[i]);
        if (error == 0) snapshot = &files[i];
        if (error != 0 && error != EBADMSG) return unreadable(&files[i], error);
    }
    if (snapshot == NULL)
        return memory_format("--data-dir has no whole, uncompressed snapshot: name a server's "
                             "dataDir, or a copy of it in which the snapshot is unpacked");
    for (size_t i = 0; i < count; i++) {
        if (!files[i].is_log) continue;
        int error = read_file(lifetimes, &files[i]);
        if (error != 0) return unreadable(&files[i], error);
        if (files[i].zxid <= snapshot->zxid) break;
    }
    return NULL;
}

static int compare_nodes(const void *left_birth, const void *right_birth)
{
    const struct birth *left = left_birth, *right = right_birth;
    int order = compare_numbers(left->czxid, right->czxid);
    return order != 0 ? order : compare_numbers(left->path_hash, right->path_hash);
}

static int compare_births(const void *left_birth, const void *right_birth)
{
    const struct birth *left = left_birth, *right = right_birth;
    int order = compare_nodes(left, right);
    return order != 0 ? order : compare_numbers(left->place, right->place);
}

char *lifetimes_read(const char *const *folders, size_t count, struct lifetimes *lifetimes)
{
    struct buffer found = {0};
    char *problem = NULL;
    for (size_t i = 0; i < count && problem == NULL; i++) problem = list_files(&found, folders[i]);
    struct data_file *files = (struct data_file *)found.data;
    size_t file_count = found.size / sizeof *files;
    if (problem == NULL) problem = read_files(lifetimes, files, file_count);
    for (size_t i = 0; i < file_count; i++) free(files[i].path);
    buffer_free(&found);
    if (lifetimes->births.size > 0)
        qsort(lifetimes->births.data, lifetimes->births.size / sizeof(struct birth),
              sizeof(struct birth), compare_births);
    return problem;
}

bool lifetimes_apply(const struct lifetimes *lifetimes, struct import_node *node)
{
    const struct birth *births = (const struct birth *)lifetimes->births.data;
    size_t count = lifetimes->births.size / sizeof *births;
    struct birth key = {node->czxid, hash_checksum(text_bytes(text_of(node->path)))};
    const struct birth *birth =
        count > 0 ? bsearch(&key, births, count, sizeof key, compare_nodes) : NULL;
    /* A time that the cell cannot hold was read as zero. */
    uint64_t created_ms = node->counters.created_ms;
    if (birth == NULL || (created_ms != 0 && birth->created_ms != created_ms)) return false;
    while (birth + 1 < births + count && compare_nodes(birth + 1, &key) == 0) birth++;
    node->ttl_ms = birth->owner & TTL_BITS;
    if (node->ttl_ms > 0) node->lifetime = PAWL_WITH_TTL;
    if (birth->owner == CONTAINER_OWNER) node->lifetime = PAWL_CONTAINER;
    return true;
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    buffer_free(&lifetimes->births);
}
