/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * session/doorbell.hpp with Receiver::arm(), and a descriptor that is readable while some ring has
 * not been cleared.
 *
 * The reader may wait for the descriptor between any two receives, and may switch the writer's
 * fence off whenever the code could. It is never left waiting with a message unread, and in the
 * end the descriptor is not readable. The request and answer words are relaxed here, which is
 * weaker than in the code.
 *
 * A membarrier may miss the writer, so the reader's sleep is limited until a recheck time. `timer`
 * is that limit, be it a blocked call's timeout or a timer in the descriptor. In a run, either
 * every membarrier misses, which allows all that an occasional miss does, or none does, and then
 * the reader must manage without the timer.
 */
#define WAKERS_FENCE   KEPT(1)  /* Waker::answer() */
#define SLEEPERS_FENCE KEPT(2)  /* Sleeper::arm() */
#define MEMBARRIER     KEPT(3)  /* Sleeper::arm(); an ordinary fence stays */
#define AWAITING_OFFER KEPT(4)  /* Sleeper::note_progress() */
#define RING_RELEASE   KEPT(5)  /* hdc_ring(), or the socket's lock */
#define MARK_ACQUIRE   KEPT(6)  /* Link::mark() */
#define MARKING_FIRST  KEPT(7)  /* Receiver::arm() */
#define KEEPING_A_RING KEPT(8)  /* Link::thin() */
#define RECHECK        KEPT(9)  /* the limit on the sleep after a membarrier */
#define SAME_LIMIT     KEPT(10) /* for every arm before the recheck time */
#define NEW_TIME       KEPT(11) /* each membarrier moves the recheck time */
#define CLOCK_FIRST    KEPT(12) /* an arm reads the clock before it looks */
#define KEEPING_EXPIRY KEPT(13) /* an expired timer stands for a message that never rang */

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
bool missing, before_recheck, timer;
byte clearing;      /* the store to REQUEST that the recheck time counts from */
byte unfenced_post; /* the last message that no fence followed */

#define rung (newest_value(RINGS) > cleared)
#define expired (timer && !before_recheck)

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

    atomic {
        start();
        if
        :: skip
        :: missing = true; registered = true; flip(UNFENCED)
        fi
    };
    for (message : 1 .. MESSAGES) {
        store(POSTED, message, RELAXED);
        atomic {
            attention();
            unfenced_post = (missing && !(wanted & UNFENCED) -> message : unfenced_post)
        };
        if
        :: atomic { wanted & UNFENCED -> fence(WAKERS_FENCE) };
            attention();
            if
            :: atomic { !registered -> registered = true; flip(UNFENCED) }
            :: skip
            fi
        :: else
        fi;
        if
        :: atomic { wanted & BELL -> quiet = quiet ^ BELL; flip(BELL) };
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

inline leave_unfenced_mode()
{
    atomic {
        membarrier(WRITER, MEMBARRIER && registered && !missing);
        if
        :: missing && (NEW_TIME || !before_recheck) -> clearing = words[REQUEST].newest
        :: else
        fi;
        before_recheck = missing;
        early = missing
    }
}

inline arm()
{
    atomic { early = before_recheck && SAME_LIMIT; load(RINGS, mark, MARK_ACQUIRE) };
    atomic {
        was_unfenced = requested & UNFENCED;
        load(ANSWER, answer, RELAXED)
    };
    /* The bell starts out armed, so here it is armed while the two bits agree. */
    atomic { publish(answer & BELL); answer = 0 };
    if
    :: atomic { was_unfenced -> leave_unfenced_mode() }
    :: atomic { !was_unfenced -> fence(SLEEPERS_FENCE) }
    fi;
    load(POSTED, posted, RELAXED);
    if
    :: !MARKING_FIRST -> load(RINGS, mark, true)
    :: else
    fi;
    d_step {
        mark = (posted > received && KEEPING_A_RING && mark > 0 -> mark - 1 : mark);
        cleared = (mark > cleared -> mark : cleared);
        early = (CLOCK_FIRST -> early : before_recheck);
        timer = RECHECK && (early || (timer && posted > received && KEEPING_EXPIRY));
        early = false;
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
    bool early;

    started;
    do
    :: received < MESSAGES ->
        if
        :: true -> rung || expired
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

    /* After the last ring and the last recheck time, a receive quietens the descriptor. */
    atomic {
        writer_done;
        d_step { learn(seen[_pid], seen[WRITER]) };
        arm();
        if
        :: timer -> expired; arm()
        :: else
        fi;
        assert(!rung && !timer)
    }
}

/*
 * All that is assumed of the recheck time: the writer can no longer miss the cleared bit, and what
 * it posted while it did miss it is there for whoever fences.
 */
active proctype clock()
{
end:
    do
    :: d_step {
            before_recheck;
            before_recheck = false;
            if
            :: seen[WRITER].index[REQUEST] < clearing -> seen[WRITER].index[REQUEST] = clearing
            :: else
            fi;
            if
            :: fenced.index[POSTED] < unfenced_post -> fenced.index[POSTED] = unfenced_post
            :: else
            fi;
            clearing = 0
        }
    od
}
