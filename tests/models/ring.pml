/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * ring/writer.hpp and ring/reader.hpp, with the credit and the close flag of a session.
 *
 * The reader gets each record whole, in order and once, and all of them before the close. Old
 * payload never passes for a stamp, no line is overwritten while it may still be read, and neither
 * side gets stuck.
 */
#define POST_RELEASE   KEPT(1) /* Writer::post() */
#define STAMP_ACQUIRE  KEPT(2) /* Reader::stamp() */
#define CREDIT_RELEASE KEPT(3) /* Receiver::give_credit() */
#define CREDIT_ACQUIRE KEPT(4) /* Sender::make_ring_room() */
#define SCRUBBING      KEPT(5) /* Writer::advance() */
#define SLACK          KEPT(6) /* Writer::free_until() */
#define CLOSE_RELEASE  KEPT(7) /* Sleeper::close() */
#define CLOSE_ACQUIRE  KEPT(8) /* Channel::state() */
#define SECOND_LOOK    KEPT(9) /* Receiver::peek() */

#ifdef DEEPER
#define RECORDS 6
#else
#define RECORDS 4
#endif

#define LINES 4
#define lap(position) ((position) / LINES)

/* The first word of a line, and the rest of it. */
#define head_of(position) ((position) % LINES)
#define rest_of(position) (LINES + (position) % LINES)
#define CREDIT (2 * LINES)
#define CLOSED (CREDIT + 1)
/* Not in the code: a writer that has seen a position here comes after the reads before it. */
#define FINISHED (CLOSED + 1)

#define THREADS 2
#define WORDS (FINISHED + 1)
#define STORES (2 * RECORDS)
#include "memory.pml"

/* A stamp has a lap, and a length in lines or else this. */
#define PADDING 3
#define stamp_for(position, kind) (4 * lap(position) + kind)
#define is_empty(stamp, position) (stamp == 0 || stamp / 4 + 1 == lap(position))

inline overwrite(word, position, content, ordering)
{
    atomic {
        assert(words[FINISHED].stores[seen[_pid].index[FINISHED]].value + LINES > position);
        store(word, content, ordering)
    }
}

inline advance(lines, until)
{
    do
    :: head + lines + (SLACK -> 1 : 0) <= credit + LINES -> break
    :: else -> atomic { has_news(CREDIT); load(CREDIT, credit, CREDIT_ACQUIRE) }
    od;
    if
    :: SCRUBBING && head + lines < until ->
        overwrite(head_of(head + lines), head + lines, 0, RELAXED)
    :: else
    fi
}

inline reserve(lines)
{
    if
    :: lines == 1 -> advance(1, scrub_until)
    :: else ->
        atomic {
            if
            :: repeats_from == 0 || head != series_end -> repeats_from = (lap(head) + 2) * LINES
            :: else
            fi;
            series_end = head + lines;
            scrub_until = series_end + LINES
        }
        advance(lines, repeats_from)
    fi
}

active proctype writer()
{
    byte head, credit, scrub_until, series_end, repeats_from, record, length;

    start();
    for (record : 1 .. RECORDS) {
        select(length : 1 .. 2);
        if
        :: head % LINES + length > LINES ->
            atomic {
                series_end = series_end + (head == series_end);
                scrub_until = head + 1 + LINES
            }
            advance(1, 0);
            overwrite(head_of(head), head, stamp_for(head, PADDING), POST_RELEASE);
            head++
        :: else
        fi;
        reserve(length);
        overwrite(rest_of(head), head, record, RELAXED);
        if
        :: length == 2 ->
            /* The worst payload: it looks like a stamp of the next lap. */
            overwrite(head_of(head + 1), head + 1, stamp_for(head + 1 + LINES, 1), RELAXED)
        :: else
        fi;
        overwrite(head_of(head), head, stamp_for(head, length), POST_RELEASE);
        head = head + length
    };
    store(CLOSED, 1, CLOSE_RELEASE)
}

inline give_credit()
{
    if
    :: newest_value(CREDIT) != at -> store(CREDIT, at, CREDIT_RELEASE)
    :: else
    fi
}

active proctype reader()
{
    byte at, received, stamp, payload;
    bool closed;

    started;
    do
    ::  load(head_of(at), stamp, STAMP_ACQUIRE);
        if
        :: is_empty(stamp, at) && closed -> break
        :: is_empty(stamp, at) && !closed ->
            give_credit();
            has_news(head_of(at)) || newest_value(CLOSED);
            load(CLOSED, closed, CLOSE_ACQUIRE);
            if
            :: closed && !SECOND_LOOK -> break
            :: else
            fi
        :: else ->
            assert(stamp / 4 == lap(at));
            if
            :: stamp % 4 == PADDING -> at++
            :: else ->
                load(rest_of(at), payload, RELAXED);
                atomic { received++; assert(payload == received); at = at + stamp % 4 }
            fi;
            store(FINISHED, at, RELAXED);
            if
            :: give_credit()
            :: skip
            fi
        fi
    od;
    assert(received == RECORDS)
}
