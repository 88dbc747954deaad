// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/acl/group.hpp"
#include "ascend/acl/parameters.hpp"
#include "ascend/enums.hpp"

#include <algorithm>
#include <new>
#include <optional>
#include <vector>

using namespace hdc::ascend;

struct acltdtQueueRoute {
    uint32_t source;
    uint32_t destination;
    int32_t status;
};

struct acltdtQueueRouteList {
    std::vector<acltdtQueueRoute> routes;
};

struct acltdtQueueRouteQueryInfo {
    std::optional<uint32_t> mode;
    std::optional<uint32_t> source;
    std::optional<uint32_t> destination;
};

namespace {

// Below this, an id that no queue can have names an absent route; from here on it is an error.
constexpr uint32_t kUnbindableIds = 8192;

bool bind(hdc_group *group, hdc_route route)
{
    return hdc_routes_bind(group, &route, 1) == 0;
}

bool unbind(hdc_group *group, hdc_route route)
{
    const uint32_t highest = std::max(route.source, route.destination);
    if (highest >= HDC_MAX_QUEUES)
        return highest < kUnbindableIds;
    return hdc_routes_unbind(group, &route, 1) == 0;
}

aclError change_routes(acltdtQueueRouteList *list, bool binding)
{
    if (!list)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        bool all_done = !list->routes.empty();
        for (acltdtQueueRoute &entry : list->routes) {
            const bool done =
                (binding ? bind : unbind)(group, {entry.source, entry.destination, 0});
            entry.status = done == binding ? ACL_TDT_QUEUE_ROUTE_BIND : ACL_TDT_QUEUE_ROUTE_UNBIND;
            all_done &= done;
        }
        return all_done ? ACL_SUCCESS : ACL_ERROR_FAILURE;
    });
}

// Only a call that had room for all that it found is a snapshot.
aclError fetch(hdc_group *group, uint32_t source, uint32_t destination, acltdtQueueRouteList &out)
try {
    std::vector<hdc_route> found;
    for (size_t room = 0;; room = found.size()) {
        const int count = hdc_routes_query(group, source, destination, found.data(), room);
        if (count < 0)
            return translate(count);
        found.resize(count);
        if (found.size() <= room)
            break;
    }
    out.routes.reserve(found.size());
    for (const hdc_route &route : found)
        out.routes.push_back({route.source, route.destination, ACL_TDT_QUEUE_ROUTE_BIND});
    return ACL_SUCCESS;
} catch (const std::bad_alloc &) {
    return ACL_ERROR_BAD_ALLOC;
}

} // namespace

acltdtQueueRoute *acltdtCreateQueueRoute(uint32_t src, uint32_t dst)
{
    return new (std::nothrow) acltdtQueueRoute{src, dst, ACL_TDT_QUEUE_ROUTE_UNBIND};
}

aclError acltdtDestroyQueueRoute(const acltdtQueueRoute *route)
{
    return destroy(route);
}

aclError acltdtGetQueueRouteParam(const acltdtQueueRoute *route, acltdtQueueRouteParamType type,
                                  size_t len, size_t *written, void *value)
{
    if (!route || !written || !value)
        return ACL_ERROR_INVALID_PARAM;
    switch (number_of(type)) {
    case ACL_TDT_QUEUE_ROUTE_SRC_UINT32:
        return get_parameter(route->source, len, written, value);
    case ACL_TDT_QUEUE_ROUTE_DST_UINT32:
        return get_parameter(route->destination, len, written, value);
    case ACL_TDT_QUEUE_ROUTE_STATUS_INT32:
        return get_parameter(route->status, len, written, value);
    default:
        return ACL_ERROR_INVALID_PARAM;
    }
}

acltdtQueueRouteList *acltdtCreateQueueRouteList(void)
{
    return new (std::nothrow) acltdtQueueRouteList;
}

