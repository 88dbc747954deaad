// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "bench/report.hpp"

#include <cmath>
#include <fstream>
#include <iomanip>
#include <map>
#include <nlohmann/json.hpp>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;
using Rounds = std::vector<const RoundResult *>;

constexpr const char *kMetricNames[] = {"ns",      "p50_ns",       "p90_ns",     "p99_ns",
                                        "p999_ns", "core_percent", "bytes_each", "wakeups"};
constexpr const char *kDistanceNames[] = {"near", "far", "any"};
constexpr const char *kWorkNames[] = {"latency", "stream", "other"};

// Fewer rounds of one distance than this say nothing.
constexpr size_t kFewestRounds = 3;

template <class Figure>
double quantile(const Rounds &rounds, double fraction, Figure figure)
{
    std::vector<double> values;
    for (const RoundResult *round : rounds)
        if (const double value = figure(*round); !std::isnan(value))
            values.push_back(value);
    std::ranges::sort(values);
    return values.empty() ? NAN
                          : values[std::lround(fraction * static_cast<double>(values.size() - 1))];
}

double median(const Rounds &rounds, size_t contender, size_t metric)
{
    return quantile(rounds, 0.5,
                    [&](const auto &round) { return round.figures[contender][metric]; });
}

std::map<std::string, size_t> fastest_settings(const Case &work, const Rounds &rounds)
{
    std::map<std::string, size_t> best;
    for (size_t i = 0; i < work.contenders.size(); i++) {
        size_t &so_far = best.try_emplace(work.contenders[i].name, i).first->second;
        if (median(rounds, i, 0) < median(rounds, so_far, 0))
            so_far = i;
    }
    return best;
}

std::string describe(const Target &target)
{
    std::ostringstream text;
    text << target.subject;
    if (target.metric != Metric::time)
        text << ' ' << kMetricNames[static_cast<size_t>(target.metric)];
    const bool speed = target.kind == Target::Kind::speed_up;
    text << (speed                           ? " speed >= "
             : target.metric == Metric::time ? " time <= "
                                             : " <= ")
         << target.bound << (target.baseline.empty() ? "" : "x ") << target.baseline;
    return text.str();
}

Json judge(const Target &target, const std::map<std::string, size_t> &best, const Rounds &rounds)
{
    const bool speed = target.kind == Target::Kind::speed_up;
    const auto ratio = [&](const RoundResult &round) {
        const auto figure = [&](const std::string &name) {
            return round.figures[best.at(name)][static_cast<size_t>(target.metric)];
        };
        const double own = figure(target.subject);
        const double other = target.baseline.empty() ? 1 : figure(target.baseline);
        return speed ? other / own : own / other;
    };
    const double measured = quantile(rounds, 0.5, ratio);
    return {{"target", describe(target)},
            {"measured", measured},
            {"lower_quartile", quantile(rounds, 0.25, ratio)},
            {"upper_quartile", quantile(rounds, 0.75, ratio)},
            {"met", speed ? measured >= target.bound : measured <= target.bound}};
}

Json summarize(const Case &work, const Rounds &rounds, size_t distance)
{
    Json summary = {{"case", work.name},       {"work", kWorkNames[static_cast<size_t>(work.work)]},
                    {"bytes", work.bytes},     {"cores", kDistanceNames[distance]},
                    {"rounds", rounds.size()}, {"figures", Json::object()},
                    {"targets", Json::array()}};
    const auto best = fastest_settings(work, rounds);
    for (size_t i = 0; i < work.contenders.size(); i++) {
        const Contender &contender = work.contenders[i];
        if (best.at(contender.name) != i)
            continue;
        Json &figures = summary["figures"][contender.name];
        for (size_t metric = 0; metric < std::size(kMetricNames); metric++)
            if (const double value = median(rounds, i, metric); !std::isnan(value))
                figures[kMetricNames[metric]] = std::round(value * 100) / 100;
        if (!contender.setting.empty())
            figures["setting"] = contender.setting;
    }
    for (const Target &target : work.targets)
        summary["targets"].push_back(judge(target, best, rounds));
    return summary;
}

std::string text(const Json &value)
{
    return value.is_string() ? value.get<std::string>() : value.dump();
}

void print(const Json &summary)
{
    std::printf("%s (%s, %d rounds)\n", text(summary["case"]).c_str(),
                text(summary["cores"]).c_str(), summary["rounds"].get<int>());
    for (const auto &[name, figures] : summary["figures"].items()) {
        const double ns = figures["ns"];
        std::printf("  %-24s %12.1f ns", name.c_str(), ns);
        if (summary["work"] == "stream")
            std::printf(" %8.2f M/s %7.2f GB/s", 1e3 / ns, summary["bytes"].get<double>() / ns);
        for (const auto &[metric, value] : figures.items())
            if (metric != "ns")
                std::printf("  %s %s", metric.c_str(), text(value).c_str());
        std::printf("\n");
    }
}

} // namespace

struct Report::Document {
    Json summaries = Json::array();
};

Report::Report() : document_(std::make_unique<Document>()) {}

Report::~Report() = default;

void Report::add(const Case &work, const std::vector<RoundResult> &rounds)
{
    Rounds by_distance[std::size(kDistanceNames) + 1];
    for (const RoundResult &round : rounds)
        by_distance[static_cast<size_t>(round.distance)].push_back(&round);
    // Rounds that are too long to keep one distance are reported together.
    if (by_distance[0].size() < kFewestRounds && by_distance[1].size() < kFewestRounds) {
        std::ranges::fill(by_distance, Rounds{});
        for (const RoundResult &round : rounds)
            by_distance[static_cast<size_t>(Distance::untagged)].push_back(&round);
    }
    for (size_t distance = 0; distance < std::size(kDistanceNames); distance++) {
        if (by_distance[distance].size() < std::min(kFewestRounds, rounds.size()))
            continue;
        document_->summaries.push_back(summarize(work, by_distance[distance], distance));
        print(document_->summaries.back());
    }
}

void Report::add_saved(const std::string &path)
{
    for (const Json &summary : Json::parse(std::ifstream(path))) {
        document_->summaries.push_back(summary);
        print(summary);
    }
}

void Report::print_targets() const
{
    std::printf("\n%-34s %-5s %-46s %9s %19s\n", "case", "cores", "target", "measured",
                "quartiles");
    for (const Json &summary : document_->summaries)
        for (const Json &target : summary["targets"])
            std::printf("%-34s %-5s %-46s %9.2f %9.2f %9.2f  %s\n", text(summary["case"]).c_str(),
                        text(summary["cores"]).c_str(), text(target["target"]).c_str(),
                        target["measured"].get<double>(), target["lower_quartile"].get<double>(),
                        target["upper_quartile"].get<double>(), target["met"] ? "met" : "MISSED");
}

void Report::save(const std::string &path) const
{
    if (!(std::ofstream(path) << std::setw(1) << document_->summaries << std::endl))
        die("cannot write " + path);
}

} // namespace bench
