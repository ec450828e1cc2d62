#include "fuzz.h"

#include "format/document.h"

FUZZ(input) {
    Texts names = TEXTS("a.json", "a.toml");
    EACH (name, names) {
        AUTO_JSON json_t *document = document_parse(input, *name);
        AUTO_JSON json_t *again =
            document ? document_parse(bytes_of(document_write(document, *name)), *name) : NULL;
        REQUIRE(!document || json_equal(document, again));
    }
}
