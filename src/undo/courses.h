/* Where each path would go if it were undone by itself. From its present state, it goes back
 * through the run's stretches for as long as each one ends with what it has come to. */
#pragma once

#include "base/map.h"
#include "undo/steps.h"

/* Its step keeps the path, with no `why`, if there is nothing to do or to say. */
typedef struct {
    Step step;
    State first; /* before the first stretch */
} Course;

/* False for NULL. */
static inline bool course_is_made(const Course *course) {
    return course && !course->first.mode;
}

typedef struct {
    LIST(Course) all; /* by path, so a folder comes before what it holds */
    Map by_path;
} Courses;

/* A `named` path also goes back through a stretch that is CONTESTED. */
void courses_find(Stretches sorted, Texts named, Courses *out);
void courses_free(Courses *courses);

/* NULL if the run did not touch it. */
Course *course_of(const Courses *courses, const char *real);
/* `why` may be NULL. */
void course_keep(Course *course, const char *why);
/* Whether the path and all that is below it are to be removed. */
bool courses_remove_all(const Courses *courses, const char *real);
/* Whether a file of the user's does not get back what it had before the run. */
bool course_falls_short(const Course *course);
/* Keeps the files to which the run has moved what such a file had, except in these folders. */
void courses_keep_moved(const Courses *courses, Texts except);
/* Keeps the folders that would not be empty, and what would have no folder to be in. */
void courses_fit_together(const Courses *courses);
