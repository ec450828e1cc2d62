#include "undo/courses.h"

#include "files/files.h"
#include "undo/reach.h"

#define NOT_SAVED "it could not be saved"

static Course follow(Stretches of_path, bool is_named) {
    Course course = {{STEP_KEEP, of_path.at->path}, of_path.at->before};
    Step *step = &course.step;
    step->target = step->now = state_now(step->path, &step->seen);
    for (size_t i = of_path.count; i-- && !step->why;) {
        const Stretch *stretch = &of_path.at[i];
        if (!stretch_changes(stretch) || state_same(step->path, stretch->before, step->target))
            continue;
        State after = stretch->after;
        after.cover = after.cover == CONTESTED ? SAVED : after.cover;
        if (stretch->before.cover || after.cover == UNSAVED)
            step->why = NOT_SAVED;
        else if (!state_same(step->path, after, step->target))
            step->why = CHANGED_LATER;
        else if (stretch->after.cover == CONTESTED && !is_named)
            step->why = "another program was writing it too; name it after -- to undo it anyway";
        else
            step->target = stretch->before;
    }
    if (!state_same(step->path, step->now, step->target) && !step->now.cover) {
        step->kind = step->target.mode ? STEP_RESTORE : STEP_REMOVE;
        step->why = text_is(step->why, CHANGED_LATER) ? CHANGED_MEANWHILE : step->why;
    }
    if (step->why && state_same(step->path, of_path.at->before, step->target))
        step->why = NULL;
    return course;
}

void courses_find(Stretches sorted, Texts named, Courses *out) {
    for (Stretches of_path; stretches_next(&sorted, &of_path);)
        PUSH(&out->all, follow(of_path, texts_have(named, of_path.at->path)));
    EACH (course, out->all)
        map_put(&out->by_path, course->step.path, course);
}

void courses_free(Courses *courses) {
    map_free(&courses->by_path);
}

Course *course_of(const Courses *courses, const char *real) {
    return map_get(&courses->by_path, real);
}

void course_keep(Course *course, const char *why) {
    course->step.kind = STEP_KEEP;
    course->step.why = why;
    course->step.target = course->step.now;
}

static bool empties(const Courses *courses, const char *folder, bool deeply) {
    POOL_SCOPE;
    Texts names;
    TRY(reach_names(folder, &names));
    EACH (name, names) {
        const char *real = path_join(folder, *name);
        const Course *course = course_of(courses, real);
        TRY(deeply ? courses_remove_all(courses, real)
                   : course && course->step.kind == STEP_REMOVE);
    }
    return true;
}

bool courses_remove_all(const Courses *courses, const char *real) {
    const Course *course = course_of(courses, real);
    return course && course->step.kind == STEP_REMOVE &&
           (!S_ISDIR(course->step.now.mode) || empties(courses, real, true));
}

bool course_falls_short(const Course *course) {
    return course->step.why && !course->step.is_detail && S_ISREG(course->first.mode);
}

void courses_keep_moved(const Courses *courses, Texts except) {
    AUTO_MAP Map wanted = {0};
    EACH (course, courses->all) {
        const char *print =
            course_falls_short(course) ? files_fingerprint(course->first.file) : NULL;
        if (print)
            map_put(&wanted, print, course);
    }
    EACH (course, courses->all) {
        const Step *step = &course->step;
        const char *print = wanted.count && step->kind == STEP_REMOVE && !step->is_detail
                                ? files_fingerprint(step->path)
                                : NULL;
        const Course *source = print ? map_get(&wanted, print) : NULL;
        if (source && !path_is_among(step->path, except))
            course_keep(course, text_format("it has what %s had, which is not restored",
                                            path_name(source->step.path)));
    }
}

void courses_fit_together(const Courses *courses) {
    for (size_t i = courses->all.count; i--;) {
        Course *course = &courses->all.at[i];
        const Step *step = &course->step;
        if (S_ISDIR(step->now.mode) && !S_ISDIR(step->target.mode) &&
            !empties(courses, step->path, false))
            course_keep(course, step->is_detail ? NULL : "holds files that stay");
    }
    EACH (course, courses->all) {
        POOL_SCOPE;
        if (course->step.kind != STEP_RESTORE)
            continue;
        const char *folder = path_parent(course->step.path);
        const Course *above = course_of(courses, folder);
        if (!S_ISDIR(above ? above->step.target.mode : state_now(folder, NULL).mode))
            course_keep(course, "its folder is gone");
    }
}
