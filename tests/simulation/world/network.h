/* tests/simulation/world/network.h: hosts, their clocks, and ordered byte streams between them, as
 * TCP gives. A stream can be slow, stall while others flow, be split anywhere, lose its tail, or be
 * reset at one end long before the other. A cut link holds bytes back and delivers them when it
 * heals. Nothing here calls a host's program but its `turn`, which then looks at its sockets. */
#pragma once

#include "common/base/buffer.h"
#include "tests/simulation/world/world.h"

#define NETWORK_MAX_HOSTS 128

struct network;

struct clock {
    uint64_t true_base; /* When it last changed its rate, and what it read then. */
    uint64_t local_base;
    uint64_t rate_ppm; /* A million is true. */
    uint64_t wall_offset_ms;
};

struct host {
    struct network *network;
    size_t index;
    char name[16];
    struct clock clock;
    bool powered; /* Otherwise it does not even refuse. */
    bool running; /* Its program. */
    bool listening;
    uint64_t paused_until;
    VECTOR_OF(struct socket *) sockets;
    struct timer timer;
    void (*turn)(void *context);
    void *context;
};

enum socket_state {
    SOCKET_DIALLING,
    SOCKET_OPEN,
    SOCKET_REFUSED,
    SOCKET_ENDED,  /* By the other end, a reset, or a dial that timed out. Input may be left. */
    SOCKET_CLOSED, /* By its own host. */
};

struct segment {
    uint64_t due;
    size_t size; /* Zero ends the stream. */
};

struct socket {
    struct host *host;
    struct host *remote;
    struct socket *other; /* NULL once that end is closed. */
    enum socket_state state;
    bool dialled; /* Rather than accepted. */
    bool news;    /* Input, a new state or a smaller backlog. The program clears it. */
    void *owner;  /* The program's; NULL on one that it has not yet accepted. */

    struct buffer incoming; /* What has arrived, and then what is on its way. */
    size_t arrived;
    VECTOR_OF(struct segment) segments;
    bool ending;
    uint64_t stalled_until;
    uint64_t dial_deadline;
    struct timer timer;
};

struct network_settings {
    uint64_t latency;        /* One way, at least. */
    uint64_t jitter;         /* At most this much more, as a rule. */
    unsigned late_per_10000; /* Segments that take up to `late` more. */
    uint64_t late;
    unsigned split_percent; /* Writes that arrive in two parts. */
    size_t window_bytes;    /* What a kernel takes before the sender has a backlog. */
    uint64_t turn_delay;    /* At most this long from an arrival until the program runs. */
};

struct network {
    struct world *world;
    struct network_settings settings;
    VECTOR_OF(struct host *) hosts;
    uint8_t cuts[NETWORK_MAX_HOSTS][NETWORK_MAX_HOSTS]; /* From, to. */
};

void network_free(struct network *network);
/* One way. A link that was cut twice must be mended twice. */
void network_cut(struct network *network, const struct host *from, const struct host *to);
void network_mend(struct network *network, const struct host *from, const struct host *to);
void network_isolate(struct network *network, const struct host *host);
/* Mends every link and frees every stalled stream. */
void network_heal(struct network *network);

/* `host` has its name, turn and context. It starts powered, with no program running. */
void host_join(struct host *host, struct network *network);
/* Ends the program. With the power on, its kernel closes its sockets; otherwise they fall silent.
 */
void host_halt(struct host *host, bool power_cut);
void host_boot(struct host *host);
void host_pause(struct host *host, uint64_t length);
void host_resume(struct host *host);
/* Asks for a turn: soon, by a true time, or when its clock reads `local_ms`. Any turn will do. */
void host_wake(struct host *host);
void host_wake_by(struct host *host, uint64_t due);
void host_wake_at(struct host *host, uint64_t local_ms);
uint64_t host_now_ms(const struct host *host);
uint64_t host_wall_ms(const struct host *host);
void host_set_rate(struct host *host, uint64_t rate_ppm);

/* `remote` may be NULL, for an address where nothing answers. */
struct socket *socket_dial(struct host *host, struct host *remote, uint64_t timeout);
void socket_send(struct socket *socket, struct bytes bytes);
struct bytes socket_input(const struct socket *socket);
void socket_consume(struct socket *socket, size_t size);
/* What was sent and has not fitted into the window. */
size_t socket_backlog(const struct socket *socket);
/* Frees it. What it sent may still arrive, however late. */
void socket_close(struct socket *socket);
/* Each direction loses some of what is on its way, and each end learns of it in its own time. */
void socket_reset(struct socket *socket, uint64_t longest_delay);
/* Nothing arrives here for a while. */
void socket_stall(struct socket *socket, uint64_t length);
/* This end fails after `delay`, while what it has sent travels on. */
void socket_abandon(struct socket *socket, uint64_t delay);
