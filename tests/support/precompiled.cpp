// SPDX-License-Identifier: GPL-2.0 OR MIT
// CMake precompiles a header only for a target that has a source.
