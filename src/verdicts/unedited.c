#include "verdicts/unedited.h"

#include "box/amend.h"
#include "protect/masks.h"
#include "verdicts/refusal.h"

bool unedited_show(Kept *kept, const Rule *rule, const char *path) {
    Tracked *tracked = &kept->judging->tracked;
    Mount mount = {MOUNT_MASK, path_join(kept->share->inside, path)};
    TRY(rule->built_in && !masks_remember_path(kept->share, path));
    if (map_has(&kept->unedited, path) && view_has_mount(&kept->view, path))
        return true;
    TRY(tracked_in_workspace(tracked, real_path(kept, path)) &&
        tracked_content(tracked, real_path(kept, path), &mount.content) &&
        view_lift(&kept->view, path) && box_amend(kept->view.box, (Mounts){&mount, 1}));
    map_put(&kept->unedited, path, NULL);
    const char *name = refusal_name(kept, path);
    summary_note(kept->judging->summary,
                 text_format("your edit of %s may hold a secret, so the box saw the file as git "
                             "has it (--unmask %s)",
                             name, text_shell_word(name)));
    return true;
}

void unedited_lift(Kept *kept, const char *path) {
    Mount lift = {MOUNT_LIFT, path_join(kept->share->inside, path)};
    if (map_has(&kept->unedited, path) &&
        (!view_has_mount(&kept->view, path) || view_covers(&kept->view, path) ||
         box_amend(kept->view.box, (Mounts){&lift, 1})))
        map_remove(&kept->unedited, path);
}
