#include "gateways/zookeeper/import/server.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Long enough for "XXXXXXXX:PPPP". */
struct socket_end {
    char text[16];
};

/* How /proc/net/tcp ends an address. An IPv4 address that is mapped to IPv6 ends in the same way.
 */
static struct socket_end end_of(const struct endpoint *endpoint)
{
    const struct sockaddr_in *four = (const struct sockaddr_in *)&endpoint->any;
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)&endpoint->any;
    bool is_six = endpoint->any.sa_family == AF_INET6;
    struct socket_end end;
    snprintf(end.text, sizeof end.text, "%08X:%04X",
             is_six ? six->sin6_addr.s6_addr32[3] : four->sin_addr.s_addr,
             ntohs(is_six ? six->sin6_port : four->sin_port));
    return end;
}

static bool ends_with(const char *text, struct socket_end end)
{
    size_t size = strlen(text), end_size = strlen(end.text);
    return size >= end_size && strcmp(text + size - end_size, end.text) == 0;
}

/* What a descriptor for the server's end of our connection links to, for the caller to free; or
 * NULL if the table lacks that socket. */
static char *find_far_socket(const struct ensemble *ensemble, const char *table)
{
    struct endpoint near, far;
    FILE *file = ensemble_endpoints(ensemble, &near, &far) ? fopen(table, "re") : NULL;
    if (file == NULL) return NULL;
    char line[512], local[64], remote[64], inode[32], *link = NULL;
    while (link == NULL && fgets(line, sizeof line, file) != NULL)
        if (sscanf(line, "%*s %63s %63s %*s %*s %*s %*s %*s %*s %31s", local, remote, inode) == 3 &&
            ends_with(local, end_of(&far)) && ends_with(remote, end_of(&near)))
            link = memory_format("socket:[%s]", inode);
    (void)fclose(file);
    return link;
}

/* Whether one of the process's descriptors has `part` in its link, which is left in `link`. */
static bool has_open(const char *process, const char *part, char link[PATH_MAX])
{
    char *folder = memory_format("%s/fd", process);
    DIR *listing = opendir(folder);
    free(folder);
    if (listing == NULL) return false;
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(listing)) != NULL;) {
        ssize_t size = readlinkat(dirfd(listing), entry->d_name, link, PATH_MAX - 1);
        link[size > 0 ? size : 0] = '\0';
        found = strstr(link, part) != NULL;
    }
    closedir(listing);
    return found;
}

/* The folder of the log that the process at the other end of our connection is writing, or NULL. */
static char *folder_of_open_log(const struct ensemble *ensemble)
{
    char *socket = find_far_socket(ensemble, "/proc/net/tcp");
    if (socket == NULL) socket = find_far_socket(ensemble, "/proc/net/tcp6");
    glob_t processes = {0};
    if (socket != NULL) glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes);
    char link[PATH_MAX], *folder = NULL;
    for (size_t i = 0; i < processes.gl_pathc && folder == NULL; i++) {
        const char *process = processes.gl_pathv[i];
        if (has_open(process, socket, link) && has_open(process, "/version-2/log.", link))
            folder = memory_format("%s/root%.*s", process, (int)(strrchr(link, '/') - link), link);
    }
    globfree(&processes);
    free(socket);
    return folder;
}

/* The rest of the answer's line that has `start`, for the caller to free; or NULL. */
static char *value_in(const char *answer, const char *start)
{
    const char *value = strstr(answer, start);
    if (value == NULL) return NULL;
    value += strlen(start);
    return text_copy((struct text){value, strcspn(value, "\r\n")});
}

/* Frees the folders. */
static bool read_folders(char **folders, size_t count, struct lifetimes *lifetimes)
{
    bool is_known = true;
    for (size_t i = 0; i < count; i++) is_known &= folders[i] != NULL && folders[i][0] == '/';
    size_t distinct = is_known && count == 2 && strcmp(folders[0], folders[1]) == 0 ? 1 : count;
    char *problem =
        is_known ? lifetimes_read((const char *const *)folders, distinct, lifetimes) : NULL;
    is_known &= problem == NULL;
    free(problem);
    for (size_t i = 0; i < count; i++) free(folders[i]);
    return is_known;
}

bool server_read_lifetimes(struct ensemble *ensemble, struct lifetimes *lifetimes)
{
    if (read_folders((char *[]){folder_of_open_log(ensemble)}, 1, lifetimes)) return true;
    /* A server answers this word only if it is set up to, but it names a separate dataLogDir. */
    char *answer = ensemble_say(ensemble, "conf");
    char *folders[] = {value_in(answer, "\ndataDir="), value_in(answer, "\ndataLogDir=")};
    free(answer);
    return read_folders(folders, COUNT_OF(folders), lifetimes);
}

bool server_predates_lifetimes(struct ensemble *ensemble)
{
    char *answer = ensemble_say(ensemble, "srvr");
    char *release = value_in(answer, "Zookeeper version: 3.");
    bool is_old = release != NULL && release[0] >= '0' && release[0] < '5' && release[1] == '.';
    free(release);
    free(answer);
    return is_old;
}
