#include "verdicts/unedited.h"

#include <stdlib.h>

#include "base/sha.h"
#include "box/amend.h"
#include "protect/masks.h"
#include "protect/stand_in.h"
#include "review/frozen.h"
#include "verdicts/refusal.h"

/* The one that git in the box uses. */
static OtherIndex index_of(const Kept *kept) {
    const Review *review = kept->judging->review;
    const char *common;
    const Layer *layer = review->layer_count ? review_git_layer(review, &common) : NULL;
    return layer ? (OtherIndex){path_join(frozen_own(review, frozen_box(review)), "index"),
                                layer_tree(layer)}
                 : (OtherIndex){path_join(place_of(kept)->git_dir, "index")};
}

static const char *index_stamp(const Kept *kept) {
    struct stat info = {0};
    ignore(stat_beneath(AT_FDCWD, index_of(kept).file, &info));
    return text_format(" %s %jd", stamp_of(&info), (intmax_t)info.st_size);
}

static void forget(Kept *kept, const char *path) {
    free(map_get(&kept->unedited, path));
    map_remove(&kept->unedited, path);
}

bool unedited_is_shown(const Kept *kept, const char *path) {
    return map_has(&kept->unedited, path) && view_has_mount(&kept->view, path);
}

bool unedited_is_outdated(const Kept *kept, const char *path) {
    const char *mark = map_get(&kept->unedited, path);
    return mark && !text_ends_with(mark, index_stamp(kept));
}

static bool lay(Kept *kept, const char *path, Bytes content) {
    struct stat info;
    const char *inside = path_join(kept->share->inside, path), *name = refusal_name(kept, path);
    Mounts mounts = {0};
    TRY(stat_beneath(kept->share->fd, path, &info) && view_lift(&kept->view, path));
    if (unedited_is_shown(kept, path))
        PUSH(&mounts, (Mount){MOUNT_LIFT, inside});
    PUSH(&mounts, (Mount){MOUNT_MASK, inside, .content = content, .runs = info.st_mode & S_IXUSR});
    TRY(box_amend(kept->view.box, mounts));
    summary_note(kept->judging->summary,
                 text_format("your edit of %s may hold a secret, so the box saw the file as git "
                             "has it (--unmask %s)",
                             name, text_shell_word(glob_quote(name))));
    return true;
}

bool unedited_show(Kept *kept, const Rule *rule, const char *path) {
    Tracked *tracked = &kept->judging->tracked;
    const char *real = real_path(kept, path);
    TRY(rule->built_in && !masks_remember_path(kept->share, path));
    bool shown = unedited_is_shown(kept, path);
    if (shown && !unedited_is_outdated(kept, path))
        return true;
    TRY(place_of(kept)->git_dir && tracked_in_workspace(tracked, real));
    const char *stamp = index_stamp(kept);
    Bytes content;
    /* During a conflict the index has no single version. A mask would outlast that. */
    if (!tracked_content_by(tracked, real, index_of(kept), &content))
        return shown || !stand_in_is_due(rule, real);
    const char *hash = sha256_hex(content);
    TRY((shown && text_after(map_get(&kept->unedited, path), hash)) || lay(kept, path, content));
    forget(kept, path);
    map_put(&kept->unedited, path, duplicate(text_format("%s%s", hash, stamp)));
    return true;
}

void unedited_lift(Kept *kept, const char *path) {
    Mount lift = {MOUNT_LIFT, path_join(kept->share->inside, path)};
    if (map_has(&kept->unedited, path) &&
        (!view_has_mount(&kept->view, path) || view_covers(&kept->view, path) ||
         box_amend(kept->view.box, (Mounts){&lift, 1})))
        forget(kept, path);
}
