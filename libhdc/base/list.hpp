// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstddef>

namespace hdc {

template <class Item>
class List;

// Makes an Item able to stand in one List<Item> at a time.
template <class Item>
class ListNode {
public:
    const List<Item> *list() const { return list_; }

    void unlink()
    {
        if (list_)
            list_->remove(*this);
    }

private:
    friend Item;
    friend List<Item>;

    ListNode() = default;

    List<Item> *list_ = nullptr;
    ListNode *next_ = nullptr;
    ListNode *previous_ = nullptr;
};

// A circle of items that take turns. It neither owns nor allocates.
template <class Item>
class List {
    using Place = ListNode<Item>;

public:
    List() = default;
    List(const List &) = delete;
    List &operator=(const List &) = delete;

    bool empty() const { return !front_; }
    size_t size() const { return size_; }
    Item &front() const { return static_cast<Item &>(*front_); }

    // Sends the front item to the back.
    void turn() { front_ = front_->next_; }

    Item &next_in_turn()
    {
        Item &item = front();
        turn();
        return item;
    }

    // These take the item out of any list that it is in.
    void push_back(Place &place)
    {
        place.unlink();
        if (!front_)
            front_ = place.previous_ = &place;
        Place *last = front_->previous_;
        place.list_ = this;
        place.previous_ = last;
        place.next_ = front_;
        last->next_ = front_->previous_ = &place;
        size_++;
    }

    void push_front(Place &place)
    {
        push_back(place);
        front_ = &place;
    }

    template <class Test>
    bool any_of(Test test) const
    {
        Place *place = front_;
        for (size_t left = size_; left > 0; left--, place = place->next_)
            if (test(static_cast<Item &>(*place)))
                return true;
        return false;
    }

private:
    friend Place;

    void remove(Place &place)
    {
        place.previous_->next_ = place.next_;
        place.next_->previous_ = place.previous_;
        place.list_ = nullptr;
        if (--size_ == 0)
            front_ = nullptr;
        else if (front_ == &place)
            front_ = place.next_;
    }

    Place *front_ = nullptr;
    size_t size_ = 0;
};

} // namespace hdc
