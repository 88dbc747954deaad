/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * completion/queue.cpp and member.cpp: two threads poll a queue that has one member. Its news is a
 * message or room, which ring its descriptor, or a change that a third thread follows with notify().
 * Any thread may leave for good after a call, without acting on what it was told.
 *
 * Nobody stays asleep, in poll() or on the queue's descriptor, while the member has news.
 *
 * Only the change and `polled` are in weak memory. The rest is under the queue's lock, in the
 * kernel, sequentially consistent, or the doorbell, which has its own model.
 */
#define NOTIFIERS_FENCE    KEPT(1)  /* the change, and the load in Member::notify() */
#define ARMING_FENCE       KEPT(2)  /* the store in CompletionQueue::arm() */
#define LOOKING_LAST       KEPT(3)  /* CompletionQueue::arm() */
#define FLAG_FIRST         KEPT(4)  /* notify() sets the flag before it signals the eventfd */
#define NOTIFYING_ON_CLEAR KEPT(5)  /* found_no_message(), since epoll drops the edge */
#define SIGNAL_ON_NEWS     KEPT(6)  /* signal_sleepers() in collect() */
#define SIGNAL_ON_EMPTY    KEPT(7)  /* signal_sleepers() in poll() */
#define SIGNAL_ON_TIMEOUT  KEPT(8)  /* signal_sleepers() in rest() */
#define FORGETTING_SIGNAL  KEPT(9)  /* poll_kernel() */
#define STAYING_AWAKE      KEPT(10) /* rest(), while a member is polled */

/* Messages, room, changes and empty receives, in all. A third costs tens of millions of states. */
#define EVENTS 2

#define CHANGES 0
#define ARMED 1 /* the opposite of `polled`, since words start as 0 */

#define THREADS 2
#define VIEW (_pid == 0)
#define WORDS 2
#define STORES (6 * EVENTS + 8)
#include "memory.pml"

byte events = EVENTS;

/* Threads that are within a call, and not asleep. */
byte busy, next_caller = 2;

/* The session. */
byte unread, changes_reported;
bool wants_room = true, room, data_bell, room_bell, ringing, rung;
#define news (unread || (wants_room && room) || newest_value(CHANGES) > changes_reported)

/* The Poller. An edge counts only while its descriptor is readable, as the eventfd always is. */
bool edge, eventfd_edge;
#define readable (eventfd_edge || (edge && rung))

/* The queue. */
bool locked, polled = true, notified, flag, signalled, descriptor_in_use;
byte sleepers;

inline set_polled(so)
{
    if
    :: newest_value(ARMED) == so -> store(ARMED, !so, RELAXED)
    :: else
    fi
}

/* This clears the descriptor of rings for room too. */
inline arm_receiver()
{
    data_bell = true;
    rung = false
}

inline notify()
{
    atomic { fence(NOTIFIERS_FENCE); load(ARMED, armed, RELAXED) };
    if
    :: d_step { armed && !notified -> notified = true; armed = false };
        if
        :: d_step { FLAG_FIRST -> flag = true }; d_step { eventfd_edge = true; busy-- }
        :: d_step { !FLAG_FIRST -> eventfd_edge = true }; d_step { flag = true; busy-- }
        fi
    :: d_step { !armed || notified -> armed = false; busy-- }
    fi
}

active proctype application()
{
    bool armed;

    atomic {
        start();
        if
        :: skip
        :: descriptor_in_use = true; eventfd_edge = true; signalled = true
        fi
    };
end:
    do
    :: d_step { events -> events--; busy++; store(CHANGES, newest_value(CHANGES) + 1, RELAXED) };
        notify()
    :: d_step { unread -> unread-- }
    :: d_step { events && !unread -> events--; busy++; arm_receiver() };
        if
        :: wants_room && NOTIFYING_ON_CLEAR -> notify()
        :: d_step { !(wants_room && NOTIFYING_ON_CLEAR) -> busy-- }
        fi
    od
}

