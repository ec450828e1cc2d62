#include "run/workspace.h"

#include "run/log.h"
#include "run/summary.h"
#include "workspace/authors.h"
#include "workspace/checkpoint.h"
#include "workspace/pending.h"
#include "workspace/review.h"
#include "workspace/upkeep.h"

enum { NAMED_MAX = 6, LOGGED_MAX = 500 };

static bool reviewing, checkpointed;

static void name_masks(Texts hidden) {
    size_t more = hidden.count > NAMED_MAX ? hidden.count - NAMED_MAX : 0;
    hidden.count -= more;
    notice("masked %s%s (--unmask shows a file)", text_join(hidden, ", "),
           more ? text_format(" and %zu more", more) : "");
}

bool workspace_begin(Run *run) {
    const Policy *policy = &run->request->policy;
    if (run->covers.hidden.count && isatty(2) && !policy_number(policy, RUN_QUIET))
        name_masks(run->covers.hidden);
    if (policy_is(policy, FILES_MODE, "review"))
        TRY(reviewing = review_begin(&run->plan, &run->record));
    if (policy_is(policy, FILES_MODE, "direct") && policy_number(policy, FILES_CHECKPOINT) &&
        run->request->place.workspace)
        TRY(checkpointed = checkpoint_begin(&run->plan, &run->record));
    return covers_prepare(&run->covers, &run->plan);
}

static void log_held(const Place *place) {
    AUTO_PENDING Pending pending = {0};
    Texts paths = {0};
    size_t total = 0;
    if (!pending_load(place, PENDING_HELD | (reviewing ? PENDING_REVIEW : 0), &pending))
        return;
    EACH (item, pending.items)
        if (!item->implied && total++ < LOGGED_MAX)
            PUSH(&paths, item->change.path);
    if (total)
        log_event((LogEvent){"changes", json_pack("{so sI}", "held", json_texts(paths), "total",
                                                  (json_int_t)total)});
}

void workspace_end(Run *run, bool started) {
    Texts lines = {0};
    if (started)
        upkeep_stop();
    covers_finish(&run->covers, started && authors_box_ever_created(), &lines);
    if (reviewing && !review_end(&run->plan, &lines))
        error_print();
    if (checkpointed && !checkpoint_end(&run->plan, &run->record, &lines))
        error_print();
    bool held = false;
    EACH (line, lines) {
        summary_note_as("changes", *line);
        held |= text_after(*line, "held ") != NULL;
    }
    if (held && run->request->place.workspace)
        log_held(&run->request->place);
}
