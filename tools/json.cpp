// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/report.hpp"
#include "tools/text.hpp"

#include <nlohmann/json.hpp>

namespace hdcctl {
namespace {

using Json = nlohmann::ordered_json;

struct Converter {
    Json operator()(Unknown) const { return nullptr; }
    Json operator()(const std::string &text) const { return valid_utf8(text); }
    Json operator()(uint64_t number) const { return number; }

    Json operator()(Quantity quantity) const
    {
        if (quantity.value == std::floor(quantity.value) && quantity.value < 0x1p63)
            return static_cast<uint64_t>(quantity.value);
        return quantity.value;
    }

    Json operator()(const Record &record) const
    {
        static constexpr const char *suffixes[] = {"_bytes", "_ns", "_per_s", "_bytes_per_s"};
        Json object = Json::object();
        for (const auto &[key, value, known] : record) {
            const auto *quantity = std::get_if<Quantity>(&value);
            object[quantity ? key + suffixes[quantity->unit] : key] =
                known ? std::visit(*this, value) : Json();
        }
        return object;
    }

    Json operator()(const Table &table) const
    {
        Json array = Json::array();
        for (const Record &record : table)
            array.push_back((*this)(record));
        return array;
    }
};

} // namespace

// All ASCII, so that it is safe on a terminal too.
std::string to_json(const Record &record)
{
    return Converter()(record).dump(-1, ' ', true) + '\n';
}

} // namespace hdcctl
