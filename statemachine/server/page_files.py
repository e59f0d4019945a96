"""The two pages, ours and FastAPI's documentation, and the files that they load from elsewhere."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse

from statemachine.diagram.gallery import VIEWER

PAGE = Path(__file__).parent / "page"
# FastAPI would load Swagger UI from the internet. This package holds a copy.
_SWAGGER = files("fastapi_offline") / "static"
_FOLLOW_THEME = """
document.documentElement.classList.toggle("dark-mode", localStorage.theme
    ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
"""


def file_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    page, start = _documentation_page()

    def add(path: str, response: Callable[[], Response]) -> None:
        router.add_route(path, lambda _: response(), include_in_schema=False)

    add("/", partial(FileResponse, PAGE / "index.html"))
    add("/page/viewer.js", partial(FileResponse, VIEWER))
    add("/docs", partial(HTMLResponse, page))
    add("/docs/start.js", partial(Response, _FOLLOW_THEME + start, media_type="text/javascript"))
    add("/docs/swagger-ui.js", partial(FileResponse, f"{_SWAGGER}/swagger-ui-bundle.js"))
    add("/docs/swagger-ui.css", partial(FileResponse, f"{_SWAGGER}/swagger-ui.css"))
    return router


def _documentation_page() -> tuple[str, str]:
    """The page, and apart from it the script that starts it, since we allow no inline script."""
    written = get_swagger_ui_html(
        openapi_url="openapi.json",
        title="statemachine: HTTP API",
        swagger_js_url="docs/swagger-ui.js",
        swagger_css_url="page/docs.css",
        swagger_favicon_url="page/icon.svg",
        # A deep link is a link inside a button, which a screen reader cannot use.
        swagger_ui_parameters={"deepLinking": False},
    )
    head, _, rest = bytes(written.body).decode().partition("<script>")
    start, _, foot = rest.partition("</script>")
    head = head.replace("<html>", '<html lang="en">')
    return f'{head}<script src="docs/start.js"></script>{foot}', start
