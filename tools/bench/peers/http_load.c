/* One load generator for Pawl's HTTP gateway and etcd's JSON gateway, which differ here only in how
 * a request is spelled. Its first argument is "etcd", or a file with Pawl's token; peers.py has the
 * rest. Each request in flight has an HTTP/1.1 connection of its own. Any failure ends the run. */
#include "measure.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define VALUE_SIZE 256
#define NODE_STRIDE 1000003 /* A prime, as in pawl-bench. */
#define LEASE_SECONDS 12
#define MAX_HOSTS 16
#define MAX_EVENTS 256
#define MAX_MESSAGE 4096
#define MAX_WORD 256

enum step {
    STEP_READ,
    STEP_WRITE,
    STEP_OPEN,
    STEP_RENEW,
    STEP_LOCK,
    STEP_UNLOCK,
};

struct caller {
    int socket;
    const char *host;
    enum step step; /* Of the request in flight. */
    long node;
    double began;
    double renewed;
    char session[MAX_WORD]; /* Pawl's name for it, or the id of etcd's lease. */
    char grant[MAX_WORD];   /* Pawl's token, or etcd's key. */
    size_t received;
    char input[MAX_MESSAGE];
};

static bool is_etcd;
static char authorization[MAX_WORD];
static unsigned char value[VALUE_SIZE];
static char value_base64[2 * VALUE_SIZE];
static long nodes;
static bool is_measuring, is_stopping;

static void send_request(const struct caller *caller, const char *line, const char *header,
                         const void *body, size_t size)
{
    char message[MAX_MESSAGE];
    size_t head = (size_t)snprintf(message, sizeof message,
                                   "%s HTTP/1.1\r\nHost: %s\r\n%s%sContent-Length: %zu\r\n\r\n",
                                   line, caller->host, authorization, header, size);
    memcpy(message + head, body, size);
    if (send(caller->socket, message, head + size, MSG_NOSIGNAL) != (ssize_t)(head + size))
        err(1, "cannot send to %s", caller->host);
}

static void ask_pawl(const struct caller *caller, const char *path)
{
    char line[3 * MAX_WORD], header[2 * MAX_WORD] = "", terms[MAX_WORD] = "";
    if (caller->step == STEP_LOCK || caller->step == STEP_UNLOCK)
        snprintf(header, sizeof header, "Pawl-Session: %s\r\n", caller->session);
    switch (caller->step) {
    case STEP_READ:
        snprintf(line, sizeof line, "GET /v1/nodes%s", path);
        break;
    case STEP_WRITE:
        snprintf(line, sizeof line, "PUT /v1/nodes%s", path);
        send_request(caller, line, header, value, sizeof value);
        return;
    case STEP_OPEN:
        snprintf(line, sizeof line, "POST /v1/sessions");
        snprintf(terms, sizeof terms, "{\"lease\":\"%ds\"}", LEASE_SECONDS);
        break;
    case STEP_RENEW:
        snprintf(line, sizeof line, "PUT /v1/sessions/%s", caller->session);
        break;
    case STEP_LOCK:
        snprintf(line, sizeof line, "POST /v1/locks%s?wait=30s", path);
        break;
    case STEP_UNLOCK:
        snprintf(line, sizeof line, "DELETE /v1/locks%s?token=%s", path, caller->grant);
        break;
    }
    send_request(caller, line, header, terms, strlen(terms));
}

