"""The pages, a module for each part of the app. They translate forms into use cases, and hold no rule."""

from blastwall.web.pages import (
    approvals,
    ask,
    attention,
    connect,
    inbox,
    notifications,
    runs,
    sign_in,
    tools,
    undo,
)

ROUTES = [
    *sign_in.public.routes,
    *(
        route
        for part in (approvals, ask, attention, connect, inbox, notifications, runs, sign_in, tools, undo)
        for route in part.pages.routes
    ),
]
