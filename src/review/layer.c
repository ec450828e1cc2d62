/* Reading what boxes did to a layer. */
#include "review/layer.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/map.h"
#include "box/mounts.h"
#include "files/override.h"
#include "review/linked.h"

enum { BCACHEFS_MAGIC = (int)0xca451a4e, REBASED_MAX = 1 << 30 };

const char *layer_tree(const Layer *layer) {
    return path_join(layer->folder, layer->copy ? "copy" : "upper");
}

bool layer_can_overlay(const char *folder) {
    static const int able[] = {EXT4_SUPER_MAGIC, (int)F2FS_SUPER_MAGIC, (int)BTRFS_SUPER_MAGIC,
                               XFS_SUPER_MAGIC,  TMPFS_MAGIC,           BCACHEFS_MAGIC};
    enum { MAY_FOLD_CASE = 2 }; /* only an attempt tells whether they do, and the kernel minds */
    struct statfs system;
    while (folder[1] && !folder_exists(folder))
        folder = path_parent(folder);
    TRY(statfs(folder, &system) == 0);
    for (size_t i = 0; i < COUNT(able); i++)
        if ((int)system.f_type == able[i])
            return (getxattr(folder, "user.overlay.opaque", NULL, 0) >= 0 || errno != ENOTSUP) &&
                   !(i < MAY_FOLD_CASE && mounts_overlay_refuses(folder, folder));
    return false;
}

bool layer_find_base(Layer *layer) {
    layer->lower[0] = path_join(layer->folder, "delta");
    return (layer->lower[1] = path_resolve(path_join(layer->folder, "base"), NULL)) ||
           fail_errno("cannot find the base of %s", layer->folder);
}

