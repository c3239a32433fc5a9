#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/draft.h"
#include "tools/pawl/setup/interruption.h"
#include "tools/pawl/setup/layout.h"
#include "tools/pawl/setup/pawld.h"
#include "tools/pawl/setup/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <pawl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REPLICAS = 5,
    MAX_REPLICAS = 9,
    FIRST_PORT = 7400,
    LAST_PORT = 7900,
    START_MS = 60000,
    STOP_MS = 3000,
    LOOK_MS = 50
};

struct local_cell {
    const char *folder;
    size_t count;
    /* The replicas', and at `count` the gateway's. Zero for one that is not running. */
    pid_t pids[MAX_REPLICAS + 1];
    unsigned zookeeper_port; /* Zero for no gateway. */
    size_t running;
    sigset_t signals;
    bool interrupted;
};

static struct sockaddr_in loopback(unsigned port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
}

/* Zero if they are all free; else the first that is not. */
static unsigned taken_port(unsigned first, unsigned count)
{
    for (unsigned port = first; port < first + count; port++) {
        struct sockaddr_in address = loopback(port);
        int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        int error = bind(probe, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : errno;
        close(probe);
        errno = error;
        if (error != 0) return port;
    }
    return 0;
}

static bool covers_gateway(const struct invocation *call, unsigned first)
{
    uint64_t port = option_number(call, "zookeeper", 0);
    return port >= first && port < first + REPLICAS;
}

static int make_cell(const struct invocation *call, const char *folder)
{
    unsigned first = (unsigned)option_number(call, "port", FIRST_PORT);
    while (!option_given(call, "port") && first < LAST_PORT &&
           (taken_port(first, REPLICAS) != 0 || covers_gateway(call, first)))
        first += REPLICAS;
    if (covers_gateway(call, first))
        return report_usage(call, "--zookeeper must not be one of the five ports from --port");
    unsigned taken = taken_port(first, REPLICAS);
    if (taken != 0) {
        return report(EXIT_USAGE,
                      "cannot listen on port %u: %s; give --port the first of five free ones",
                      taken, strerror(errno));
    }
    struct buffer replicas = {0};
    for (unsigned i = 0; i < REPLICAS; i++) buffer_format(&replicas, "127.0.0.1:%u,", first + i);
    int status = init_cell(call, folder, (const char *)replicas.data);
    buffer_free(&replicas);
    return status;
}

static int check_port(const struct invocation *call, const char *folder, const char *config)
{
    if (!option_given(call, "port")) return EXIT_DONE;
    struct roster roster = {0};
    int status = report_problem(EXIT_USAGE, roster_read(config, &roster));
    char *wanted = memory_format("127.0.0.1:%" PRIu64, option_number(call, "port", 0));
    if (status == EXIT_DONE && strcmp(roster.addresses.items[0], wanted) != 0) {
        status = report(EXIT_USAGE,
                        "the cell in %s is at %s; leave out --port, or choose another folder",
                        folder, roster.addresses.items[0]);
    }
    free(wanted);
    roster_free(&roster);
    return status;
}

static char *replica_file(const struct local_cell *cell, size_t index, const char *name)
{
    return memory_format("%s/replica-%zu/%s", cell->folder, index + 1, name);
}

static char *log_file(const struct local_cell *cell, size_t index)
{
    return index < cell->count ? replica_file(cell, index, "pawld.log")
                               : memory_format("%s/gateway.log", cell->folder);
}

/* A log from an earlier run is replaced, but never a file that a link leads to. */
static int open_log(const char *log, int *output)
{
    struct stat facts;
    if (lstat(log, &facts) == 0 && !S_ISREG(facts.st_mode))
        return report(EXIT_USAGE, "%s is not an ordinary file, so it is left alone; move it away",
                      log);
    int error = file_update(log, (struct bytes){0}, 0644);
    if (error == 0 && (*output = open(log, O_WRONLY | O_NOFOLLOW | O_CLOEXEC)) < 0) error = errno;
    return error == 0 ? EXIT_DONE
                      : report(EXIT_USAGE, "cannot write %s: %s", log, file_error_text(error));
}

static int start_replica(struct local_cell *cell, size_t index)
{
    char *config = replica_file(cell, index, FILE_REPLICA_CONFIG);
    char *log = log_file(cell, index);
    int output = -1;
    int status = open_log(log, &output);
    if (status == EXIT_DONE)
        status =
            pawld_start(PAWLD_ARGUMENTS("--config", config), output, output, &cell->pids[index]);
    cell->running += status == EXIT_DONE;
    if (output >= 0) close(output);
    free(config);
    free(log);
    return status;
}

static int start_gateway(struct local_cell *cell, const char *config)
{
    char *address = memory_format("127.0.0.1:%u", cell->zookeeper_port);
    char *log = log_file(cell, cell->count);
    int output = -1;
    int status = open_log(log, &output);
    if (status == EXIT_DONE)
        status =
            gateway_start(PAWLD_ARGUMENTS("zookeeper", "--config", config, "--listen", address),
                          output, &cell->pids[cell->count]);
    cell->running += status == EXIT_DONE;
    if (output >= 0) close(output);
    free(address);
    free(log);
    return status;
}

static void report_departure(const struct local_cell *cell, size_t index, int outcome)
{
    char *log = log_file(cell, index);
    char *name = index < cell->count ? memory_format("replica %zu", index + 1)
                                     : memory_format("the gateway");
    struct buffer text = {0};
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) != 0 &&
        file_read(log, (size_t)1024 * 1024, &text) == 0 && text.size > 0) {
        text.data[text.size - 1] = '\0';
        const char *last = strrchr((const char *)text.data, '\n');
        report_note("%s failed: %s", name, last != NULL ? last + 1 : (const char *)text.data);
    } else {
        report_note("%s has stopped; its log is %s", name, log);
    }
    buffer_free(&text);
    free(name);
    free(log);
}

