/* common/net/job.h: runs work that may block for ever, such as a name look-up or a read from a
 * network file system, on a thread of its own. The loop never waits for that thread. */
#pragma once

struct job;
struct ev_loop;

struct job_steps {
    void (*work)(void *data);    /* On the job's thread, which blocks every signal. */
    void (*on_done)(void *data); /* From the loop, unless the job was cancelled. The job is gone. */
    void (*release)(void *data); /* Last, on either thread. */
};

/* With a NULL loop there is no on_done, and `job` may be NULL. Returns 0, or an errno value if
 * there is no thread or descriptor for the job, in which case no step runs. */
int job_start(struct ev_loop *loop, const struct job_steps *steps, void *data, struct job **job);
/* Returns at once; the loop may then be destroyed. Accepts NULL. */
void job_cancel(struct job *job);
