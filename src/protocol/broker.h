/* What the file broker in init says to the supervisor. It waits for the verdict on each question.
 */
#pragma once

#include "base/text.h"

typedef enum {
    /* Answered with the fields of protect/concern.h, and the lock that orders the boxes' moves. */
    ASK_RULES = 1, /* a 1 in ASKED_DETAIL: after a walk of all that the start left out */
    /* These name a shared folder and a path in it. */
    ASK_READ,          /* descriptor: the file; detail: the folder that git is in, if git asks */
    ASK_FOLLOW,        /* a link that has a masked name */
    ASK_CHANGE,        /* the content or mode of what is there; descriptor: that file */
    ASK_CREATE,        /* an empty file, which the broker then opens */
    ASK_PUT,           /* a whole file; descriptor: its content; or detail: a link's target */
    ASK_MAY_REMOVE,    /* changes nothing */
    ASK_REMOVE,        /* what is no folder */
    ASK_MAKE_FOLDER,   /* a guarded one */
    ASK_REMOVE_FOLDER, /* a guarded one, or one that is not empty */
    ASK_MOVE,          /* a folder; detail: its new path; mode: 1 if git asks */
    ASK_EXCHANGE,      /* the same, for one half of an exchange */
    ASK_MOVED,         /* after the move */
    ASK_HEAD,          /* a file that would make its folder a git folder */
    ASK_HISTORY,       /* before the first change in this git folder */
    ASK_DRAFT,         /* any use of a file that hako is writing */
    ASK_PID_FILE,      /* before it is removed, replaced or emptied; detail: the id in it */
    ASK_LINK,          /* only tells: a hard link from a masked or guarded file was refused */
    ASK_RUN,           /* a program that has a masked name */
    ASK_IGNORES,       /* a .gitignore that git is to obey */
    ASK_TOO_LONG,      /* only tells: a path was refused; it has only the last name */
    ASK_TOUCH, /* before any change; mode: its Deed. The result may be from TOUCH_LEFT_OUT on */
    /* These name a path of the box. */
    ASK_POINTER, /* a .git outside the shared folders */
    ASK_SET_ID,  /* only tells: bits were left off, or with a 1 in the detail, a file was refused */
    ASK_READ_ONLY, /* only tells: a change has failed on a read-only mount */
    ASK_MAKING,    /* only tells: the box may make files in shared folders for the next MAKING_MS */
    ASK_HOME_PID_FILE, /* as ASK_PID_FILE, outside the shared folders */
    /* These name nothing. */
    ASK_LATE_GUARDS, /* the host may have named more to guard; see broker/signs.h */
    ASK_NOTHING,     /* for what every verdict tells */
    ASK_TOUCHED,     /* after those changes; a 1 in the detail: a file is now open for writing */
    ASK_AWAKE,       /* only tells, before a call: it stands for those of the next AWAKE_MS too */
} BrokerQuestion;

enum { MAKING_MS = 40, AWAKE_MS = 250 };

typedef enum {
    DEED_NAME,   /* makes, links or moves it, or changes its mode */
    DEED_WRITE,  /* in place */
    DEED_REMOVE, /* or replaces */
} Deed;

/* Plus the length of a folder's path in its share: no checkpoint covers what is in that folder. */
enum { TOUCH_LEFT_OUT = 1 << 16 };

enum { ASKED_SHARE, ASKED_PATH, ASKED_DETAIL, ASKED_MODE };

typedef enum {
    VERDICT_DONE = 1, /* the call's result is in the field: 0 or an errno */
    VERDICT_GO,       /* the broker does it, to the very file that it asked about */
    VERDICT_COVERED,  /* it does it to the copy that is now mounted at the path */
    VERDICT_FILE,     /* the caller gets this descriptor */
    VERDICT_AGAIN,    /* the file has changed meanwhile */
    VERDICT_NEW_RULES,
} VerdictKind;

/* The second has the bit of each name that the box has been shown as removed, in any folder, and
 * the third of each that it has been shown a copy of. */
enum { VERDICT_VALUE, VERDICT_REMOVED_NAMES, VERDICT_COPIED_NAMES };

static inline uint64_t broker_name_bit(const char *name) {
    return UINT64_C(1) << bytes_hash(bytes_of(name)) % 64;
}
