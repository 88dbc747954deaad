/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * BiasedLock. It starts out biased to the first thread, and any pass through the mutex may bias it
 * anew. A revoker that finds the owner inside blocks on the word `handover`.
 *
 * One thread at a time is inside, it sees all that earlier ones did there, and none gets stuck.
 */
#define MEMBARRIER       KEPT(1)  /* in revoke(); an ordinary fence stays */
#define AWAITING_OWNER   KEPT(2)  /* in revoke() */
#define RECORD_ACQUIRE   KEPT(3)  /* the revoker's load of `inside` */
#define RECORD_RELEASE   KEPT(4)  /* the stores to `inside` */
#define ENTRY_FENCE      KEPT(5)  /* for the compiler, between `inside` and `owner` */
#define EXIT_FENCE       KEPT(6)  /* for the compiler, between `inside` and `handover` */
#define FAILED_EXIT      KEPT(7)  /* a failed attempt to enter looks at `handover` too */
#define OWNER_FIRST      KEPT(8)  /* or the owner could release `handover` and enter again */
#define REQUEST_RELEASE  KEPT(9)  /* the revoker's store to `handover` */
#define REQUEST_ACQUIRE  KEPT(10) /* the owner's swap of `handover` */
#define HANDOVER_RELEASE KEPT(11) /* the same swap */
#define HANDOVER_ACQUIRE KEPT(12) /* the revoker's wait */
#define COMPARING        KEPT(13) /* a late release must not end the wait for another owner */

#define THREADS 3

#define OWNER 0
#define GUARDED 1
#define HANDOVER 2
#define record_of(id) (2 + id)

#define WORDS (3 + THREADS)
#define STORES 12
#include "memory.pml"

#define NOBODY 0
#define ME (_pid + 1)

bool locked;
View unlocked;
byte inside, passes[THREADS];

inline work()
{
    d_step { inside++; assert(inside == 1 && !has_news(GUARDED)) };
    d_step { store(GUARDED, 0, RELAXED); inside-- }
}

inline mark(presence)
{
    store(record_of(ME), presence, RECORD_RELEASE)
}

inline lock()
{
    d_step { !locked; locked = true; learn(seen[_pid], unlocked) }
}

inline unlock()
{
    d_step { learn(unlocked, seen[_pid]); locked = false }
}

inline leave(looking)
{
    if
    :: atomic { !(looking) -> mark(false) }
    :: atomic { looking && EXIT_FENCE -> mark(false) }; load(HANDOVER, id, RELAXED)
    :: atomic { looking && !EXIT_FENCE -> load(HANDOVER, id, RELAXED) }; mark(false)
    fi;
    d_step {
        if
        :: id == ME && (newest_value(HANDOVER) == ME || !COMPARING) ->
            load_newest(HANDOVER, REQUEST_ACQUIRE);
            store(HANDOVER, NOBODY, HANDOVER_RELEASE)
        :: else
        fi;
        id = NOBODY
    }
}

inline revoke()
{
    if
    :: d_step { OWNER_FIRST -> store(OWNER, NOBODY, RELAXED) };
        store(HANDOVER, id, REQUEST_RELEASE)
    :: d_step { !OWNER_FIRST -> store(HANDOVER, id, REQUEST_RELEASE) };
        store(OWNER, NOBODY, RELAXED)
    fi;
    membarrier(id - 1, MEMBARRIER);
    load(record_of(id), present, RECORD_ACQUIRE);
    d_step {
        !present || !AWAITING_OWNER || newest_value(HANDOVER) != id;
        load_newest(HANDOVER, present && HANDOVER_ACQUIRE);
        store(HANDOVER, NOBODY, RELAXED);
        present = false;
        id = NOBODY
    }
}

active [THREADS] proctype user()
{
    byte id;
    bool present;

end:
    do
    ::  if
        :: d_step { passes[_pid] && ENTRY_FENCE -> mark(true) }; load(OWNER, id, RELAXED)
        :: atomic { passes[_pid] && !ENTRY_FENCE -> load(OWNER, id, RELAXED) }; mark(true)
        fi;
        if
        :: d_step { id == ME -> id = NOBODY; passes[_pid]-- }; work(); leave(true)
        :: d_step { id != ME -> id = NOBODY; passes[_pid]-- };
            leave(FAILED_EXIT);
            atomic { lock(); load(OWNER, id, RELAXED) };
            if
            :: id != NOBODY -> revoke()
            :: else
            fi;
            if
            :: store(OWNER, ME, RELAXED)
            :: skip
            fi;
            work();
            unlock()
        fi
    od
}

/* A late release does harm only with a third thread, best met while the second is inside. */
init {
    atomic {
        start();
        words[OWNER].stores[0].value = 1;
        if
        :: passes[0] = 2; passes[1] = 2
        :: passes[0] = 1; passes[1] = 2;
#ifndef DEEPER
end:        newest_value(OWNER) == 2 && inside && !locked;
#endif
            passes[2] = 1
        fi
    }
}
