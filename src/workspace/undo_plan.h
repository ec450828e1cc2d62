/* What an undo will do, worked out from three snapshots alone. A path goes back to how it was
 * before the run if the run changed it, and nothing has changed it since. */
#pragma once

#include "workspace/tree.h"

/* One path's entries; NULL where it is absent. */
typedef struct {
    const Entry *before, *after, *now;
} History;

typedef enum {
    STEP_ENTER,   /* a folder that stays as it is, with steps inside */
    STEP_RESTORE, /* becomes `history.before` */
    STEP_REMOVE,
    STEP_KEEP, /* changed by the run, but left alone */
} StepKind;

typedef struct Step Step;
typedef LIST(const Step *) Steps;
struct Step {
    StepKind kind;
    const char *path;   /* from the workspace; absolute in a repository that lies outside it */
    const char *in_git; /* the path below its git folder, or NULL */
    const char *why;    /* it is kept */
    History history;
    mode_t folder_mode; /* what a folder that stays is left with */
    Steps inside;
};

typedef struct {
    const Store *store;
    const char *workspace;
    ObjectId before, after, now;
    bool resumed; /* an earlier attempt was killed, perhaps in the middle of a step */
} UndoSources;

/* One step for each top folder that has any. */
MUST_USE bool undo_plan(const UndoSources *sources, Steps *out);
/* Every step but those that only enter, parents first. */
void undo_flatten(Steps steps, Steps *out);
