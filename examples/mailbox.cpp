// SPDX-License-Identifier: GPL-2.0 OR MIT
// Several clients post calls to one server, which runs until all of them have quit.
#include <cstdio>
#include <cstring>
#include <hdc/mailbox.hpp>
#include <sys/wait.h>
#include <unistd.h>

namespace {

enum Function : uint16_t { kDeposit, kWithdraw };

constexpr uint32_t kClients = 3;
constexpr int64_t kCalls = 1000;

[[noreturn]] void give_up()
{
    std::fprintf(stderr, "mailbox: %s\n", hdc_last_error());
    std::exit(EXIT_FAILURE);
}

bool call(hdc::Mailer &mailer, Function function, int64_t amount)
{
    hdc::Result<hdc::Slot> slot = mailer.alloc();
    if (!slot)
        return false;
    std::memcpy(slot->bytes().data(), &amount, sizeof amount);
    return mailer.post(*std::move(slot), function).has_value();
}

int client(const std::string &name)
{
    hdc::Result<hdc::Mailer> mailer = hdc::Mailer::connect(name);
    for (int64_t i = 0; i < kCalls; i++)
        if (!mailer || !call(*mailer, kDeposit, i + 1) || !call(*mailer, kWithdraw, i))
            give_up();
    return EXIT_SUCCESS;
}

} // namespace

int main()
{
    const std::string name = "mailbox-" + std::to_string(getpid());
    hdc::Result<hdc::Mailbox> mailbox = hdc::Mailbox::open(name, sizeof(int64_t), kClients);
    if (!mailbox)
        give_up();
    for (uint32_t i = 0; i < kClients; i++)
        if (fork() == 0)
            return client(name);

    int64_t balance = 0;
    uint32_t quit = 0;
    while (const hdc::Result<hdc::Mail> mail = mailbox->recv()) {
        if (mail->kind() == HDC_MAIL_SLOT) {
            int64_t amount;
            std::memcpy(&amount, mail->bytes().data(), sizeof amount);
            balance += mail->function() == kDeposit ? amount : -amount;
        }
        quit += mail->kind() == HDC_MAIL_QUIT;
    }

    while (wait(nullptr) > 0) {
    }
    std::printf("%u clients have quit, leaving a balance of %d\n", quit, static_cast<int>(balance));
    return quit == kClients && balance == kClients * kCalls ? EXIT_SUCCESS : EXIT_FAILURE;
}