/* Waits for a signal or a child's end. Returns the exit status of a child that failed. */
static int attend(struct local_cell *cell, const struct timespec *timeout)
{
    int number = sigtimedwait(&cell->signals, NULL, timeout);
    if (number > 0 && number != SIGCHLD) cell->interrupted = true;
    int status = EXIT_DONE;
    for (size_t i = 0; i <= cell->count; i++) {
        int outcome;
        if (cell->pids[i] == 0 || waitpid(cell->pids[i], &outcome, WNOHANG) <= 0) continue;
        cell->pids[i] = 0;
        cell->running--;
        if (!cell->interrupted) report_departure(cell, i, outcome);
        status = WIFEXITED(outcome) && WEXITSTATUS(outcome) != 0 ? WEXITSTATUS(outcome) : EXIT_NO;
    }
    return status;
}

static int attend_briefly(struct local_cell *cell)
{
    return attend(cell, &(struct timespec){.tv_nsec = LOOK_MS * 1000000L});
}

static bool is_whole(struct pawl_client *client)
{
    struct pawl_call *answer;
    bool whole = pawl_cell_status(client, PAWL_OPTIONS(.timeout_ms = 500), &answer) == PAWL_OK;
    const struct pawl_cell *cell = pawl_call_result(answer)->cell;
    whole = whole && cell->master != 0;
    for (size_t i = 0; whole && i < cell->count; i++)
        whole = cell->replicas[i]->status == PAWL_OK && !cell->replicas[i]->behind;
    pawl_call_free(answer);
    return whole;
}

static int await_master(struct local_cell *cell, const char *config)
{
    struct pawl_client *client = NULL;
    int status = report_status(pawl_client_open(PAWL_CLIENT_OPTIONS(.config = config), &client));
    uint64_t deadline_ms = clock_now_ms() + START_MS;
    while (status == EXIT_DONE) {
        status = attend_briefly(cell);
        if (status != EXIT_DONE || cell->interrupted || is_whole(client)) break;
        if (clock_now_ms() > deadline_ms)
            status = report(EXIT_UNREACHABLE, "no master was elected; see %s/replica-*/pawld.log",
                            cell->folder);
    }
    pawl_client_close(client);
    return status;
}

