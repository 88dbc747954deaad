// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/report.hpp"

#include "tools/system.hpp"
#include "tools/text.hpp"

#include <unistd.h>

namespace hdcctl {
namespace {

struct Column {
    std::vector<std::string> cells;
    size_t width = 0;
    bool numeric = false;

    void add(std::string cell)
    {
        width = std::max(width, display_width(cell));
        cells.push_back(std::move(cell));
    }
};

// A key that is no word, such as an axis, stays as it is.
std::string heading(std::string key)
{
    if (key.empty() || !std::isalpha(key[0]))
        return key;
    for (char &letter : key)
        letter = static_cast<char>(std::toupper(letter));
    return key;
}

std::string with_unit(Quantity quantity)
{
    switch (quantity.unit) {
    case Quantity::bytes:
        return format_size(quantity.value);
    case Quantity::ns:
        return format_time(quantity.value);
    case Quantity::per_second:
        return format_count(quantity.value) + "/s";
    case Quantity::bytes_per_second:
        break;
    }
    return format_size(quantity.value) + "/s";
}

bool nested(const Value &value)
{
    return std::holds_alternative<Record>(value) || std::holds_alternative<Table>(value);
}

} // namespace

Record operator+(Record left, const Record &right)
{
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

Record known_if(bool known, Record record)
{
    for (Field &field : record)
        field.known = known;
    return record;
}

std::string to_text(const Value &value)
{
    if (const auto *text = std::get_if<std::string>(&value))
        return printable(*text);
    if (const auto *number = std::get_if<uint64_t>(&value))
        return std::to_string(*number);
    if (const auto *quantity = std::get_if<Quantity>(&value))
        return with_unit(*quantity);
    if (const auto *record = std::get_if<Record>(&value)) {
        std::string text;
        for (const Field &field : *record)
            text += (text.empty() ? "" : ", ") + field.key + ' ' + to_text(field.value);
        return text;
    }
    return "-";
}

std::string to_columns(const Table &table)
{
    if (table.empty())
        return "";
    std::vector<Column> columns;
    for (size_t index = 0; index < table[0].size(); index++) {
        if (nested(table[0][index].value))
            continue;
        Column &column = columns.emplace_back();
        column.add(heading(table[0][index].key));
        for (const Record &record : table) {
            const auto &[key, value, known] = record[index];
            column.add(to_text(known ? value : Value()));
            column.numeric |=
                std::holds_alternative<uint64_t>(value) || std::holds_alternative<Quantity>(value);
        }
    }

    std::string text;
    for (size_t row = 0; row <= table.size(); row++) {
        for (const Column &column : columns) {
            const std::string &cell = column.cells[row];
            const std::string padding(column.width - display_width(cell), ' ');
            text += column.numeric ? padding + cell : cell + padding;
            text += "  ";
        }
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    return text;
}

std::string to_sections(const Record &tables)
{
    std::string text;
    for (const auto &[key, value, known] : tables)
        if (const auto *table = std::get_if<Table>(&value); table && !table->empty())
            text += (text.empty() ? "" : "\n") + key + ":\n" + to_columns(*table);
    return text;
}

void print(std::string_view text)
{
    write_all(STDOUT_FILENO, text.data(), text.size());
}

} // namespace hdcctl
