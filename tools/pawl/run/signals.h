/* tools/pawl/run/signals.h: signals as input. Once they are caught, those that would end pawl wait
 * in a queue instead, to be passed to a command or to end a wait tidily. All but signals_wake are
 * for the main thread. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NEVER UINT64_MAX

struct caught_signal {
    int number;
    bool from_terminal; /* So the whole process group has had it. */
    bool fatal;         /* It would have ended pawl; false for one that nohup had us ignore. */
    bool asks_to_end;   /* Fatal, and one of SIGHUP, SIGINT, SIGQUIT and SIGTERM. */
};

/* Call it before starting a thread that does not block signals. It may be called again. */
void signals_catch(void);
/* Puts the mask and dispositions back as pawl was given them, until the next signals_catch. */
void signals_restore(void);
/* Ends pawl as that signal would have, which tells a shell to abandon its loop or script. */
_Noreturn void signals_die_by(int number);
/* Has signals_exit end pawl by that signal. Zero changes nothing. */
void signals_die_at_exit(int number);
/* For the end of main. Dies of the signal named above, or of a Ctrl-C that is still queued. */
void signals_exit(void);

/* The signals that signals_catch queues. */
sigset_t signals_forwarded(void);
/* For a signal with that si_code: whether the whole process group has had it. */
bool signals_came_from_terminal(int number, int code);
/* A fatal signal that is waiting for this process, which it leaves waiting; or zero. */
int signals_pending_fatal(void);

bool signals_next(struct caught_signal *caught);
/* Empties the queue, and returns the first fatal signal in it, or zero. */
int signals_next_fatal(void);

/* Sleeps until a signal is queued, signals_wake has been called, one of up to four descriptors is
 * readable (-1 is skipped), or clock_now_ms reaches `until_ms`. It may return sooner. */
void signals_sleep(const int *descriptors, size_t count, uint64_t until_ms);
void signals_wake(void);

/* A difference that stops at zero. */
static inline uint64_t earlier_by(uint64_t time_ms, uint64_t duration_ms)
{
    return time_ms > duration_ms ? time_ms - duration_ms : 0;
}

/* A sum that stops at NEVER. */
static inline uint64_t later_by(uint64_t time_ms, uint64_t duration_ms)
{
    return duration_ms > NEVER - time_ms ? NEVER : time_ms + duration_ms;
}
