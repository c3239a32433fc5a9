/* client/library/message.h: the calling thread's last failure, which pawl_message gives. The
 * library_fail functions set it and return the status, so that a caller can return them at once. */
#pragma once

#include <pawl.h>

/* Escapes the result, so the arguments may be users' text. */
__attribute__((format(printf, 2, 3))) enum pawl_status library_fail(enum pawl_status status,
                                                                    const char *format, ...);
enum pawl_status library_fail_with(enum pawl_status status, const char *message);
/* A client cannot start, for lack of what the errno value names. */
enum pawl_status library_fail_to_start(int error);
/* A client's files cannot be used. That is PAWL_BAD_CONFIG, unless the errno value shows that the
 * process has run out of descriptors or memory. */
enum pawl_status library_fail_to_read(const char *problem, int error);

/* Copies a struct of options that starts with its size. It may be NULL, or come from a program
 * that was built for an older or a newer release. */
enum pawl_status library_read_options(void *copy, size_t size, const void *options);