static void ask_etcd(const struct caller *caller, const char *path)
{
    static const char *const lines[] = {
        [STEP_READ] = "POST /v3/kv/range",    [STEP_WRITE] = "POST /v3/kv/put",
        [STEP_OPEN] = "POST /v3/lease/grant", [STEP_RENEW] = "POST /v3/lease/keepalive",
        [STEP_LOCK] = "POST /v3/lock/lock",   [STEP_UNLOCK] = "POST /v3/lock/unlock",
    };
    char key[MAX_WORD], body[MAX_MESSAGE / 2];
    EVP_EncodeBlock((unsigned char *)key, (const unsigned char *)path, (int)strlen(path));
    switch (caller->step) {
    case STEP_READ:
        snprintf(body, sizeof body, "{\"key\":\"%s\"}", key);
        break;
    case STEP_WRITE:
        snprintf(body, sizeof body, "{\"key\":\"%s\",\"value\":\"%s\"}", key, value_base64);
        break;
    case STEP_OPEN:
        snprintf(body, sizeof body, "{\"TTL\":%d}", LEASE_SECONDS);
        break;
    case STEP_RENEW:
        snprintf(body, sizeof body, "{\"ID\":\"%s\"}", caller->session);
        break;
    case STEP_LOCK:
        snprintf(body, sizeof body, "{\"name\":\"%s\",\"lease\":\"%s\"}", key, caller->session);
        break;
    case STEP_UNLOCK:
        snprintf(body, sizeof body, "{\"key\":\"%s\"}", caller->grant);
        break;
    }
    send_request(caller, lines[caller->step], "", body, strlen(body));
}

static void ask(struct caller *caller, enum step step)
{
    char path[32];
    snprintf(path, sizeof path, step <= STEP_WRITE ? "/n%04ld" : "/lock%ld", caller->node);
    caller->step = step;
    if (step != STEP_UNLOCK) caller->began = now();
    (is_etcd ? ask_etcd : ask_pawl)(caller, path);
}

/* The body of the answer, once it is whole; otherwise NULL. One in chunks is left in them. */
static const char *whole_body(const struct caller *caller)
{
    const char *body = strstr(caller->input, "\r\n\r\n");
    if (body == NULL) return NULL;
    body += strlen("\r\n\r\n");
    const char *end = caller->input + caller->received;
    const char *length = strstr(caller->input, "\r\nContent-Length:");
    if (length != NULL && length < body)
        return end - body >= strtol(strchr(length, ':') + 1, NULL, 10) ? body : NULL;
    const char *last_chunk = strstr(body, "\r\n0\r\n");
    return last_chunk != NULL && strstr(last_chunk, "\r\n\r\n") != NULL ? body : NULL;
}

/* Copies a string or a number. `name` has its quotes and colon. */
static void take_field(const char *body, const char *name, char word[MAX_WORD])
{
    const char *found = strstr(body, name);
    if (found == NULL) errx(1, "no %s in %s", name, body);
    found += strlen(name);
    found += strspn(found, " \"");
    snprintf(word, MAX_WORD, "%.*s", (int)strcspn(found, "\",}"), found);
}

/* Returns whether it has asked for more. */
static bool go_on(struct caller *caller, const char *body)
{
    enum step step = caller->step;
    if (strncmp(caller->input, "HTTP/1.1 200", strlen("HTTP/1.1 200")) != 0)
        errx(1, "refused: %s", caller->input);
    if (step == STEP_READ && strstr(body, value_base64) == NULL) errx(1, "wrong value: %s", body);
    if (step == STEP_OPEN) take_field(body, is_etcd ? "\"ID\":" : "\"session\":", caller->session);
    if (step == STEP_LOCK) {
        take_field(body, is_etcd ? "\"key\":" : "\"token\":", caller->grant);
        ask(caller, STEP_UNLOCK);
        return true;
    }
    if (step == STEP_RENEW) caller->renewed = caller->began;
    if (is_measuring && step != STEP_OPEN && step != STEP_RENEW) sample(now() - caller->began);
    if (is_stopping) return false;
    if (step <= STEP_WRITE) {
        caller->node = (caller->node + NODE_STRIDE) % nodes;
        ask(caller, step);
    } else {
        ask(caller, now() - caller->renewed > LEASE_SECONDS / 3.0 ? STEP_RENEW : STEP_LOCK);
    }
    return true;
}

/* Returns false once the caller has had its last answer. */
static bool receive(struct caller *caller)
{
    ssize_t size = recv(caller->socket, caller->input + caller->received,
                        sizeof caller->input - caller->received - 1, 0);
    if (size <= 0) errx(1, "%s hung up, or said too much: %s", caller->host, caller->input);
    caller->received += (size_t)size;
    caller->input[caller->received] = '\0';
    const char *body = whole_body(caller);
    if (body == NULL) return true;
    caller->received = 0;
    return go_on(caller, body);
}

