// SPDX-License-Identifier: GPL-2.0 OR MIT
// ASan clears the red zones of the frames that an exception leaves, but does not hear of a
// cancellation, and then reports the next use of that stack. This tells it before any cleanup runs.
#ifdef __SANITIZE_ADDRESS__

#include <dlfcn.h>
#include <sanitizer/asan_interface.h>
#include <unwind.h>

extern "C" [[gnu::no_sanitize_address, gnu::visibility("default")]] _Unwind_Reason_Code
__gxx_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                     _Unwind_Exception *exception, _Unwind_Context *context)
{
    if (actions & _UA_FORCE_UNWIND)
        __asan_handle_no_return();
    const auto real =
        reinterpret_cast<_Unwind_Personality_Fn>(dlsym(RTLD_NEXT, "__gxx_personality_v0"));
    return real(version, actions, kind, exception, context);
}

#endif
