// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstddef>
#include <utility>

namespace hdc {

template <class Item>
class List;

// Lets an Item be in one List<Item> at a time.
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

// An intrusive circular list, for round robin. It neither owns nor allocates.
template <class Item>
class List {
    using Node = ListNode<Item>;

public:
    List() = default;
    List(const List &) = delete;
    List &operator=(const List &) = delete;

    bool empty() const { return !front_; }
    size_t size() const { return size_; }
    Item &front() const { return static_cast<Item &>(*front_); }

    // Moves the front item to the back, and returns it.
    Item &next_in_turn() { return static_cast<Item &>(*std::exchange(front_, front_->next_)); }

    // Takes the item out of any list that it is in.
    void push_back(Node &node)
    {
        node.unlink();
        if (!front_)
            front_ = node.previous_ = &node;
        Node *last = front_->previous_;
        node.list_ = this;
        node.previous_ = last;
        node.next_ = front_;
        last->next_ = front_->previous_ = &node;
        size_++;
    }

    template <class Test>
    bool any_of(Test test) const
    {
        Node *node = front_;
        for (size_t left = size_; left > 0; left--, node = node->next_)
            if (test(static_cast<Item &>(*node)))
                return true;
        return false;
    }

private:
    friend Node;

    void remove(Node &node)
    {
        node.previous_->next_ = node.next_;
        node.next_->previous_ = node.previous_;
        node.list_ = nullptr;
        if (--size_ == 0)
            front_ = nullptr;
        else if (front_ == &node)
            front_ = node.next_;
    }

    Node *front_ = nullptr;
    size_t size_ = 0;
};

} // namespace hdc