active proctype peer()
{
    started;
end:
    do
    :: d_step { events && !ringing -> events--; unread++; ringing = data_bell; data_bell = false }
    :: d_step { events && !ringing && !room -> events--; room = true; ringing = room_bell }
    :: d_step { ringing -> ringing = false; rung = true; edge = true }
    od
}

inline activate()
{
    polled = true;
    set_polled(true)
}

inline arm()
{
    if
    :: d_step { polled && LOOKING_LAST -> set_polled(false) };
        atomic { fence(ARMING_FENCE); load(CHANGES, changes, RELAXED) }
    :: atomic { polled && !LOOKING_LAST -> fence(true); load(CHANGES, changes, RELAXED) };
        d_step { set_polled(false); fence(true) }
    fi;
    if
    :: d_step { changes > changes_reported || unread -> activate(); changes = 0 }
    :: d_step { changes <= changes_reported && !unread -> arm_receiver(); changes = 0 };
        d_step {
            if
            :: wants_room && room -> activate()
            :: else -> room_bell = wants_room; polled = false
            fi
        }
    fi
}

/* The member may have been idle for long enough, or may not be worth spinning for. */
inline perhaps_arm()
{
    if
    :: arm()
    :: true
    fi
}

inline signal_sleepers(kept)
{
    if
    :: kept && (descriptor_in_use || sleepers) && !signalled && polled ->
        signalled = true;
        eventfd_edge = true
    :: else
    fi
}

inline poll_kernel()
{
    d_step {
        signalled = signalled && !FORGETTING_SIGNAL;
        if
        :: edge && rung -> activate()
        :: else
        fi;
        edge = false;
        eventfd_edge = false
    };
    perhaps_arm()
}

/* Leaves poll() if there is news. */
inline collect()
{
    if
    :: d_step { flag -> flag = false };
        d_step {
            if
            :: notified -> notified = false; activate()
            :: else
            fi
        }
    :: !flag
    fi;
    if
    :: atomic {
            polled -> load(CHANGES, changes, RELAXED);
            found = unread || (wants_room && room) || changes > changes_reported;
            wants_room = wants_room && !room;
            changes_reported = changes;
            changes = 0
        };
        if
        :: d_step { found -> found = false; signal_sleepers(SIGNAL_ON_NEWS) }; goto leave
        :: else -> perhaps_arm()
        fi
    :: !polled
    fi
}

/* A sleeper may resume at any time, as after a timeout or a stray wake-up. */
inline resume()
{
    locked = true;
    busy = busy + slept;
    sleepers = sleepers - slept;
    if
    :: giving_up = true
    :: skip
    fi
}

active [2] proctype caller()
{
    byte changes;
    bool found, slept, giving_up;

    /* The two are alike, so they may as well come in order. */
    d_step { started && !locked && _pid == next_caller -> next_caller++; busy++; locked = true };

    /* The first try of poll(), and those of spin(). */
    do
    ::  if
        :: poll_kernel()
        :: polled
        fi;
        collect();
        if
        :: d_step { !descriptor_in_use -> signal_sleepers(SIGNAL_ON_EMPTY) }; goto leave
        :: locked = false
        fi;
        if
        :: d_step { !locked -> locked = true }
        :: atomic { !locked -> resume() }; break
        fi
    od;

    /* rest() */
    do
    ::  if
        :: atomic { slept || giving_up -> slept = false }; poll_kernel()
        :: else
        fi;
        collect();
        if
        :: polled && (!giving_up || descriptor_in_use) -> arm()
        :: else
        fi;
        if
        :: giving_up -> collect(); d_step { signal_sleepers(SIGNAL_ON_TIMEOUT) }; goto leave
        :: d_step { !giving_up && polled && STAYING_AWAKE -> locked = false }
        :: d_step {
                !giving_up && !(polled && STAYING_AWAKE);
                sleepers++;
                slept = true;
                busy--;
                locked = false
            }
        fi;
        atomic { !locked -> resume() }
    od;
leave:
    atomic { locked = false; giving_up = false; busy-- }
}

active proctype judge()
{
end:
    !busy && !ringing && (sleepers || descriptor_in_use) && news && !readable;
    assert(false)
}
