// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/settings.hpp"

#include "base/environment.hpp"
#include "base/mapping.hpp"

#include <algorithm>
#include <cinttypes>

namespace hdc {
namespace {

constexpr size_t kDefaultSendWindow = kMiB;

Result<hdc_backend> backend_from_environment()
{
    const std::string_view choice = setting("HDC_BACKEND");
    if (choice.empty() || same_word(choice, "auto"))
        return HDC_BACKEND_AUTO;
    if (same_word(choice, "kmod"))
        return HDC_BACKEND_KMOD;
    if (same_word(choice, "memfd"))
        return HDC_BACKEND_MEMFD;
    return fail(EINVAL, "HDC_BACKEND must be kmod, memfd or auto");
}

Result<> check(const hdc_options &options)
{
    if (options.max_message_size > HDC_MAX_MESSAGE_SIZE)
        return fail(EINVAL, "max_message_size is %" PRIu64 ", above the limit of 1 GiB",
                    options.max_message_size);
    if (options.backend > HDC_BACKEND_MEMFD)
        return fail(EINVAL, "%u is not a backend", options.backend);
    if (options.wait_policy > HDC_WAIT_SLEEP)
        return fail(EINVAL, "%u is not a wait_policy", options.wait_policy);
    if (options.priority > HDC_PRIORITY_LOW)
        return fail(EINVAL, "%u is not a priority", options.priority);
    if (std::ranges::any_of(options.reserved, std::identity{}))
        return fail(EINVAL, "a reserved option is not zero");
    return {};
}

} // namespace

Result<Settings> Settings::from(const hdc_options *given)
{
    const hdc_options options = given ? *given : hdc_options{};
    HDC_TRY(check(options));
    return Settings{
        .max_message_size = options.max_message_size ?: HDC_DEFAULT_MAX_MESSAGE_SIZE,
        .send_window = options.send_window ?: kDefaultSendWindow,
        .backend = options.backend ? static_cast<hdc_backend>(options.backend)
                                   : HDC_TRY(backend_from_environment()),
        .wait_policy = options.priority == HDC_PRIORITY_LOW
                           ? HDC_WAIT_SLEEP
                           : static_cast<hdc_wait_policy>(options.wait_policy),
        .priority = static_cast<hdc_priority>(options.priority),
    };
}

} // namespace hdc
