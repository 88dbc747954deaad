/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * base/gate.hpp and base/gate.cpp. Any pass through the mutex may bias the gate to its thread.
 *
 * One thread at a time is inside, it sees all that earlier ones did there, and none gets stuck.
 */
#define MEMBARRIER     KEPT(1) /* GateBias::revoke(); an ordinary fence stays */
#define AWAITING_OWNER KEPT(2) /* GateBias::revoke() */
#define SEAT_ACQUIRE   KEPT(3) /* GateBias::revoke() */
#define SEAT_RELEASE   KEPT(4) /* Shortcut::mark() */
#define COMPILER_FENCE KEPT(5) /* between the mark and the look, in Shortcut() */

#define PASSES 2

#define OWNER 0
#define GUARDED 1
#define MUTEX 2
#define seat_of(thread) (3 + thread)

#define THREADS 2
#define WORDS (3 + THREADS)
#define STORES (2 * THREADS * PASSES)
#include "memory.pml"

#define NOBODY 0
#define ME (_pid + 1)

bool locked;
byte inside;

inline work()
{
    d_step { inside++; assert(inside == 1 && !has_news(GUARDED)) };
    atomic { store(GUARDED, 0, RELAXED); inside-- }
}

inline mark(presence)
{
    store(seat_of(_pid), presence, SEAT_RELEASE)
}

inline lock()
{
    d_step {
        !locked;
        locked = true;
        learn(seen[_pid], words[MUTEX].stores[0].released)
    }
}

inline unlock()
{
    d_step { learn(words[MUTEX].stores[0].released, seen[_pid]); locked = false }
}

inline revoke()
{
    store(OWNER, NOBODY, RELAXED);
    membarrier(owner - 1, MEMBARRIER);
    do
    ::  load(seat_of(owner - 1), present, SEAT_ACQUIRE);
        if
        :: present && AWAITING_OWNER -> has_news(seat_of(owner - 1))
        :: else -> break
        fi
    od
}

active [THREADS] proctype user()
{
    byte pass, owner;
    bool present;

    start();
    for (pass : 1 .. PASSES) {
        if
        :: COMPILER_FENCE -> mark(true); load(OWNER, owner, RELAXED)
        :: else -> load(OWNER, owner, RELAXED); mark(true)
        fi;
        if
        :: owner == ME -> work(); mark(false)
        :: else ->
            mark(false);
            lock();
            load(OWNER, owner, RELAXED);
            if
            :: owner != NOBODY -> revoke()
            :: else
            fi;
            if
            :: store(OWNER, ME, RELAXED)
            :: skip
            fi;
            work();
            unlock()
        fi;
        owner = NOBODY
    }
}
