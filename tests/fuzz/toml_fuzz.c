#include "fuzz.h"

#include "format/toml.h"

/* What was read can be written, and then reads the same. */
FUZZ(input) {
    const Toml *root = toml_parse(input, "fuzz");
    for (size_t i = 0; root && i < root->members.count; i++) {
        const char *written = toml_inline(root->members.at[i]);
        const Toml *again = toml_parse(bytes_of(text_format("a = %s", written)), "fuzz");
        REQUIRE(again && text_is(toml_inline(toml_get(again, "a")), written));
    }
}
