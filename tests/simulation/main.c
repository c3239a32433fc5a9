/* pawl-simulate: runs many seeds, each worker in a process of its own so that a crash or a hang
 * can still be put down to its seed. */
#include "tests/simulation/campaign/seed.h"
#include "tests/simulation/http/seed.h"
#include "tests/simulation/zookeeper/seed.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#define MAX_JOBS 256
#define MAX_SEED (UINT64_MAX / 2)
#define HANG_SECONDS 120
/* A shorter campaign can miss a rare path by chance. */
#define FULL_CAMPAIGN_SEEDS 1000

static const char usage[] =
    "Usage: pawl-simulate [--seeds A-B | --seed N] [--zookeeper | --http] [--jobs N] "
    "[--keep-going] "
    "[--trace]\n"
    "Runs a cell and its clients through faults, in simulated time, and checks every promise.\n\n"
    "  --seeds A-B    the seeds to run [1-1000]; with 1000 or more, every rare path must be taken\n"
    "  --seed N       only that one\n"
    "  --zookeeper    of those, only the ones that run ZooKeeper gateways: every fifth\n"
    "  --http         of those, only the runs with HTTP gateways, which every tenth seed adds\n"
    "  --jobs N       processes to share them among [1]\n"
    "  --keep-going   do not stop at the first failure\n"
    "  --trace        print all that happens; the same seed always prints the same\n";

struct options {
    uint64_t first;
    uint64_t last;
    uint64_t jobs;
    bool zookeeper;
    bool http;
    bool keep_going;
    bool trace;
};

struct job {
    pid_t process;
    uint64_t seed;
    struct tally tally;
};

/* Shared by all the processes. */
struct board {
    _Atomic uint64_t next_seed;
    struct job jobs[];
};

_Noreturn static void refuse_usage(const char *problem)
{
    (void)fprintf(stderr, "pawl-simulate: %s; see --help\n", problem);
    exit(EX_USAGE);
}

/* Returns what follows the number, or NULL if there is no number. */
static const char *read_number(const char *text, uint64_t *number)
{
    if (*text < '0' || *text > '9') return NULL;
    char *rest = NULL;
    *number = strtoull(text, &rest, 10);
    return *number <= MAX_SEED ? rest : NULL;
}

static void read_seeds(const char *text, struct options *options)
{
    const char *rest = read_number(text, &options->first);
    options->last = options->first;
    if (rest != NULL && *rest == '-') rest = read_number(rest + 1, &options->last);
    if (rest == NULL || *rest != '\0' || options->last < options->first)
        refuse_usage("seeds are a number below 2^63, or a rising range such as 1-20000");
}

static void read_jobs(const char *text, struct options *options)
{
    const char *rest = read_number(text, &options->jobs);
    if (rest == NULL || *rest != '\0' || options->jobs == 0 || options->jobs > MAX_JOBS)
        refuse_usage("--jobs is from 1 to 256");
}

static struct options read_options(int count, char **arguments)
{
    static const struct option known[] = {{"seeds", required_argument, NULL, 's'},
                                          {"seed", required_argument, NULL, 's'},
                                          {"zookeeper", no_argument, NULL, 'z'},
                                          {"jobs", required_argument, NULL, 'j'},
                                          {"keep-going", no_argument, NULL, 'k'},
                                          {"trace", no_argument, NULL, 't'},
                                          {"http", no_argument, NULL, 'w'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct options options = {.first = 1, .last = FULL_CAMPAIGN_SEEDS, .jobs = 1};
    for (int option = 0; (option = getopt_long(count, arguments, "h", known, NULL)) != -1;) {
        if (option == '?') exit(EX_USAGE);
        if (option == 'h') exit(fputs(usage, stdout) < 0 ? EX_IOERR : EX_OK);
        if (option == 's') read_seeds(optarg, &options);
        if (option == 'j') read_jobs(optarg, &options);
        if (option == 'z') options.zookeeper = true;
        if (option == 'w') options.http = true;
        if (option == 'k') options.keep_going = true;
        if (option == 't') options.trace = true;
    }
    if (optind < count) refuse_usage("give seeds with --seed or --seeds");
    if (options.trace && options.jobs > 1) refuse_usage("--trace needs a single job");
    return options;
}

static void start_job(const struct options *options, struct board *board, struct job *job)
{
    (void)fflush(NULL);
    pid_t process = fork();
    if (process < 0) {
        perror("pawl-simulate: cannot start a job");
        exit(EX_OSERR);
    }
    if (process > 0) {
        job->process = process;
        return;
    }
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    while ((job->seed = atomic_fetch_add(&board->next_seed, 1)) <= options->last) {
        if (!options->trace) alarm(HANG_SECONDS);
        FILE *trace = options->trace ? stdout : NULL;
        bool runs_all = !options->zookeeper && !options->http;
        if (!zoo_has_seed(job->seed) && runs_all) seed_run(job->seed, trace, &job->tally);
        if (zoo_has_seed(job->seed) && (runs_all || options->zookeeper))
            zoo_run(job->seed, trace, &job->tally);
        if (web_has_seed(job->seed) && (runs_all || options->http)) {
            web_run(job->seed, trace, &job->tally);
            job->tally.seeds += !runs_all;
        }
    }
    exit(EXIT_SUCCESS);
}

static void report_failure(const struct options *options, const struct job *job, int status)
{
    if (job->seed > options->last) {
        (void)fprintf(stderr, "a job failed after its last seed, as a leak check would make it\n");
        return;
    }
    if (WIFSIGNALED(status))
        (void)fprintf(stderr, "seed %" PRIu64 " failed: %s\n", job->seed,
                      WTERMSIG(status) == SIGALRM ? "it hung" : strsignal(WTERMSIG(status)));
    (void)fprintf(stderr, "  replay it with: %s --seed %" PRIu64 " --trace\n",
                  program_invocation_name, job->seed);
}

static uint64_t run_jobs(const struct options *options, struct board *board)
{
    uint64_t failures = 0;
    for (size_t i = 0; i < options->jobs; i++) start_job(options, board, &board->jobs[i]);
    int status = 0;
    for (pid_t process = 0; (process = wait(&status)) > 0;) {
        struct job *job = board->jobs;
        while (job < board->jobs + options->jobs && job->process != process) job++;
        if (job == board->jobs + options->jobs || status == 0) continue;
        failures++;
        report_failure(options, job, status);
        if (!options->keep_going)
            board->next_seed = options->last + 1;
        else if (job->seed < options->last)
            start_job(options, board, job);
    }
    return failures;
}

int main(int count, char **arguments)
{
    struct options options = read_options(count, arguments);
    /* So that a trace is whole up to a crash. */
    if (options.trace) (void)setvbuf(stdout, NULL, _IOLBF, 0);
    struct board *board = mmap(NULL, sizeof *board + options.jobs * sizeof(struct job),
                               PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    INVARIANT(board != MAP_FAILED);
    board->next_seed = options.first;
    uint64_t failures = run_jobs(&options, board);

    struct tally total = {0};
    for (size_t i = 0; i < options.jobs; i++) tally_add(&total, &board->jobs[i].tally);
    if (failures > 0) {
        printf("%" PRIu64 " failed and %" PRIu64 " passed\n", failures, total.seeds);
        return EXIT_FAILURE;
    }
    tally_print(&total, stdout);
    bool full = total.seeds >= FULL_CAMPAIGN_SEEDS && !options.zookeeper && !options.http;
    return full && !tally_is_complete(&total, stderr) ? EXIT_FAILURE : EXIT_SUCCESS;
}
