#include "base/path_text.h"

#include <string.h>

const char *path_join(const char *folder, const char *name) {
    if (name[0] == '/' || !folder[0])
        return name;
    if (!name[0])
        return folder;
    char *path = pool_allocate(strlen(folder) + strlen(name) + 2), *end = stpcpy(path, folder);
    if (end[-1] != '/')
        *end++ = '/';
    stpcpy(end, name);
    return path;
}

const char *path_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    return !slash ? "" : slash == path ? "/" : bytes_text(bytes_at(path, (size_t)(slash - path)));
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_clean(const char *path) {
    Texts parts = text_split(path, '/'), kept = {0};
    EACH (part, parts)
        if (text_is(*part, ".."))
            kept.count -= kept.count > 0;
        else if (!text_is(*part, "."))
            PUSH(&kept, *part);
    return text_format("/%s", text_join(kept, "/"));
}

const char *path_below(const char *path, const char *folder) {
    const char *rest = text_after(path, folder);
    if (!rest || !*rest || !folder[0] || text_is(folder, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool path_is_among(const char *path, Texts folders) {
    EACH (folder, folders)
        if (path_below(path, *folder))
            return true;
    return false;
}

bool path_is_selected(Texts named, const char *path) {
    return !named.count || path_is_among(path, named);
}
