/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A model's safeguards are numbered from 1, and the environment can remove one of them. */
byte removed;
#define KEPT(number) (removed != number)

bool started;

inline start()
{
    d_step {
        c_code { now.removed = atoi(getenv("REMOVED")); };
        started = true
    }
}

/* For a model that judges its own last state, or Spin would object to a thread that stopped. */
inline never_end()
{
    do
    :: timeout
    od
}
