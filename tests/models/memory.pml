/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Weak memory, after the release/acquire part of the C++ model. A word keeps every value stored in
 * it, and a load may return any that is not older than what its thread has seen. So stores are
 * delayed and reordered, and loads are stale, unless an ordering forbids it.
 *
 * A model defines THREADS, WORDS and STORES (the most that one word takes). Threads are numbered
 * by _pid, and all words start as 0.
 */
#include "safeguards.pml"

/* Threads that touch memory only under one lock can share a view, which saves states. */
#ifndef VIEW
#define VIEW _pid
#endif

#define RELAXED false

/* For each word, one of its stores. */
typedef View { byte index[WORDS] };
typedef Store { byte value; View released };
typedef Word { byte newest; Store stores[STORES + 1] };

Word words[WORDS];
View seen[THREADS];
View fenced;
hidden byte each;

#define has_news(word) (seen[VIEW].index[word] < words[word].newest)
#define newest_value(word) words[word].stores[words[word].newest].value

inline learn(learner, source)
{
    for (each : 0 .. WORDS - 1) {
        learner.index[each] = (learner.index[each] > source.index[each] -> learner.index[each] : source.index[each])
    };
    skip
}

inline store(word, stored, releasing)
{
    d_step {
        words[word].stores[words[word].newest + 1].value = stored;
        words[word].newest++;
        seen[VIEW].index[word] = words[word].newest;
        if
        :: releasing -> learn(words[word].stores[words[word].newest].released, seen[VIEW])
        :: else
        fi
    }
}

inline load(word, loaded, acquiring)
{
    atomic {
        do
        :: has_news(word) -> seen[VIEW].index[word]++
        :: break
        od;
        skip;
        d_step {
            loaded = words[word].stores[seen[VIEW].index[word]].value;
            if
            :: acquiring -> learn(seen[VIEW], words[word].stores[seen[VIEW].index[word]].released)
            :: else
            fi
        }
    }
}

/* The load of a read-modify-write, or the kernel's of a futex: it is never stale. */
inline load_newest(word, acquiring)
{
    d_step {
        seen[VIEW].index[word] = words[word].newest;
        if
        :: acquiring -> learn(seen[VIEW], words[word].stores[words[word].newest].released)
        :: else
        fi
    }
}

inline fence_on(thread)
{
    learn(fenced, seen[thread]);
    learn(seen[thread], fenced)
}

inline fence(kept)
{
    d_step {
        if
        :: kept -> fence_on(VIEW)
        :: else
        fi
    }
}

/* A fence for the caller, and one for `other` wherever that happens to be. */
inline membarrier(other, reaches)
{
    d_step {
        fence_on(VIEW);
        if
        :: reaches -> fence_on(other); fence_on(VIEW)
        :: else
        fi
    }
}
