#include "policy/built_in.h"

#include "base/text.h"

const char *built_in_text(const char *name) {
    const BuiltIn *file = built_in_files;
    while (file->name && !text_is(file->name, name))
        file++;
    return file->text;
}
