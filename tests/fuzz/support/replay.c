/* Runs a fuzzer on each input of a corpus: a file of inputs, each after its size in two bytes. */
#include "common/base/file.h"
#include "common/base/invariant.h"
#include "tests/fuzz/support/input.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    struct buffer corpus = {0};
    INVARIANT(argc == 2 && file_read(argv[1], SIZE_MAX / 2, &corpus) == 0);
    size_t count = 0;
    for (struct bytes rest = buffer_bytes(&corpus); rest.size > 0; count++) {
        size_t size = (size_t)take_byte(&rest) << 8;
        size |= take_byte(&rest);
        INVARIANT(size <= rest.size);
        /* A copy, so that a sanitizer sees a read past its end. */
        uint8_t *input = memcpy(memory_allocate(size), rest.data, size);
        LLVMFuzzerTestOneInput(input, size);
        free(input);
        rest = bytes_after(rest, size);
    }
    buffer_free(&corpus);
    printf("%zu inputs\n", count);
    return count == 0;
}
