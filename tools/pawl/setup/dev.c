#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/descendants.h"
#include "tools/pawl/run/job.h"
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
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_REPLICAS = 5,
    MAX_NEW_REPLICAS = 7,
    MAX_REPLICAS = 9,
    FIRST_PORT = 7400,
    LAST_PORT = 9900,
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
    int interruption; /* The signal, if one did that. */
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

/* The replicas listen only once the cell has been made, and another pawl dev must not choose their
 * ports meanwhile. So each port is claimed by a socket name, until this process ends. */
static bool claim_ports(unsigned first, unsigned count)
{
    int claims[MAX_REPLICAS];
    for (unsigned i = 0; i < count; i++) {
        struct sockaddr_un name = {AF_UNIX};
        snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "pawl-dev-port-%u", first + i);
        claims[i] = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (bind(claims[i], (struct sockaddr *)&name, sizeof name) == 0 || errno != EADDRINUSE)
            continue;
        for (unsigned j = 0; j <= i; j++) close(claims[j]);
        return false;
    }
    return true;
}

static bool covers_gateway(const struct local_cell *cell, unsigned first, unsigned count)
{
    return cell->zookeeper_port >= first && cell->zookeeper_port < first + count;
}

static int make_cell(const struct invocation *call, const struct local_cell *cell)
{
    unsigned count = (unsigned)option_number(call, "replicas", DEFAULT_REPLICAS);
    unsigned first = (unsigned)option_number(call, "port", FIRST_PORT);
    while (!option_given(call, "port") && first < LAST_PORT &&
           (covers_gateway(cell, first, count) || !claim_ports(first, count) ||
            taken_port(first, count) != 0))
        first += count;
    if (first + count - 1 > UINT16_MAX)
        return report_usage(call, "--port is at most %u", UINT16_MAX - count + 1);
    if (covers_gateway(cell, first, count))
        return report_usage(call, "--zookeeper must not be one of the %u ports from --port", count);
    unsigned taken = taken_port(first, count);
    if (taken != 0) {
        return report(EXIT_USAGE,
                      "cannot listen on port %u: %s; give --port the first of %u free ones", taken,
                      strerror(errno), count);
    }
    struct buffer replicas = {0};
    for (unsigned i = 0; i < count; i++) buffer_format(&replicas, "127.0.0.1:%u,", first + i);
    int status = init_cell(call, cell->folder, (const char *)replicas.data);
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

/* Returns the exit status of a child that failed. */
static int reap(struct local_cell *cell)
{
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

/* Waits for a signal or a child's end, and then reaps. */
static int attend(struct local_cell *cell, const struct timespec *timeout)
{
    int number = sigtimedwait(&cell->signals, NULL, timeout);
    if (number > 0 && number != SIGCHLD) {
        cell->interrupted = true;
        cell->interruption = number;
    }
    return reap(cell);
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

static struct job_permit review(void *context, enum job_phase phase)
{
    (void)phase;
    reap(context);
    return PERMIT_FOR_EVER;
}

static int run_program(struct local_cell *cell, char *const *program)
{
    char *folder = realpath(cell->folder, NULL);
    char *environment[] = {
        memory_format("PAWL_CONFIG=%s/" FILE_CLIENT_CONFIG, folder != NULL ? folder : cell->folder),
        NULL};
    struct job_result result = job_run(&(struct command_job){
        .plan = {.program = program,
                 .environment = environment,
                 .kind = descendants_visible() ? CHILD_LEAVES_DAEMONS : CHILD_INDEPENDENT,
                 .kill_after_ms = DEFAULT_KILL_AFTER_MS},
        .review = review,
        .context = cell,
    });
    signals_die_at_exit(result.exit_signal);
    free(environment[0]);
    free(folder);
    return result.status;
}

static int serve(struct local_cell *cell)
{
    int status = announce(cell);
    while (status == EXIT_DONE && !cell->interrupted) {
        attend(cell, NULL);
        if (cell->running == (cell->pids[cell->count] != 0) && !cell->interrupted)
            status = report(EXIT_NO, "every replica has stopped");
    }
    return status;
}

static void block_signals(struct local_cell *cell)
{
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&cell->signals);
    const int awaited[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    for (size_t i = 0; i < COUNT_OF(awaited); i++) {
        if (awaited[i] != SIGHUP || !hangups_are_ignored()) sigaddset(&cell->signals, awaited[i]);
    }
    sigprocmask(SIG_BLOCK, &cell->signals, NULL);
}

static int run_cell(struct local_cell *cell, const char *config, char *const *program)
{
    block_signals(cell);
    int status = EXIT_DONE;
    for (size_t i = 0; i < cell->count && status == EXIT_DONE; i++) status = start_replica(cell, i);
    if (status == EXIT_DONE) status = await_master(cell, config);
    if (status == EXIT_DONE && !cell->interrupted && cell->zookeeper_port != 0)
        status = run_gateway(cell, config);
    if (program != NULL && cell->interrupted) {
        /* A command that never ran must not look as if it had succeeded. */
        signals_die_at_exit(cell->interruption);
        status = EXIT_SIGNAL + cell->interruption;
    }
    if (status == EXIT_DONE && !cell->interrupted)
        status = program != NULL ? run_program(cell, program) : serve(cell);
    stop(cell);
    return status;
}

static int count_replicas(const struct invocation *call, struct local_cell *cell)
{
    for (bool found = true; found && cell->count < MAX_REPLICAS; cell->count += found) {
        char *config = replica_file(cell, cell->count, FILE_REPLICA_CONFIG);
        found = access(config, F_OK) == 0;
        free(config);
    }
    if (cell->count == 0)
        return report(EXIT_USAGE, "%s is not empty and holds no cell; choose another folder",
                      cell->folder);
    if (option_number(call, "replicas", cell->count) == cell->count) return EXIT_DONE;
    return report(
        EXIT_USAGE,
        "the cell in %s was made with --replicas %zu; leave out --replicas, or choose another "
        "folder",
        cell->folder, cell->count);
}

static int check_gateway_port(const struct local_cell *cell)
{
    if (cell->zookeeper_port == 0 || taken_port(cell->zookeeper_port, 1) == 0) return EXIT_DONE;
    return report(EXIT_USAGE, "cannot listen on port %u: %s; give --zookeeper a free one",
                  cell->zookeeper_port, strerror(errno));
}

static int run_in_folder(const struct invocation *call, struct local_cell *cell)
{
    int status = EXIT_DONE;
    if (!folder_is_taken(cell->folder)) {
        status = check_gateway_port(cell);
        if (status == EXIT_DONE) status = make_cell(call, cell);
    }
    if (status == EXIT_DONE) status = count_replicas(call, cell);
    if (status != EXIT_DONE) return status;
    char *config = memory_format("%s/" FILE_CLIENT_CONFIG, cell->folder);
    status = check_port(call, cell->folder, config);
    int claim = open(cell->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (status == EXIT_DONE && flock(claim, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        status = report(EXIT_USAGE, "another pawl dev is running %s; use that one, or stop it",
                        cell->folder);
    if (status == EXIT_DONE) status = check_gateway_port(cell);
    if (status == EXIT_DONE) status = run_cell(cell, config, call->program);
    close(claim);
    free(config);
    return status;
}

static int run_in_temporary_folder(const struct invocation *call, struct local_cell *cell)
{
    /* From here on no signal may end pawl before it has removed the folder. */
    block_signals(cell);
    const char *parent = getenv("TMPDIR");
    if (parent == NULL || parent[0] == '\0') parent = "/tmp";
    char *folder = memory_format("%s/pawl-dev-XXXXXX", parent);
    int status;
    if (mkdtemp(folder) == NULL) {
        status = report(EXIT_USAGE, "cannot make a folder in %s: %s; set TMPDIR, or give DIR",
                        parent, strerror(errno));
    } else {
        cell->folder = folder;
        status = run_in_folder(call, cell);
        folder_remove(folder);
    }
    free(folder);
    return status;
}

static int read_gateway_port(const struct invocation *call, struct local_cell *cell)
{
    const char *text = option_text(call, "zookeeper");
    uint64_t port = 0;
    if (text != NULL && (!number_parse(text, &port) || port == 0 || port > UINT16_MAX))
        return report_usage(call,
                            "--zookeeper takes a port alone, such as 2181, not \"%s\": the gateway "
                            "listens on 127.0.0.1",
                            text);
    cell->zookeeper_port = (unsigned)port;
    return EXIT_DONE;
}

static int run_dev(struct invocation *call)
{
    struct local_cell cell = {.folder = call->operands[0]};
    int status = read_gateway_port(call, &cell);
    if (status != EXIT_DONE) return status;
    /* Before any signal is blocked, so that the command starts with the mask that pawl was given.
     */
    if (call->program != NULL) signals_catch();
    return cell.folder != NULL ? run_in_folder(call, &cell) : run_in_temporary_folder(call, &cell);
}

const struct command dev_command = {
    .name = "dev",
    .summary = "Run a cell on this host, until Ctrl-C or for one command",
    .details = "Makes the cell in DIR unless it is there from before. Without DIR it uses a "
               "temporary folder, and removes that at the end. Each replica logs to pawld.log in "
               "its folder, and a gateway to DIR/gateway.log.\n"
               "Once the cell has a master, prints the export line that points other commands at "
               "it. Kill any two of five replicas to see the cell carry on. With a command, runs "
               "that with PAWL_CONFIG set instead, then stops the cell and exits with the "
               "command's status.",
    .example = "pawl dev /tmp/cell\npawl dev /tmp/cell --zookeeper 2181\n"
               "pawl dev --replicas 1 -- make test",
    .traits = COMMAND_MAY_RUN,
    .operands = OPERANDS({"DIR", ARGUMENT_FILE, .optional = true}),
    .options = OPTIONS({"replicas", ARGUMENT_NUMBER, "N", "how many a new cell has (5)",
                        .minimum = 1, .maximum = MAX_NEW_REPLICAS},
                       {"port", ARGUMENT_NUMBER, "N",
                        "the first of the replicas' loopback ports (the first free ones from 7400)",
                        .minimum = 1, .maximum = UINT16_MAX},
                       {"zookeeper", ARGUMENT_TEXT, "PORT",
                        "also serve ZooKeeper's clients, on that loopback port"}),
    .run = run_dev,
};
