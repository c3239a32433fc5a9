/* common/base/descriptor.h: descriptors that stay out of the host program's way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Moves a new descriptor that has become 0, 1 or 2 because the program had closed those; the
 * program would write its output there, or replace it. The result closes on exec. Passes -1 on,
 * and returns -1 with errno set if there is no other number to be had. */
int descriptor_avoid_standard(int descriptor);
/* For a program's start. If a standard descriptor were left closed, a socket would take its number
 * and receive the output. Each is opened in the wrong direction, so that using it still fails as if
 * it were closed. False if one cannot be opened. */
bool descriptor_reserve_standard(void);
/* Raises the limit on open files as far as it may go, and returns it. */
uint64_t descriptor_raise_limit(void);