static bool is_opaque(int dir, const char *path) {
    AUTO_CLOSE int fd = open_beneath(dir, path, O_RDONLY | O_DIRECTORY, 0);
    char value = 0;
    return fd >= 0 && fgetxattr(fd, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

bool layer_hides(const Layer *layer, const char *path) {
    struct stat info;
    for (const char *at = path; !layer->copy && at[0]; at = path_parent(at)) {
        const char *real = path_join(layer_tree(layer), at);
        if (stat_beneath(AT_FDCWD, real, &info) &&
            (at == path || !S_ISDIR(info.st_mode) || is_opaque(AT_FDCWD, real)))
            return true;
    }
    return layer->copy;
}

static Version lower_at(const Layer *layer, const char *path, struct stat *info) {
    for (size_t i = 0; i < COUNT(layer->lower) && layer->lower[i]; i++) {
        const char *file = path_join(layer->lower[i], path);
        errno = 0;
        mode_t mode = files_mode(AT_FDCWD, file, info);
        if (mode || errno != ENOENT)
            return (Version){S_ISDIR(mode) ? mode | 0500 : mode, mode ? file : NULL, info->st_size,
                             nanoseconds(info->st_mtim)};
    }
    return (Version){0};
}

Version layer_lower(const Layer *layer, const char *path) {
    return lower_at(layer, path, &(struct stat){0});
}

static void add_lower_names(const Layer *layer, const char *path, Texts *names) {
    for (size_t i = 0; i < COUNT(layer->lower) && layer->lower[i]; i++)
        ignore(files_names(AT_FDCWD, path_join(layer->lower[i], path), names));
    texts_sort_unique(names);
}

void layer_lower_files(const Layer *layer, const char *path, Texts *out) {
    mode_t mode = layer_lower(layer, path).mode;
    Texts names = {0};
    if (S_ISDIR(mode))
        add_lower_names(layer, path, &names);
    else if (mode)
        PUSH(out, path);
    EACH (name, names)
        layer_lower_files(layer, path_join(path, *name), out);
}

bool layer_is_as_based(const Layer *layer, const char *path) {
    const char *own = path_join(layer_tree(layer), path);
    Version base;
    if (!layer_rebased(layer, path, &base))
        base = layer_lower(layer, path);
    return !layer_hides(layer, path) ||
           (base.file && files_present_and_same(AT_FDCWD, own, AT_FDCWD, base.file) &&
            !(S_ISDIR(base.mode) && folder_names(own).count));
}

typedef struct {
    const Layer *layer;
    bool overrides;
    const char *root;
    int tree;
    Map rebased; /* those that have not been met yet */
    Linked linked;
    TouchedList touched;
} Scan;

/* What holds for everything in a folder. */
typedef struct {
    bool hidden;          /* what the layer does not have is deleted */
    bool entries_changed; /* in a copy: a box has added, removed or renamed an entry */
    bool swapped;         /* and may have put another folder in this one's place */
} Around;

static mode_t open_up(int dir, const char *path, mode_t mode) {
    mode_t needed = S_ISDIR(mode) ? 0500 : S_ISREG(mode) ? 0400 : 0;
    if ((mode & needed) != needed) {
        AUTO_CLOSE int fd = open_beneath(dir, path, O_PATH, 0);
        files_open_up(fd, needed);
    }
    return mode | needed;
}

static void enter_folder(const Scan *scan, const char *path, mode_t own) {
    mode_t host = scan->overrides
                      ? files_mode(AT_FDCWD, path_join(scan->layer->top, path), &(struct stat){0})
                      : 0;
    if (scan->overrides && ((S_ISDIR(own) && ~own & S_IRWXU) || (S_ISDIR(host) && ~host & S_IRWXU)))
        files_override_modes();
}

static Touched touched_at(Scan *scan, const char *path, Version after) {
    struct stat info = {0};
    Touched one = {path, lower_at(scan->layer, path, &info), after};
    one.unsure = one.before.mode && linked_was_written(&scan->linked, &info);
    if (map_has(&scan->rebased, path) && layer_rebased(scan->layer, path, &one.before))
        one.unsure = S_ISSOCK(one.before.mode);
    map_remove(&scan->rebased, path);
    return one;
}

static bool scan_entry(Scan *scan, const char *path, Around around);

static bool scan_folder(Scan *scan, const char *path, bool in_layer, Around around) {
    Texts names = {0};
    if (in_layer && !files_names(scan->tree, path, &names))
        return fail_context("cannot read the changes in %s", path);
    if (around.hidden)
        add_lower_names(scan->layer, path, &names);
    EACH (name, names)
        TRY(scan_entry(scan, path_join(path, *name), around));
    return true;
}

static bool scan_entry(Scan *scan, const char *path, Around around) {
    struct stat own = {0};
    mode_t mode = files_mode(scan->tree, path, &own);
    if (!own.st_mode && errno == ENAMETOOLONG)
        return fail("a path is longer than 4095 bytes: %.100s...", path);
    bool changed = nanoseconds(own.st_ctim) >= scan->layer->based;
    if (scan->layer->copy && mode && !S_ISDIR(mode) && !changed && !around.swapped &&
        !map_has(&scan->rebased, path))
        return true;
    mode = open_up(scan->tree, path, mode);
    bool rebased = map_has(&scan->rebased, path);
    Touched one = touched_at(
        scan, path, (Version){mode, mode ? path_join(scan->root, path) : NULL, own.st_size});
    PUSH(&scan->touched, one);
    if (!S_ISDIR(mode) && !S_ISDIR((rebased ? layer_lower(scan->layer, path) : one.before).mode))
        return true;
    enter_folder(scan, path, mode);
    /* A rename changes both the folder and its parent. */
    return scan_folder(scan, path, S_ISDIR(mode),
                       (Around){around.hidden || !S_ISDIR(mode) || is_opaque(scan->tree, path),
                                changed, around.swapped || (around.entries_changed && changed)});
}

static int compare_paths(const void *a, const void *b) {
    return inventory_order(((const Touched *)a)->path, ((const Touched *)b)->path);
}

/* A box can have changed a rebased path back to what the base has, which leaves no trace. */
static void add_rebased(Scan *scan) {
    while (scan->rebased.count) {
        const char *path = text_copy(scan->rebased.at[0].key);
        Version after =
            layer_hides(scan->layer, path) ? (Version){0} : layer_lower(scan->layer, path);
        PUSH(&scan->touched, touched_at(scan, path, after));
    }
    if (scan->touched.count)
        qsort(scan->touched.at, scan->touched.count, sizeof(Touched), compare_paths);
}

bool layer_scan(const Layer *layer, bool overrides, TouchedList *out) {
    const char *root = layer_tree(layer);
    struct stat info = {0};
    ignore(open_up(AT_FDCWD, root, files_mode(AT_FDCWD, root, &info)));
    AUTO_CLOSE int tree = open_beneath(AT_FDCWD, root, O_PATH | O_DIRECTORY, 0);
    Scan scan = {layer, overrides, root, tree, .linked = {layer->lower, layer->based}};
    Bytes names = {0}, name;
    TRY(tree >= 0 &&
        (file_read(AT_FDCWD, path_join(layer->folder, "rebased"), REBASED_MAX, &names) ||
         errno == ENOENT));
    while (take_until(&names, '\0', &name))
        map_put(&scan.rebased, (const char *)name.data, NULL);
    enter_folder(&scan, "", 0);
    bool good = scan_folder(&scan, "", true,
                            (Around){layer->copy, nanoseconds(info.st_ctim) >= layer->based});
    if (good)
        add_rebased(&scan);
    map_free(&scan.rebased);
    *out = scan.touched;
    return good;
}
