/* The wall that a run's commands are behind. The stronger ones are programs inside the native box,
 * so all that the plan holds applies to them unchanged. Only the files of this name know which is
 * in use: the rest of hako asks these questions, and talks to the channel that wall_start gives. */
#pragma once

#include "box/launch.h"

typedef struct Wall {
    const char *name, *description;
    bool has_guest;  /* the commands' calls go to another kernel, where hako cannot see them */
    bool is_machine; /* it has a network of its own behind the box's, and reaches no unix socket */
    bool needs_nesting;
    const char *view;         /* where its program has WALL_VIEW, as /proc tells it */
    const SettingId *refused; /* beside those that no guest can have; ends with SETTING_COUNT */
    /* Adds its parts, and sets plan->machine. May be NULL. */
    bool (*plan)(Plan *plan);
    /* Makes what the plan needs from the cache. May be NULL. */
    bool (*prepare)(const Plan *plan);
} Wall;

#define GUEST_UNSEEN                                                                               \
    "behind this wall, hako does not see which programs run, or which of them connects"

/* Ends with NULL. */
extern const Wall *const walls[];

const Wall *wall_of(const Policy *policy);
/* Refuses the settings that the wall cannot enforce. */
MUST_USE bool wall_check(const Plan *plan);
/* After all else is planned. Fails, naming the package, if a part is missing. */
MUST_USE bool wall_plan(Plan *plan);
/* In a box that stands. Sets box->commands. */
MUST_USE bool wall_start(const Plan *plan, uint64_t deadline_ms, Box *box);
/* Whether the command gets a terminal. gVisor is told so in the plan, before there is one. */
bool wall_gets_terminal(void);
/* A path that the wall's program used, as the box knows it. */
const char *wall_box_path(const Plan *plan, const char *path);
