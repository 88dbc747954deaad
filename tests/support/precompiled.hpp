// SPDX-License-Identifier: GPL-2.0 OR MIT
// Compiled once for all suites. System headers only, so that it is never rebuilt.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <expected>
#include <fstream>
#include <functional>
#include <gtest/gtest.h>
#include <mutex>
#include <optional>
#include <random>
#include <span>
#include <thread>
