/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * queue/fifo.hpp: two producers and two consumers on a ring of two slots, with buffers that are
 * reused as soon as they are taken. One member may stop for good between any two steps.
 *
 * Each message is taken once, in order, with its payload visible. The others finish without the
 * member that stopped.
 *
 * The head, the slots and the swaps of a state are sequentially consistent, and the slot's swap
 * publishes the state, so steps simply interleave. The tail and `head_seen` are hints, which a late
 * store can move back. A payload is visible only through a release and an acquire.
 */
#define SLOT_SWAP      KEPT(1)  /* push() compares the slot */
#define STATE_FIRST    KEPT(2)  /* push() sets the state before the slot */
#define ROOM_CHECK     KEPT(3)  /* has_room_at() */
#define PASSING_TAIL   KEPT(4)  /* find_tail() does not wait for the tail to move */
#define PASSING_HEAD   KEPT(5)  /* front() does not wait for the head to move */
#define SECOND_LOOK    KEPT(6)  /* front() loads the head again */
#define STATE_SWAP     KEPT(7)  /* take() compares the state */
#define GENERATION     KEPT(8)  /* State::renewed() */
#define HEAD_SWAP      KEPT(9)  /* take() compares the head */
#define PUSH_RELEASE   KEPT(10) /* of both the state and the slot; either would do */
#define FRONT_ACQUIRE  KEPT(11) /* likewise */
#include "safeguards.pml"

#ifdef DEEPER
#define MESSAGES 4
#else
#define MESSAGES 3
#endif
#define SLOTS 2
#define BUFFERS MESSAGES

/* Positions start a lap in, as after format(). A state holds only the low bits of one. */
#define FIRST SLOTS
#define place_of(position) ((position) % SLOTS)
#define slot(position) slots[(position) % SLOTS]

#define FREE 0
#define HELD 1
#define queued_at(position) (2 + place_of(position))

typedef Slot { byte stamp; byte buffer };
typedef Buffer { byte state; byte generation; bool released };

Slot slots[SLOTS];
Buffer buffers[BUFFERS];
byte head = FIRST, tail = FIRST, head_seen = FIRST;

/* What really happened: the next position to push and to take. */
byte pushed = FIRST, taken = FIRST;
byte unsent = MESSAGES;

#define NOBODY 255
byte stopped = NOBODY;
bool sending[2];

active [2] proctype producer() provided (stopped != _pid)
{
    byte buffer, position, loaded_head;

    do
    ::  d_step {
            started && unsent;
            unsent--;
            sending[_pid] = true;
            do
            :: buffers[buffer].state != FREE -> buffer++
            :: else -> break
            od;
            buffers[buffer].state = HELD;
            position = tail
        };
find_tail:
        if
        :: slot(position).stamp == position - SLOTS
        :: d_step {
                slot(position).stamp == position && (PASSING_TAIL || tail > position);
                position++
            };
            goto find_tail
        :: slot(position).stamp != position && slot(position).stamp != position - SLOTS ->
            d_step {
                position = (head > position -> head : position + 1);
                assert(position <= pushed)
            };
            goto find_tail
        fi;
        if
        :: position < head_seen + SLOTS || !ROOM_CHECK
        :: else ->
            /* A full queue is waited out here; fifo_waiting.pml has the sleep. */
            d_step { position < head + SLOTS -> loaded_head = head };
            d_step { head_seen = loaded_head; loaded_head = 0 }
        fi;
        d_step {
            buffers[buffer].state = (STATE_FIRST -> queued_at(position) : HELD);
            buffers[buffer].released = PUSH_RELEASE
        };
        if
        :: d_step {
                slot(position).stamp == position - SLOTS || !SLOT_SWAP;
                assert(position == pushed && pushed < taken + SLOTS);
                pushed++;
                slot(position).stamp = position;
                slot(position).buffer = buffer;
                buffer = (STATE_FIRST -> 0 : buffer)
            }
        :: slot(position).stamp != position - SLOTS && SLOT_SWAP ->
            d_step { buffers[buffer].state = HELD; position++ };
            goto find_tail
        fi;
        d_step {
            if
            :: !STATE_FIRST -> buffers[buffer].state = queued_at(position); buffer = 0
            :: else
            fi;
            tail = position + 1;
            position = 0;
            sending[_pid] = false
        }
    od
}

/* Dead values would multiply the states. */
inline forget()
{
    position = 0;
    buffer = 0;
    generation = 0;
    visible = false
}

inline pass_head(comparing)
{
    head = (head == position || !comparing -> position + 1 : head);
    forget()
}

#define unchanged \
    (buffers[buffer].state == queued_at(position) && buffers[buffer].generation == generation)

active [2] proctype consumer() provided (stopped != _pid)
{
    byte position, buffer, generation;
    bool visible;

    /* A front() that finds the queue empty changes nothing, so it is left out. */
    do
    ::  d_step { started && slot(head).stamp != head - SLOTS -> position = head };
        if
        :: d_step { slot(position).stamp != position -> assert(head != position); forget() }
        :: d_step { slot(position).stamp == position -> buffer = slot(position).buffer };
            if
            :: d_step { buffers[buffer].state != queued_at(position) -> buffer = 0 };
                d_step { PASSING_HEAD || head != position; pass_head(true) }
            :: d_step {
                    buffers[buffer].state == queued_at(position);
                    generation = buffers[buffer].generation;
                    visible = buffers[buffer].released && FRONT_ACQUIRE
                };
                if
                :: d_step { head != position && SECOND_LOOK -> forget() }
                :: head == position || !SECOND_LOOK ->
                    if
                    :: d_step { !unchanged && STATE_SWAP -> forget() }
                    :: d_step {
                            unchanged || !STATE_SWAP;
                            assert(taken < pushed && slot(taken).buffer == buffer && visible);
                            taken++;
                            buffers[buffer].state = FREE;
                            buffers[buffer].generation = generation + GENERATION;
                            buffers[buffer].released = false;
                            buffer = 0;
                            generation = 0;
                            visible = false
                        };
                        d_step { pass_head(HEAD_SWAP); assert(head + 1 >= taken) }
                    fi
                fi
            fi
        fi
    od
}

#define finished(producer) (!sending[producer] || stopped == producer)

active proctype judge()
{
    d_step { start(); slots[1].stamp = 1 };

    /* The two of a kind are alike, so it is enough to stop the first. */
    if
    :: stopped = 0
    :: stopped = 2
    fi;
    timeout;
    assert(taken == pushed && !unsent && finished(0) && finished(1));
    never_end()
}