static void dial(struct caller *caller, const char *host)
{
    char name[INET_ADDRSTRLEN];
    const char *colon = strchr(host, ':');
    if (colon == NULL) errx(2, "%s has no port", host);
    snprintf(name, sizeof name, "%.*s", (int)(colon - host), host);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)strtol(colon + 1, NULL, 10))};
    caller->host = host;
    caller->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (inet_pton(AF_INET, name, &address.sin_addr) != 1 ||
        connect(caller->socket, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "cannot dial %s", host);
    setsockopt(caller->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/* Serves the callers until that time, or until all have stopped. */
static void run(int poller, long *running, double until)
{
    struct epoll_event events[MAX_EVENTS];
    while (*running > 0 && now() < until) {
        int count = epoll_wait(poller, events, MAX_EVENTS, 10);
        for (int i = 0; i < count; i++) *running -= !receive(events[i].data.ptr);
    }
}

static void create_nodes(const char *host)
{
    static struct caller caller;
    dial(&caller, host);
    is_stopping = true;
    for (; caller.node < nodes; caller.node++) {
        ask(&caller, STEP_WRITE);
        while (receive(&caller)) continue;
    }
}

static void prepare(const char *system)
{
    /* Bytes that are not text, so that both systems answer in Base64. */
    for (size_t i = 0; i < sizeof value; i++) value[i] = (unsigned char)(i * 167 + 13);
    EVP_EncodeBlock((unsigned char *)value_base64, value, sizeof value);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    is_etcd = strcmp(system, "etcd") == 0;
    if (is_etcd) return;
    char token[MAX_WORD / 2];
    FILE *file = fopen(system, "r");
    if (file == NULL || fscanf(file, "%127s", token) != 1) err(1, "cannot read %s", system);
    fclose(file);
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %s\r\n", token);
}

static enum step first_step(const char *mode)
{
    if (strcmp(mode, "read") == 0) return STEP_READ;
    if (strcmp(mode, "write") == 0) return STEP_WRITE;
    if (strcmp(mode, "lock") != 0) errx(2, "unknown mode %s", mode);
    return STEP_OPEN;
}

int main(int count, char **arguments)
{
    if (count != 9)
        errx(2, "usage: http_load etcd|TOKEN_FILE MODE HOST:PORT,... SESSIONS DEPTH WARMUP SECONDS "
                "NODES");
    prepare(arguments[1]);
    nodes = strtol(arguments[8], NULL, 10);
    char *hosts[MAX_HOSTS], *rest = arguments[3];
    long host_count = 0;
    do hosts[host_count++] = strsep(&rest, ",");
    while (rest != NULL && host_count < MAX_HOSTS);
    if (strcmp(arguments[2], "create") == 0) {
        create_nodes(hosts[0]);
        return 0;
    }

    enum step step = first_step(arguments[2]);
    long running = strtol(arguments[4], NULL, 10) * strtol(arguments[5], NULL, 10);
    struct caller *callers = calloc((size_t)running, sizeof *callers);
    int poller = epoll_create1(0);
    for (long i = 0; i < running; i++) {
        callers[i].node = i * nodes / running;
        dial(&callers[i], hosts[i % host_count]);
        epoll_ctl(poller, EPOLL_CTL_ADD, callers[i].socket,
                  &(struct epoll_event){EPOLLIN, {&callers[i]}});
    }
    for (long i = 0; i < running; i++) ask(&callers[i], step);

    run(poller, &running, now() + strtod(arguments[6], NULL));
    puts("start");
    fflush(stdout);
    double began = now();
    is_measuring = true;
    run(poller, &running, began + strtod(arguments[7], NULL));
    is_measuring = false;
    double seconds = now() - began;
    puts("end");
    fflush(stdout);
    is_stopping = true;
    run(poller, &running, now() + LEASE_SECONDS);
    if (running > 0) errx(1, "%ld requests were never answered", running);
    report(seconds);
    free(callers);
    return 0;
}
