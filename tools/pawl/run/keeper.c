#include "tools/pawl/run/keeper.h"

#include "client/library/private.h"
#include "common/base/clock.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define KEEPER_NAME "lock-keeper"
#define KEEPER_COMMAND "keep-session"

enum {
    STACK_BYTES = 64 * 1024,
    /* pawl may have died before it heard that its value was published, and withdrawn. */
    MAX_LATER_CHANGES = 2
};

/* The first packet on the keeper's standard input. */
struct keeper_order {
    struct keeper_plan plan;
    bool on_standby;
};

/* The second and last packet, if there is one. */
enum keeper_news {
    NEWS_NONE,
    NEWS_DISMISSED,
    NEWS_COMMAND_GONE
};

static int become_keeper(void *link)
{
    /* The caller's descriptors would keep a reader of its output, such as cron, waiting. */
    int null = open("/dev/null", O_RDWR);
    if (dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0 ||
        dup2(*(int *)link, STDIN_FILENO) < 0 || setpgid(0, 0) < 0)
        _exit(EXIT_NO);
    closefrom(STDERR_FILENO + 1);
    execv("/proc/self/exe", (char *[]){KEEPER_NAME, KEEPER_COMMAND, NULL});
    _exit(EXIT_NO);
}

static int start(struct keeper_order order, int clone_flags)
{
    int link[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0) return -1;
    send(link[0], &order, sizeof order, MSG_NOSIGNAL);
    alignas(max_align_t) char stack[STACK_BYTES];
    /* With CLONE_VFORK it has its own process group by the time that we go on. */
    pid_t pid =
        clone(become_keeper, stack + sizeof stack, clone_flags | CLONE_VFORK | SIGCHLD, &link[1]);
    close(link[1]);
    if (pid > 0) return link[0];
    close(link[0]);
    return -1;
}

int keeper_start_now(struct keeper_plan plan)
{
    return start((struct keeper_order){plan, false}, CLONE_PARENT);
}

int keeper_start_on_standby(struct keeper_plan plan)
{
    return start((struct keeper_order){plan, true}, 0);
}

static void send_news(int keeper, enum keeper_news news)
{
    if (keeper < 0) return;
    send(keeper, &news, sizeof news, MSG_NOSIGNAL);
    close(keeper);
}

void keeper_finish(int keeper)
{
    send_news(keeper, NEWS_COMMAND_GONE);
}

void keeper_dismiss(int keeper)
{
    send_news(keeper, NEWS_DISMISSED);
}

/* NEWS_NONE if the other end is closed first. */
static enum keeper_news await_news(void)
{
    enum keeper_news news;
    ssize_t size = TEMP_FAILURE_RETRY(recv(STDIN_FILENO, &news, sizeof news, 0));
    return size == sizeof news ? news : NEWS_NONE;
}

/* True if the session may be closed: the hold is over, or the session has been evicted. False if
 * SIGTERM came, as it does when the host shuts down. */
static bool await_end_of_hold(struct pawl_session *session, uint64_t until_ms)
{
    signals_catch();
    while (clock_now_ms() < until_ms) {
        enum pawl_status state = pawl_session_state(session);
        if (state != PAWL_OK && state != PAWL_IN_DOUBT) break;
        for (struct caught_signal caught; signals_next(&caught);)
            if (caught.number == SIGTERM) return false;
        signals_sleep(NULL, 0, until_ms);
    }
    return true;
}

/* Through a session of our own, since we do not know what number the kept one's next change has. */
static void withdraw(struct pawl_client *client, const struct keeper_plan *plan)
{
    uint64_t now_ms = clock_now_ms();
    if (plan->leadership[0] == '\0' || now_ms >= plan->hold_until_ms) return;
    const struct pawl_options *options = PAWL_OPTIONS(.timeout_ms = plan->hold_until_ms - now_ms);
    struct pawl_session *own;
    if (pawl_session_open(client, PAWL_SESSION_OPTIONS(.label = KEEPER_NAME), options, &own,
                          NULL) != PAWL_OK)
        return;
    library_withdraw(own, plan->leadership, options, NULL);
    pawl_session_close(own, NULL, NULL);
}

/* A close must have the session's next number, and one with a used number does nothing. So each
 * number that could be next is tried in turn. Closing a session that has ended is harmless. */
static void close_session(struct pawl_client *client, struct pawl_session *session,
                          struct session_identity identity)
{
    for (int later = 0; !status_is_outage(pawl_session_close(session, NULL, NULL)); later++) {
        if (later == MAX_LATER_CHANGES) return;
        identity.number++;
        session = library_session_take_over(client, identity);
    }
}

static int run_keeper(struct invocation *call)
{
    struct keeper_order order;
    if (recv(STDIN_FILENO, &order, sizeof order, MSG_DONTWAIT) != sizeof order)
        return report(EXIT_USAGE, "only pawl itself runs this command");
    prctl(PR_SET_NAME, KEEPER_NAME);
    if (order.on_standby && await_news() == NEWS_DISMISSED) return EXIT_DONE;

    /* The session is logged in already, and a login file that has gone must not end the hold. */
    unsetenv("PAWL_LOGIN_FILE");
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    struct pawl_session *session = library_session_take_over(client, order.plan.session);
    enum keeper_news news = await_news();
    if (news == NEWS_DISMISSED) _exit(EXIT_DONE);
    withdraw(client, &order.plan);
    bool command_is_gone = order.on_standby || news == NEWS_COMMAND_GONE;
    if (!await_end_of_hold(session, order.plan.hold_until_ms) || !command_is_gone) _exit(EXIT_DONE);
    close_session(client, session, order.plan.session);
    return EXIT_DONE;
}

const struct command keep_session_command = {
    .name = KEEPER_COMMAND,
    .summary = "Renew the session of a pawl that has gone",
    .details = "pawl starts this by itself, for a lock that must outlast it.",
    .example = "pawl " KEEPER_COMMAND,
    .traits = COMMAND_CONNECTS | COMMAND_HIDDEN,
    .run = run_keeper,
};
