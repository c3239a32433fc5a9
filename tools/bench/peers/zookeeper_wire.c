/* The read and write loads spoken straight in ZooKeeper's wire protocol, from one thread, with
 * one send per batch.  It shows what the servers do once libzookeeper_mt's cost is gone. */
#include "measure.h"
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define CHECK(ok)                                                                                  \
    do {                                                                                           \
        if (!(ok)) errx(1, "failed: %s", #ok);                                                     \
    } while (0)
enum {
    NODE_STRIDE = 1000003, /* A prime, as in pawl-bench, so that neighbours are not used in turn. */
    VALUE = 256,
    SESSION_MS = 12000,
    MAX = 64,
    BUFFER = MAX * 512
};
enum {
    GET_DATA = 4,
    SET_DATA = 5,
    CLOSE_SESSION = -11,
    STAT = 68
};

static struct session {
    int fd, sent, received, have;
    double since[MAX];
    char in[BUFFER];
} sessions[MAX];
static char value[VALUE], out[BUFFER], *end = out;

static void put(const void *bytes, int n)
{
    memcpy(end, bytes, n);
    end += n;
}
static void put32(int v)
{
    v = htonl(v);
    put(&v, 4);
}
static int get32(const char *p)
{
    int v;
    memcpy(&v, p, 4);
    return ntohl(v);
}
static void flush(int fd)
{
    CHECK(write(fd, out, end - out) == end - out);
    end = out;
}

static void dial(struct session *s, char *host)
{
    struct sockaddr_in a = {.sin_family = AF_INET,
                            .sin_port = htons((int)strtol(strchr(host, ':') + 1, NULL, 10)),
                            .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    char zeros[16] = {0};
    s->fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(s->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    CHECK(connect(s->fd, (void *)&a, sizeof a) == 0);
    /* length; version and last zxid; timeout; session id; password; read-only */
    put32(45), put(zeros, 12), put32(SESSION_MS), put(zeros, 8), put32(16), put(zeros, 16),
        put(zeros, 1);
    flush(s->fd);
    CHECK(recv(s->fd, s->in, 41, MSG_WAITALL) == 41 && get32(s->in + 8) == SESSION_MS);
}

static long node_count, next_node;

static void fill(struct session *s, int depth, int reading)
{
    for (char path[16]; s->sent - s->received < depth; s->sent++) {
        next_node = (next_node + NODE_STRIDE) % node_count;
        int n = sprintf(path, "/n%04d", (int)next_node);
        put32(12 + n + (reading ? 1 : VALUE + 8)), put32(s->sent + 1),
            put32(reading ? GET_DATA : SET_DATA);
        put32(n), put(path, n);
        if (reading)
            put("", 1); /* no watch */
        else
            put32(VALUE), put(value, VALUE), put32(-1);
        s->since[s->sent % MAX] = now();
    }
    flush(s->fd);
}

static void receive(struct session *s, int reading, int measuring)
{
    int n = read(s->fd, s->in + s->have, BUFFER - s->have),
        size = 20 + (reading ? 4 + VALUE : 0) + STAT;
    CHECK(n > 0);
    char *p = s->in;
    for (s->have += n; s->have >= size; s->have -= size, p += size, s->received++) {
        CHECK(get32(p) == size - 4 && get32(p + 4) == s->received + 1 && get32(p + 16) == 0);
        if (measuring) sample(now() - s->since[s->received % MAX]);
    }
    memmove(s->in, p, s->have);
}

int main(int argc, char **argv)
{
    if (argc != 8 || (int)strtol(argv[3], NULL, 10) > MAX || (int)strtol(argv[4], NULL, 10) > MAX)
        errx(2, "usage: zookeeper_wire read|write 127.0.0.1:PORT,... SESSIONS DEPTH WARMUP SECONDS "
                "NODES");
    node_count = strtol(argv[7], NULL, 10);
    int reading = !strcmp(argv[1], "read"), n = (int)strtol(argv[3], NULL, 10),
        depth = (int)strtol(argv[4], NULL, 10), nhosts = 0;
    char *hosts[16];
    struct pollfd fds[MAX];
    for (char *h = strtok(argv[2], ","); h && nhosts < 16; h = strtok(NULL, ","))
        hosts[nhosts++] = h;
    for (int i = 0; i < VALUE; i++) value[i] = (char)random();
    for (int i = 0; i < n; i++) {
        dial(&sessions[i], hosts[i % nhosts]);
        fds[i] = (struct pollfd){.fd = sessions[i].fd, .events = POLLIN};
        fill(&sessions[i], depth, reading);
    }
    double began = 0;
    for (int measuring = 0; measuring < 2; measuring++) {
        for (began = now(); now() - began < strtod(argv[5 + measuring], NULL);) {
            poll(fds, n, 10);
            for (int i = 0; i < n; i++)
                if (fds[i].revents) {
                    receive(&sessions[i], reading, measuring);
                    fill(&sessions[i], depth, reading);
                }
        }
        puts(measuring ? "end" : "start");
        fflush(stdout);
    }
    double seconds = now() - began;
    for (struct session *s = sessions; s < sessions + n; s++) {
        while (s->received < s->sent) receive(s, reading, 0);
        put32(8), put32(s->sent + 1), put32(CLOSE_SESSION);
        flush(s->fd);
    }
    report(seconds);
}
