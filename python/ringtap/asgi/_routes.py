"""The template of the route that Starlette or FastAPI will choose for a request.

A span's start carries its tags, and must not wait for the application: a request may hang before it is
routed. So the routes are asked beforehand, through their public `matches`. Neither framework is imported.
"""

import sys
from collections.abc import Iterable
from typing import Any

from ._types import Scope

UNMATCHED = "(unmatched)"
MOST_WRAPPERS = 64  # middlewares around a router; it also ends a chain that leads back to itself


def router_in(app: Any) -> Any:
    """The first that has `routes`, along the attribute `app` in which a middleware keeps what it wraps."""
    for _ in range(MOST_WRAPPERS):
        if app is None or isinstance(getattr(app, "routes", None), list):
            return app
        app = getattr(app, "app", None)
    return None


def template_of(app: Any, scope: Scope) -> str | None:
    """As "/users/{id}". None if `app` has no routes to ask."""
    router = router_in(app)
    if router is None and "router" not in scope:
        router = router_in(scope.get("app"))  # the application that this middleware was added to
    if router is None:
        return None
    scope = dict(scope)  # matching may write to it
    template = ""
    while router is not None:
        if root_path := getattr(router, "root_path", ""):  # FastAPI sets its own as it is called
            scope["root_path"] = root_path
        route, changes = _match(router.routes, scope)
        if route is None:
            return UNMATCHED
        path: str = getattr(route, "path_format", None) or ""  # a Host has none
        if not hasattr(route, "routes"):
            return template + path or UNMATCHED
        router = route if route.routes else router_in(route.app)  # of a Mount or a Host
        template += path if router is None else path.removesuffix("/{path}")
        scope.update(changes)
    return template or "/{path}"


def _match(routes: Iterable[Any], scope: Scope) -> tuple[Any, Scope]:
    """As a router chooses: the first that fits, or else the first that fits but for the method."""
    route, changes = _first_fitting(routes, scope)
    # FastAPI may keep an included router as one route. It lists the routes of that with their prefixes.
    list_routes = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", None)
    if route is not None and list_routes and not hasattr(route, "path_format"):
        return _first_fitting(list_routes([route]), scope)
    return route, changes


def _first_fitting(routes: Iterable[Any], scope: Scope) -> tuple[Any, Scope]:
    partial: tuple[Any, Scope] = None, {}
    for route in routes:
        match, changes = route.matches(scope)
        if match._name_ == "FULL":
            return route, changes
        if match._name_ == "PARTIAL" and partial[0] is None:
            partial = route, changes
    return partial
