#include "verdicts/view.h"

#include <errno.h>
#include <stdlib.h>

#include "box/amend.h"
#include "box/skeleton.h"
#include "held/entries.h"
#include "protocol/broker.h"

static const char *inside_of(const View *view, const char *path) {
    return path_join(view->share->inside, path);
}

int view_open(const View *view, const char *path) {
    return mounts_open(&view->box->root, inside_of(view, path), O_PATH | O_NOFOLLOW, 0);
}

/* What is shown as removed can be found, but not looked at. */
bool view_has_mount(const View *view, const char *path) {
    if (view->box->root.table)
        return !view_catch_up(view, path) && box_has_mount_at(view->box, inside_of(view, path));
    AUTO_CLOSE int fd = view_open(view, path);
    struct statx info;
    return fd >= 0 && (statx(fd, "", AT_EMPTY_PATH, 0, &info) < 0
                           ? errno == ENOENT
                           : info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

bool view_catch_up(const View *view, const char *path) {
    return view->box->root.table && skeleton_lift_outdated(&view->box->root, inside_of(view, path));
}

Cover *view_cover(const View *view, const char *path) {
    return map_get(&view->covers, path);
}

/* The host takes a mount away by replacing the file under it. */
static Cover *mounted_cover(const View *view, const char *path) {
    Cover *cover = view_cover(view, path);
    TRY(cover && (cover->mounted = cover->mounted && view_has_mount(view, path)));
    return cover;
}

bool view_lift(View *view, const char *path) {
    Cover *cover = mounted_cover(view, path);
    Mount lift = {MOUNT_LIFT, inside_of(view, path)};
    TRY(!cover || box_amend(view->box, (Mounts){&lift, 1}));
    if (cover)
        cover->mounted = false;
    return true;
}

bool view_covers(View *view, const char *path) {
    const Cover *cover = mounted_cover(view, path);
    HeldEntry entry;
    TRY(cover);
    if (!held_look(view->share->held, path, &entry))
        return true;
    bool is_current = entry.inode == cover->inode;
    /* Another box's copy of what may be a secret has to be judged before it is shown. */
    if (entry.held &&
        (is_current || !entry.copy || !entry.has_base || !view->may_hide(view->owner, path)))
        ignore(is_current || view_show(view, TEXTS(path)));
    else if (!is_current || !entry.host_is_base)
        ignore(view_lift(view, path));
    return mounted_cover(view, path);
}

static bool make_stub(const View *view, const char *path) {
    TRY(held_note_stub(view->stubs, path, false));
    for (const char *up = path_parent(path); map_has(&view->made, up); up = path_parent(up))
        TRY(held_note_stub(view->stubs, up, true));
    return held_make_stub(view->share->held, path);
}

static bool add_mounts(View *view, const char *path, Mounts *mounts) {
    Held held = view->share->held;
    HeldEntry entry;
    TRY(held_look(held, path, &entry) && held_join_stubs(held, &view->stubs));
    TRY(!entry.copy || entry.host || make_stub(view, path));
    if (mounted_cover(view, path))
        PUSH(mounts, (Mount){MOUNT_LIFT, inside_of(view, path)});
    PUSH(mounts, entry.copy ? (Mount){MOUNT_SHADOW, inside_of(view, path), held_copy_of(held, path),
                                      .writable = true}
                            : (Mount){MOUNT_GONE, inside_of(view, path)});
    *(entry.copy ? &view->copied_names : &view->removed_names) |= broker_name_bit(path_name(path));
    if (!view_cover(view, path))
        map_put(&view->covers, path, allocate(sizeof(Cover)));
    view_cover(view, path)->mounted = true;
    view_cover(view, path)->inode = entry.inode;
    return true;
}

bool view_show(View *view, Texts paths) {
    Mounts mounts = {0};
    EACH (path, paths)
        TRY(add_mounts(view, *path, &mounts));
    return !mounts.count || box_amend(view->box, mounts);
}

static void move_keys(Map *map, const char *from, const char *to, bool owns_values) {
    Map moved = {0};
    EACH (entry, *map) {
        const char *rest = path_below(entry->key, from);
        if (rest || !path_below(entry->key, to))
            map_put(&moved, rest ? path_join(to, rest) : entry->key, entry->value);
        else if (owns_values)
            free(entry->value);
    }
    map_free(map);
    *map = moved;
}

bool view_move(View *view, const char *from, const char *to) {
    move_keys(&view->covers, from, to, true);
    move_keys(&view->made, from, to, false);
    move_keys(&view->removed, from, to, false);
    Table *table = view->box->root.table;
    if (!table)
        return held_move(view->share->held, from, to);
    Texts shown = {0};
    table_move(table, inside_of(view, from), inside_of(view, to));
    EACH (cover, view->covers) /* a row names its copy by a path */
        if (path_below(cover->key, to) && ((Cover *)cover->value)->mounted)
            PUSH(&shown, text_copy(cover->key));
    return table_publish(table) && held_move(view->share->held, from, to) && view_show(view, shown);
}

bool view_end(View *view) {
    close_fd(&view->stubs);
    bool cleared = held_remove_stubs(view->share->held);
    bool was_last = view->covers.count && !held_has_stubs(view->share->held);
    EACH (cover, view->covers) {
        POOL_SCOPE;
        HeldEntry entry;
        if (was_last && held_look(view->share->held, cover->key, &entry) && !entry.held)
            ignore(held_drop(view->share->held, cover->key));
    }
    for (size_t i = view->made.count; i-- > 0;) {
        const char *path = view->made.at[i].key;
        AUTO_CLOSE int parent = open_quietly(view->share->fd, path_parent(path), O_PATH, 0);
        unlinkat(parent, path_name(path), AT_REMOVEDIR);
    }
    map_free(&view->made);
    map_free(&view->removed);
    map_free_all(&view->covers);
    return cleared;
}