aclError acltdtDestroyQueueRouteList(const acltdtQueueRouteList *list)
{
    return destroy(list);
}

aclError acltdtAddQueueRoute(acltdtQueueRouteList *list, const acltdtQueueRoute *route)
try {
    if (!list || !route)
        return ACL_ERROR_INVALID_PARAM;
    list->routes.push_back(*route);
    return ACL_SUCCESS;
} catch (const std::bad_alloc &) {
    return ACL_ERROR_BAD_ALLOC;
}

aclError acltdtGetQueueRoute(const acltdtQueueRouteList *list, size_t index, acltdtQueueRoute *out)
{
    if (index >= acltdtGetQueueRouteNum(list) || !out)
        return ACL_ERROR_INVALID_PARAM;
    *out = list->routes[index];
    return ACL_SUCCESS;
}

size_t acltdtGetQueueRouteNum(const acltdtQueueRouteList *list)
{
    return list ? list->routes.size() : 0;
}

acltdtQueueRouteQueryInfo *acltdtCreateQueueRouteQueryInfo(void)
{
    return new (std::nothrow) acltdtQueueRouteQueryInfo;
}

aclError acltdtDestroyQueueRouteQueryInfo(const acltdtQueueRouteQueryInfo *query)
{
    return destroy(query);
}

aclError acltdtSetQueueRouteQueryInfo(acltdtQueueRouteQueryInfo *query,
                                      acltdtQueueRouteQueryInfoParamType type, size_t len,
                                      const void *value)
{
    uint32_t number = 0;
    if (!query || !value || set_parameter(number, len, value) != ACL_SUCCESS)
        return ACL_ERROR_INVALID_PARAM;
    switch (number_of(type)) {
    case ACL_TDT_QUEUE_ROUTE_QUERY_MODE_ENUM:
        query->mode = number;
        return ACL_SUCCESS;
    case ACL_TDT_QUEUE_ROUTE_QUERY_SRC_ID_UINT32:
        query->source = number;
        return ACL_SUCCESS;
    case ACL_TDT_QUEUE_ROUTE_QUERY_DST_ID_UINT32:
        query->destination = number;
        return ACL_SUCCESS;
    default:
        return ACL_ERROR_INVALID_PARAM;
    }
}

aclError acltdtBindQueueRoutes(acltdtQueueRouteList *list)
{
    return change_routes(list, true);
}

aclError acltdtUnbindQueueRoutes(acltdtQueueRouteList *list)
{
    return change_routes(list, false);
}

aclError acltdtQueryQueueRoutes(const acltdtQueueRouteQueryInfo *query, acltdtQueueRouteList *out)
{
    if (!query || !out)
        return ACL_ERROR_INVALID_PARAM;
    out->routes.clear();
    // A queue cannot be destroyed while it has a route, so no route is ever abnormal.
    if (query->mode == ACL_TDT_QUEUE_ROUTE_QUERY_ABNORMAL)
        return ACL_SUCCESS;
    const bool by_both = query->mode == ACL_TDT_QUEUE_ROUTE_QUERY_SRC_AND_DST;
    const bool by_source = by_both || query->mode == ACL_TDT_QUEUE_ROUTE_QUERY_SRC;
    const bool by_destination = by_both || query->mode == ACL_TDT_QUEUE_ROUTE_QUERY_DST;
    if ((!by_source && !by_destination) || (by_source && !query->source) ||
        (by_destination && !query->destination))
        return ACL_ERROR_INVALID_PARAM;
    // A huge id must match nothing, not pass for the wildcard.
    const auto filter = [](bool wanted, std::optional<uint32_t> id) {
        return wanted ? std::min<uint32_t>(*id, HDC_MAX_QUEUES) : HDC_ANY_QUEUE;
    };
    return with_group([&](hdc_group *group) {
        return fetch(group, filter(by_source, query->source),
                     filter(by_destination, query->destination), *out);
    });
}
