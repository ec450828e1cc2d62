/* hako wait */
#include <errno.h>
#include <signal.h>

#include "base/notice.h"
#include "cli/cli.h"
#include "cli/run_views.h"
#include "extras/extras.h"

bool wait_for_end(int record) {
    return TEMP_FAILURE_RETRY(fcntl(record, F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK})) == 0;
}

static bool has_lost_its_keeper(const Place *place, const RunRecord *run) {
    return runs_is_over(place, run->id) && file_exists(runs_away_note(place, run->id));
}

bool wait_for_status(const Place *place, RunRecord run, int *status) {
    AUTO_CLOSE int record = open(run.file, O_RDONLY | O_CLOEXEC);
    /* One that had ended may have lost its record since. */
    if (!(record >= 0 && wait_for_end(record) && runs_read(place, run.id, &run)) && run.live)
        return fail_errno("cannot follow the record of the run %s", run.id);
    if (!run.ended && has_lost_its_keeper(place, &run)) {
        error_set("hako was killed on this machine, but the run %s goes on", run.id);
        return fail_mend("hako attach %s or hako wait %s picks it up again", run.id, run.id);
    }
    if (!run.ended)
        notice("the run %s was killed", run.id);
    *status = run.ended ? run.status : 128 + SIGKILL;
    return true;
}

static bool wait_through_keepers(const Place *place, RunRecord run, int *status) {
    enum { KEEPERS_MAX = 3 };
    for (int keepers = 1; !wait_for_status(place, run, status); keepers++) {
        TRY(keepers < KEEPERS_MAX && has_lost_its_keeper(place, &run));
        cli_rejoin();
    }
    return true;
}

bool cli_wait(Texts words, int *status) {
    Texts names = {0};
    Place place;
    RunRecords runs = {0};
    TRY(views_place(words, NULL, &place, &names));
    EACH (name, names) {
        RunRecord run;
        if (text_is(*name, "--"))
            continue;
        TRY(runs_find(&place, *name, &run));
        PUSH(&runs, run);
    }
    if (!runs.count)
        return fail("write hako wait RUN...; hako ps lists the live runs");
    *status = 0;
    EACH (run, runs) {
        int its;
        TRY(wait_through_keepers(&place, *run, &its));
        *status = *status ? *status : its;
    }
    return true;
}
