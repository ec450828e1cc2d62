/* What happens to the shared folders before and after a run. */
#pragma once

#include "run/run.h"

MUST_USE bool workspace_begin(Run *run);
/* Also after a failed beginning. What the user should know goes into the summary. */
void workspace_end(Run *run, bool started);
