/* Lets libev's static archive be linked into a shared library. The archive is compiled for
 * executables, so it expects `stderr` to be defined in the same file; the link redirects it here.
 */
#include <stdio.h>

extern FILE *real_stderr __asm__("__real_stderr");
FILE *own_stderr __asm__("__wrap_stderr");

__attribute__((constructor)) static void copy_stderr(void)
{
    own_stderr = real_stderr;
}
