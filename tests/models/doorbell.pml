/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * session/doorbell.hpp with Receiver::arm(), and a descriptor that is readable while some ring has
 * not been cleared.
 *
 * The reader may wait for the descriptor between any two receives, and may switch the writer's
 * fence off whenever the code could. It is never left waiting with a message unread, and in the
 * end the descriptor is not readable. The request and answer words are relaxed here, which is
 * weaker than in the code.
 */
#define WAKERS_FENCE   KEPT(1) /* Waker::answer() */
#define SLEEPERS_FENCE KEPT(2) /* Sleeper::arm() */
#define MEMBARRIER     KEPT(3) /* Sleeper::arm(); an ordinary fence stays */
#define AWAITING_OFFER KEPT(4) /* Sleeper::note_progress() */
#define RING_RELEASE   KEPT(5) /* hdc_ring(), or the socket's lock */
#define MARK_ACQUIRE   KEPT(6) /* Link::mark() */
#define MARKING_FIRST  KEPT(7) /* Receiver::arm() */
#define KEEPING_A_RING KEPT(8) /* Link::thin() */

#define MESSAGES 3

#define POSTED 0
#define REQUEST 1
#define ANSWER 2
#define RINGS 3

#define THREADS 2
#define WORDS 4
#define STORES (3 * MESSAGES + 1)
#include "memory.pml"

#define WRITER 0
#define BELL 1
#define UNFENCED 2

bool registered, writer_done;
byte cleared;
#define readable (newest_value(RINGS) > cleared)

inline attention()
{
    atomic { load(REQUEST, wanted, RELAXED); wanted = wanted ^ quiet }
}

inline flip(bits)
{
    store(ANSWER, newest_value(ANSWER) ^ bits, RELAXED)
}

active proctype writer()
{
    byte message, wanted, quiet = BELL | UNFENCED;

    start();
    for (message : 1 .. MESSAGES) {
        store(POSTED, message, RELAXED);
        attention();
        if
        :: wanted & UNFENCED ->
            fence(WAKERS_FENCE);
            attention();
            if
            :: atomic { !registered -> registered = true; flip(UNFENCED) }
            :: skip
            fi
        :: else
        fi;
        if
        :: wanted & BELL ->
            atomic { quiet = quiet ^ BELL; flip(BELL) };
            store(RINGS, newest_value(RINGS) + 1, RING_RELEASE)
        :: else
        fi;
        wanted = 0
    };
    writer_done = true
}

#define requested newest_value(REQUEST)

inline publish(request)
{
    if
    :: requested != (request) -> store(REQUEST, request, RELAXED)
    :: else
    fi
}

inline arm()
{
    load(RINGS, mark, MARK_ACQUIRE);
    atomic {
        was_unfenced = requested & UNFENCED;
        load(ANSWER, answer, RELAXED)
    };
    /* The bell starts out armed, so here it is armed while the two bits agree. */
    atomic { publish(answer & BELL); answer = 0 };
    if
    :: was_unfenced -> membarrier(WRITER, MEMBARRIER && registered)
    :: else -> fence(SLEEPERS_FENCE)
    fi;
    load(POSTED, posted, RELAXED);
    if
    :: !MARKING_FIRST -> load(RINGS, mark, true)
    :: else
    fi;
    d_step {
        mark = (posted > received && KEEPING_A_RING && mark > 0 -> mark - 1 : mark);
        cleared = (mark > cleared -> mark : cleared);
        mark = 0;
        was_unfenced = 0
    }
}

inline note_progress()
{
    atomic {
        load(ANSWER, answer, RELAXED);
        if
        :: (answer & UNFENCED) || !AWAITING_OFFER -> publish(requested | UNFENCED)
        :: else
        fi;
        answer = 0
    }
}

active proctype reader()
{
    byte received, posted, mark, answer, was_unfenced;

    started;
    do
    :: received < MESSAGES ->
        if
        :: true -> readable
        :: true
        fi;
        load(POSTED, posted, RELAXED);
        if
        :: posted > received ->
            received++;
            if
            :: note_progress()
            :: skip
            fi
        :: else -> arm()
        fi
    :: else -> break
    od;

    /* Once the last ring has arrived, one more receive quietens the descriptor. */
    writer_done;
    d_step { learn(seen[_pid], seen[WRITER]) };
    arm();
    assert(!readable)
}
