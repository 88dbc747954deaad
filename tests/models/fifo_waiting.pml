/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * queue/waiting.cpp and event.hpp: two producers and two consumers sleep on a queue that is reduced
 * to its counts and its lagging head. Every access is sequentially consistent, so steps simply
 * interleave. One member may stop for good between any two.
 *
 * Nobody stays asleep with work to do, unless a member stopped during that attempt. Even then the
 * two ends are never both asleep.
 */
#define TICKET_FIRST   KEPT(1) /* Transfer::wait() looks after it has its ticket */
#define CHANGE_FIRST   KEPT(2) /* the push or take comes before Event::awaited() */
#define FUTEX_COMPARE  KEPT(3) /* Event::sleep() */
#define ADVANCING      KEPT(4) /* Event::notify() adds to the word; clearing its bit would not do */
#define WAKING_ALL     KEPT(5) /* Event::notify() */
#define ONE_STEP_WAKE  KEPT(6) /* FUTEX_WAKE_OP */
#define STANDING_IN    KEPT(7) /* Transfer::stand_in_for_the_stopped() */
#define SETTLING_HEAD  KEPT(8) /* likewise */
#define STAND_IN_LATE  KEPT(9) /* it comes after the ticket */
#include "safeguards.pml"

#ifdef DEEPER
#define MESSAGES 3
#else
#define MESSAGES 2
#endif
#define DEPTH 1

/* Members 0 and 1 are producers, and wait for room. */
#define ROOM 0
#define MESSAGE 1
#define side_of(member) ((member) / 2)
#define MINE side_of(_pid)
#define THEIRS (1 - MINE)

byte pushed, taken, head;
byte calls[2];
#define ready (MINE == ROOM -> pushed < head + DEPTH : head < pushed)

/*
 * An event's word is its low bit, and for each member whether it still equals that member's ticket.
 * Leaving the count out saves states.
 */
bool awaited[2], current[4], asleep[4];

#define NOBODY 255
byte stopped = NOBODY;
bool in_call[4], excused[4];

inline wake(side)
{
    if
    :: WAKING_ALL || !asleep[2 * side] -> asleep[2 * side + 1] = false
    :: else
    fi;
    asleep[2 * side] = false
}

/* Two wakers may both have seen the bit, and then the second sets it again. */
inline advance(side)
{
    awaited[side] = ADVANCING && !awaited[side];
    current[2 * side] = current[2 * side] && !ADVANCING;
    current[2 * side + 1] = current[2 * side + 1] && !ADVANCING
}

inline notify()
{
    if
    :: awaited[THEIRS] ->
        if
        :: d_step { ONE_STEP_WAKE -> advance(THEIRS); wake(THEIRS) }
        :: d_step { !ONE_STEP_WAKE -> advance(THEIRS) }; d_step { wake(THEIRS) }
        fi
    :: else
    fi
}

inline stand_in()
{
    if
    :: d_step { STANDING_IN -> head = (MINE == ROOM && SETTLING_HEAD -> taken : head) }; notify()
    :: else
    fi
}

inline take_ticket()
{
    awaited[MINE] = true;
    current[_pid] = true
}

inline wait()
{
    if
    :: d_step { STAND_IN_LATE && TICKET_FIRST -> take_ticket() }; stand_in()
    :: !STAND_IN_LATE -> stand_in(); d_step { take_ticket() }
    :: !TICKET_FIRST -> stand_in()
    fi;
    if
    :: d_step { ready -> current[_pid] = false }
    :: !ready ->
        d_step {
            if
            :: !TICKET_FIRST -> take_ticket()
            :: else
            fi;
            asleep[_pid] = (current[_pid] && awaited[MINE]) || !FUTEX_COMPARE;
            current[_pid] = false
        };
        !asleep[_pid]
    fi
}

#define can_go (MINE == ROOM -> pushed < head + DEPTH : taken < pushed)

active [4] proctype member() provided (stopped != _pid)
{
    byte position;

    do
    ::  d_step { calls[MINE] -> calls[MINE]--; in_call[_pid] = true };
        do
        ::  if
            :: !CHANGE_FIRST && can_go -> notify()
            :: CHANGE_FIRST || !can_go
            fi;
            if
            :: d_step { MINE == ROOM && can_go -> pushed++ }; break
            :: d_step { MINE == MESSAGE && can_go -> head = taken; taken++; position = taken };
                d_step { head = (position > head -> position : head); position = 0 };
                break
            :: d_step { !can_go -> head = (MINE == MESSAGE -> taken : head); excused[_pid] = false };
                wait()
            fi
        od;
        if
        :: CHANGE_FIRST -> notify()
        :: else
        fi;
        d_step { in_call[_pid] = false; excused[_pid] = false }
    od
}

#define sleeps(member) (asleep[member] && stopped != member)
#define neglected(member) (sleeps(member) && !excused[member])

active proctype judge()
{
    byte each;

    /* A later call could make up for a lost wake-up, so there may be fewer. */
    atomic {
        start();
        select (each : 1 .. MESSAGES);
        calls[ROOM] = each;
        select (each : 1 .. MESSAGES);
        calls[MESSAGE] = each;
        each = 0
    };

    /* The two of a kind are alike, so it is enough to stop the first. */
    if
    :: atomic {
            if
            :: in_call[0] && !asleep[0] -> stopped = 0
            :: in_call[2] && !asleep[2] -> stopped = 2
            fi;
            d_step { for (each : 0 .. 3) { excused[each] = in_call[each] }; skip }
        }
    :: timeout
    fi;
    timeout;
    assert(pushed == taken + DEPTH || !(neglected(0) || neglected(1)));
    assert(pushed == taken || !(neglected(2) || neglected(3)));
    assert(!((sleeps(0) || sleeps(1)) && (sleeps(2) || sleeps(3))));
    never_end()
}
