# SPDX-License-Identifier: GPL-2.0 OR MIT
# A folder of its own, so that the rest of the project knows nothing of C++.
enable_language(CXX)
add_executable(cpp "${HDC}/examples/zero_copy.cpp")
target_compile_features(cpp PRIVATE cxx_std_23)
target_link_libraries(cpp PRIVATE hdc::hdc)
