// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

// What a command has to say, in one form that becomes either a table or JSON.
namespace hdcctl {

// A number that JSON gives whole and a table gives rounded, with its unit.
struct Quantity {
    enum Unit { bytes, ns, per_second, bytes_per_second };

    double value;
    Unit unit;
};

template <class Number>
Quantity size_of(Number bytes)
{
    return {static_cast<double>(bytes), Quantity::bytes};
}

template <class Number>
Quantity time_of(Number ns)
{
    return {static_cast<double>(ns), Quantity::ns};
}

struct Field;
using Record = std::vector<Field>;
using Table = std::vector<Record>; // whose records all have the same keys

// Strings hold any bytes; they are escaped on the way out.
using Unknown = std::monostate;
using Value = std::variant<Unknown, std::string, uint64_t, Quantity, Record, Table>;

// JSON adds a quantity's unit to its key, as in "p50_ns".
struct Field {
    std::string key;
    Value value;
    bool known = true; // if not, the value only gives the key its unit
};

Record operator+(Record left, const Record &right);
Record known_if(bool known, Record record);

// An id for which zero or less stands for one that is not known.
inline Value known_id(int64_t id)
{
    return id > 0 ? Value(static_cast<uint64_t>(id)) : Value();
}

// A record becomes "key value, key value".
std::string to_text(const Value &value);

// Aligned columns under a heading. Nested records and tables are left out.
std::string to_columns(const Table &table);

// Each table of the record that is not empty, under its key.
std::string to_sections(const Record &tables);

// One line.
std::string to_json(const Record &record);

// Writes to standard output at once, and throws if it cannot.
void print(std::string_view text);

} // namespace hdcctl
