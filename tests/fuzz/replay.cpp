// SPDX-License-Identifier: GPL-2.0 OR MIT
// Runs the corpus, which has a file for each target and an input on each line, in hexadecimal.
#include "fuzz/fuzz.hpp"

#include <fstream>
#include <string>
#include <vector>

int main()
{
    using namespace hdc::fuzz;
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::printf("1..%zu\n", std::size(kTargets));
    int number = 0;
    for (const Target &target : kTargets) {
        const std::string path = "tests/fuzz/corpus/" + std::string(target.name);
        std::ifstream corpus(path);
        int inputs = 0;
        for (std::string line; std::getline(corpus, line);) {
            if (line.starts_with('#'))
                continue;
            std::vector<uint8_t> bytes;
            for (size_t at = 0; at < line.size(); at += 2)
                bytes.push_back(std::stoi(line.substr(at, 2), nullptr, 16));
            target.run(Input(bytes));
            inputs++;
        }
        require(inputs > 0);
        std::printf("ok %d %s (%d inputs)\n", ++number, path.c_str(), inputs);
    }
}
