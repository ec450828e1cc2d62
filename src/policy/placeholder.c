#include "policy/placeholder.h"

#include <string.h>

#include "base/io.h"

enum { SHORTEST = 16 };

/* The longer of two that start alike comes first. */
static const char known_prefixes[] = "sk-ant-api03- sk-ant-oat01- sk-ant-ort01- sk-ant-oat sk-ant- "
                                     "sk-proj- sk-svcacct- sk-or-v1- sk- sk_live_ sk_test_ "
                                     "github_pat_ ghp_ gho_ ghu_ ghs_ ghr_ glpat- npm_ pypi- hf_ "
                                     "gsk_ xai- xoxb- xoxp- AIza ya29. 1// eyJ key_";

size_t placeholder_prefix_size(const char *value) {
    Texts prefixes = text_split(known_prefixes, ' ');
    EACH (prefix, prefixes)
        if (text_after(value, *prefix))
            return strlen(*prefix);
    return 0;
}

const char *placeholder_like(const char *value) {
    size_t kept = placeholder_prefix_size(value), random_count = 0;
    bool hex = text_only(value + kept, "0123456789abcdef-");
    AUTO_BUFFER Buffer out = {0};
    buffer_add(&out, bytes_at(value, kept));
    for (const char *c = value + kept; *c || out.size < SHORTEST || random_count < SHORTEST / 2;
         c += *c != 0) {
        /* Which place holds a digit is part of the secret, so each place draws from the whole set.
         */
        const char *set = hex ? "0123456789abcdef"
                              : "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        bool separator = *c == '.' || *c == ':' || (hex && *c == '-');
        uint32_t drawn;
        random_fill(&drawn, sizeof drawn);
        buffer_add_byte(&out, (uint8_t)(separator ? *c : set[drawn % strlen(set)]));
        random_count += !separator;
    }
    return buffer_text(&out);
}