/* A gateway that serves answers "rw" to the word "isro". */
static bool is_serving(unsigned port)
{
    struct sockaddr_in address = loopback(port);
    char answer[2];
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(probe, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    bool serves = connect(probe, (struct sockaddr *)&address, sizeof address) == 0 &&
                  send(probe, "isro", 4, MSG_NOSIGNAL) == 4 &&
                  recv(probe, answer, sizeof answer, MSG_WAITALL) == sizeof answer &&
                  memcmp(answer, "rw", sizeof answer) == 0;
    close(probe);
    return serves;
}

static int run_gateway(struct local_cell *cell, const char *config)
{
    int status = start_gateway(cell, config);
    uint64_t deadline_ms = clock_now_ms() + START_MS;
    while (status == EXIT_DONE) {
        status = attend_briefly(cell);
        if (status != EXIT_DONE || cell->interrupted || is_serving(cell->zookeeper_port)) break;
        if (clock_now_ms() > deadline_ms)
            status = report(EXIT_UNREACHABLE, "the gateway does not serve; see %s/gateway.log",
                            cell->folder);
    }
    return status;
}

static int announce(const struct local_cell *cell)
{
    struct buffer pids = {0};
    for (size_t i = 0; i < cell->count; i++) buffer_format(&pids, " %d", (int)cell->pids[i]);
    report_note("the cell is running; its replicas' process ids are%s", (const char *)pids.data);
    if (cell->zookeeper_port != 0)
        report_note("ZooKeeper's clients can connect to 127.0.0.1:%u; their / is /zk",
                    cell->zookeeper_port);
    report_note("Ctrl-C stops it. In another terminal, run the line below, then \"pawl status\"");
    buffer_free(&pids);
    print_export("", cell->folder);
    return output_flush();
}

static void stop(struct local_cell *cell)
{
    cell->interrupted = true;
    uint64_t deadline_ms = clock_now_ms() + STOP_MS;
    for (int number = SIGTERM; cell->running > 0;
         number = clock_now_ms() > deadline_ms ? SIGKILL : 0) {
        for (size_t i = 0; i <= cell->count; i++) {
            if (cell->pids[i] != 0) kill(cell->pids[i], number);
        }
        attend_briefly(cell);
    }
}

static int run_cell(struct local_cell *cell, const char *config)
{
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&cell->signals);
    const int awaited[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    for (size_t i = 0; i < COUNT_OF(awaited); i++) {
        if (awaited[i] != SIGHUP || !hangups_are_ignored()) sigaddset(&cell->signals, awaited[i]);
    }
    sigprocmask(SIG_BLOCK, &cell->signals, NULL);
    int status = EXIT_DONE;
    for (size_t i = 0; i < cell->count && status == EXIT_DONE; i++) status = start_replica(cell, i);
    if (status == EXIT_DONE) status = await_master(cell, config);
    if (status == EXIT_DONE && !cell->interrupted && cell->zookeeper_port != 0)
        status = run_gateway(cell, config);
    if (status == EXIT_DONE && !cell->interrupted) status = announce(cell);
    while (status == EXIT_DONE && !cell->interrupted) {
        attend(cell, NULL);
        if (cell->running == (cell->pids[cell->count] != 0) && !cell->interrupted)
            status = report(EXIT_NO, "every replica has stopped");
    }
    stop(cell);
    return status;
}

static int count_replicas(struct local_cell *cell)
{
    for (bool found = true; found && cell->count < MAX_REPLICAS; cell->count += found) {
        char *config = replica_file(cell, cell->count, FILE_REPLICA_CONFIG);
        found = access(config, F_OK) == 0;
        free(config);
    }
    if (cell->count > 0) return EXIT_DONE;
    return report(EXIT_USAGE, "%s is not empty and holds no cell; choose another folder",
                  cell->folder);
}

static int check_gateway_port(const struct local_cell *cell)
{
    if (cell->zookeeper_port == 0 || taken_port(cell->zookeeper_port, 1) == 0) return EXIT_DONE;
    return report(EXIT_USAGE, "cannot listen on port %u: %s; give --zookeeper a free one",
                  cell->zookeeper_port, strerror(errno));
}

static int run_dev(struct invocation *call)
{
    struct local_cell cell = {.folder = call->operands[0],
                              .zookeeper_port = (unsigned)option_number(call, "zookeeper", 0)};
    int status = EXIT_DONE;
    if (!folder_is_taken(cell.folder)) {
        status = check_gateway_port(&cell);
        if (status == EXIT_DONE) status = make_cell(call, cell.folder);
    }
    if (status == EXIT_DONE) status = count_replicas(&cell);
    if (status != EXIT_DONE) return status;
    char *config = memory_format("%s/" FILE_CLIENT_CONFIG, cell.folder);
    status = check_port(call, cell.folder, config);
    int claim = open(cell.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (status == EXIT_DONE && flock(claim, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        status = report(EXIT_USAGE, "another pawl dev is running %s; use that one, or stop it",
                        cell.folder);
    if (status == EXIT_DONE) status = check_gateway_port(&cell);
    if (status == EXIT_DONE) status = run_cell(&cell, config);
    close(claim);
    free(config);
    return status;
}

const struct command dev_command = {
    .name = "dev",
    .summary = "Run a cell of five replicas on this host, until Ctrl-C",
    .details = "Makes the cell in DIR unless it is there from before. Once it has a master, prints "
               "the export line that points other commands at it. Each replica logs to pawld.log "
               "in its folder, and a gateway to DIR/gateway.log. Kill any two replicas to see the "
               "cell carry on.",
    .example = "pawl dev /tmp/cell\npawl dev /tmp/cell --zookeeper 2181",
    .operands = OPERANDS({"DIR", ARGUMENT_FILE}),
    .options = OPTIONS({"port", ARGUMENT_NUMBER, "N",
                        "the first of five loopback ports (the first free ones from 7400)",
                        .minimum = 1, .maximum = UINT16_MAX - REPLICAS + 1},
                       {"zookeeper", ARGUMENT_NUMBER, "PORT",
                        "also serve ZooKeeper's clients, on that loopback port", .minimum = 1,
                        .maximum = UINT16_MAX}),
    .run = run_dev,
};
