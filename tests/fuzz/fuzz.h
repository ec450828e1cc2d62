/* What a fuzz target needs. Beside the sanitizers' checks, each states what must always hold. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ(input)                                                                                \
    static void fuzz(Bytes input);                                                                 \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {                                 \
        POOL_SCOPE;                                                                                \
        fuzz(bytes_at(data, size));                                                                \
        return 0;                                                                                  \
    }                                                                                              \
    static void fuzz(Bytes input)

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition);                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)
